/** A request about manifests that cannot be met. The HTTP API turns `code` into a status. */
export class ManifestError extends Error {
  override readonly name = "ManifestError"
  readonly code: "invalid" | "unknown" | "conflict" | "unattended"
  constructor(code: ManifestError["code"], message: string) {
    super(message)
    this.code = code
  }
}

export const invalid = (errors: string[]): ManifestError =>
  new ManifestError("invalid", ["The manifest is invalid:", ...errors.map((error) => `- ${error}`)].join("\n"))
