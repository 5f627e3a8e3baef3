export const SANS = "-apple-system,'Segoe UI',Roboto,Helvetica,Arial,sans-serif"
export const MONO = "Menlo,Consolas,monospace"

export const LIGHT = {
  page: "#f1f2f6",
  card: "#ffffff",
  tint: "#f4f5f8",
  rule: "#dfe2ea",
  ink: "#1c2030",
  muted: "#5b6275",
  link: "#2752d6",
}

const DARK: typeof LIGHT = {
  page: "#0f1117",
  card: "#1a1d27",
  tint: "#262a38",
  rule: "#383e51",
  ink: "#e8eaf1",
  muted: "#a5acc0",
  link: "#93b1ff",
}

/** Essential styles are inline and not here, because Gmail drops the style sheet in several of its views. */
export const STYLE_SHEET = `
@media (max-width:480px){.edge{padding:12px 8px!important}.pad{padding-left:18px!important;padding-right:18px!important}}
@media (prefers-color-scheme:dark){
.page{background-color:${DARK.page}!important}
.card{background-color:${DARK.card}!important}
.tint{background-color:${DARK.tint}!important}
.rule,.grid td,.grid th{border-color:${DARK.rule}!important}
.ink{color:${DARK.ink}!important}
.muted{color:${DARK.muted}!important}
.link{color:${DARK.link}!important}
}`

/** Black or white, whichever has more contrast on `color`, by WCAG's relative luminance. */
export function textColorOn(color: string): string {
  const luminance = [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) => {
    const value = Number.parseInt(color.slice(1 + index * 2, 3 + index * 2), 16) / 255
    return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
  }, 0)
  return luminance > 0.179 ? "#000000" : "#ffffff"
}

/** A table for layout. Outlook for Windows honours padding and backgrounds on cells, and on little else. */
export const layoutTable = (cell: string, attributes = 'width="100%"'): string =>
  `<table role="presentation" cellpadding="0" cellspacing="0" border="0" ${attributes}><tr>${cell}</tr></table>`
