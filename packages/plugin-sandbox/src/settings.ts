import { z } from "zod"

/** The library's proxy listens on these inside the sandbox. */
const TAKEN_PORTS = [1080, 3128]

const host = z
  .string()
  .regex(
    /^(registries|((\*\.)?[\w-]+(\.[\w-]+)+|[\w-]+)(:\d{1,5})?)$/,
    'expected a host such as "example.com", "*.example.com" or "example.com:8443", or "registries"',
  )
  .refine(
    (entry) => !/^(localhost|127\.[\d.]+|0\.0\.0\.0)(:|$)/i.test(entry),
    "a port of this machine belongs in forward_ports",
  )

const list = (description: string): z.ZodDefault<z.ZodArray<z.ZodString>> =>
  z.array(z.string().min(1)).default([]).describe(description)

/** The `sandbox` section. */
export const settingsSchema = z.strictObject({
  mode: z
    .enum(["system", "container"])
    .default("system")
    .describe('"container" says that OpenCode runs in a container which is the sandbox, so Perks confines nothing'),
  allow_hosts: z
    .array(host)
    .default(["registries"])
    .describe('The only hosts that can be reached. "registries" stands for the common package registries'),
  allow_read: list("Hidden files and folders that may be read after all"),
  allow_write: list("Files and folders outside the project that may be changed"),
  allow_env: list("Variables that commands get although they look like credentials"),
  own_sockets: z
    .boolean()
    .optional()
    .describe(
      "Whether commands can make Unix sockets. By default they can wherever that cannot lead to a socket of yours",
    ),
  forward_ports: z
    .array(
      z
        .int()
        .min(1024)
        .max(65_535)
        .refine((port) => !TAKEN_PORTS.includes(port), "the sandbox's own proxy uses 1080 and 3128"),
    )
    .default([])
    .describe("Ports of this machine's 127.0.0.1 that can be reached, such as a database's"),
})

export type Settings = z.output<typeof settingsSchema>
