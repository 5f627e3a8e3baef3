// The scripts are imported as text, so the build puts them into the bundle.
declare module "*.sh" {
  const text: string
  export default text
}

declare module "*.pl" {
  const text: string
  export default text
}
