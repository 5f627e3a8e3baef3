// When OpenCode 1 reads a config file that has no `$schema`, it writes one into the file.

export const isConfigFile = (path: string): boolean => /(^|\/)opencode\.jsonc?$/.test(path)

export const withAddedSchema = (text: string): string =>
  text.replace(/^\s*\{/, '{\n  "$schema": "https://opencode.ai/config.json",')
