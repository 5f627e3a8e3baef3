import type { HostJson } from "./json.ts"

export type ShellValue = string | { toString(): string } | { raw: string } | ReadableStream | ShellValue[]

export interface ShellOutput {
  readonly exitCode: number
  readonly stdout: Buffer
  readonly stderr: Buffer
  arrayBuffer(): ArrayBuffer
  blob(): Blob
  bytes(): Uint8Array
  json(): HostJson
  text(encoding?: BufferEncoding): string
}

export interface ShellRun extends Promise<ShellOutput> {
  readonly stdin: WritableStream
  arrayBuffer(): Promise<ArrayBuffer>
  blob(): Promise<Blob>
  cwd(directory: string): this
  env(variables: Record<string, string> | undefined): this
  json(): Promise<HostJson>
  lines(): AsyncIterable<string>
  nothrow(): this
  quiet(): this
  text(encoding?: BufferEncoding): Promise<string>
  throws(onFailure: boolean): this
}

/** Bun's `$`, described here so that plugin authors need no Bun types. */
export interface Shell {
  (template: TemplateStringsArray, ...values: ShellValue[]): ShellRun
  braces(pattern: string): string[]
  cwd(directory?: string): Shell
  env(variables?: Record<string, string | undefined>): Shell
  escape(text: string): string
  nothrow(): Shell
  throws(onFailure: boolean): Shell
}
