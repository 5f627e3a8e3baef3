// The server imports `style.css` as text.
declare const text: string
export default text
