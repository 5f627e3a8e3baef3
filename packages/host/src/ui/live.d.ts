// The server imports `live.js` as text.
declare const text: string
export default text
