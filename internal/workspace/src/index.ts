export { type Checkout, findCheckout, rootOf } from "./checkout.ts"
export * from "./collect.ts"
export { prepareWorkspace, type ReadyWorkspace } from "./prepare.ts"
