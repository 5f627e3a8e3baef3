// Secrets for tests are generated here, so that no file holds one that a scanner or a reader could take for real.
const [UPPER, LOWER, DIGITS] = ["ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz", "0123456789"]
// The package's test script loads this afresh for each test file, so that the order of the files changes no sample.
let seed = 20_270_102

function from(alphabet: string): (length: number) => string {
  const next = (): string => {
    seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0
    return alphabet[Math.floor((seed / 2 ** 32) * alphabet.length)] as string
  }
  return (length) => Array.from({ length }, next).join("")
}

export const alnum = from(UPPER + LOWER + DIGITS)
export const upper = from(`${UPPER}234567`)
export const lower = from(LOWER + DIGITS)
export const digits = from(DIGITS)
export const hex = from(`${DIGITS}abcdef`)
export const base64 = from(`${UPPER}${LOWER}${DIGITS}+/`)
export const printable = from(`${UPPER}${LOWER}${DIGITS}!@#$%^&*()-_=+[]{}<>?.,:;~`)
export const urlSafe = (length: number): string => alnum(1) + from(`${UPPER}${LOWER}${DIGITS}-_`)(length - 2) + alnum(1)
export const uuid = (): string => `${hex(8)}-${hex(4)}-4${hex(3)}-a${hex(3)}-${hex(12)}`
export const githubToken = (): string => `ghp_${alnum(36)}`
/** Nothing marks this as a secret but its surroundings. */
export const password = (): string => `maple${digits(2)}river${digits(3)}`
export const armour = (edge: string, type = ""): string => `-----${edge} ${type}PRIVATE KEY-----`
