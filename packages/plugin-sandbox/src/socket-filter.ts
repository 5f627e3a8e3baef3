// A seccomp filter under which no program can make a Unix socket that could connect to a path. A filter cannot read the path, so it
// cannot tell the host's sockets from a command's own.

/** The kernel's number for each processor, and its numbers for the two calls there. */
const PROCESSORS: Record<string, Record<"id" | "socket" | "socketpair", number>> = {
  x64: { id: 0xc000_003e, socket: 41, socketpair: 53 },
  arm64: { id: 0xc000_00b7, socket: 198, socketpair: 199 },
}
const [AF_UNIX, SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 1, 5, 0xf]
const [IO_URING_SETUP, X32_CALLS] = [425, 0x4000_0000]

/** Offsets in the kernel's `struct seccomp_data`. */
const [CALL, PROCESSOR, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24]
const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06]
const [ALLOW, EPERM] = [0x7fff_0000, 0x0005_0001]

/** A test goes on with the next step, unless it names another for its outcome. */
interface Step {
  label?: string
  code: number
  value: number
  yes?: string
  no?: string
}

/** The filter in classic BPF, as bubblewrap's `--seccomp` reads it. */
export function socketFilter(): Buffer {
  const processor = PROCESSORS[process.arch]
  if (!processor)
    throw new Error(`The sandbox cannot refuse Unix sockets on ${process.arch}. Set sandbox.own_sockets to true.`)
  const steps: Step[] = [
    // A 32-bit program has other numbers for its calls, and io_uring makes sockets without a call.
    { code: LOAD, value: PROCESSOR },
    { code: IF_EQUAL, value: processor.id, no: "refuse" },
    { code: LOAD, value: CALL },
    { code: IF_AT_LEAST, value: X32_CALLS, yes: "refuse" },
    { code: IF_EQUAL, value: IO_URING_SETUP, yes: "refuse" },
    { code: IF_EQUAL, value: processor.socketpair, yes: "pair" },
    { code: IF_EQUAL, value: processor.socket, no: "allow" },
    { code: LOAD, value: FIRST_ARGUMENT },
    { code: IF_EQUAL, value: AF_UNIX, yes: "refuse", no: "allow" },
    // Runtimes talk to their children through pairs of streams. Only one of a pair for datagrams can be aimed elsewhere.
    { label: "pair", code: LOAD, value: SECOND_ARGUMENT },
    { code: AND, value: SOCK_TYPE_MASK },
    { code: IF_EQUAL, value: SOCK_STREAM, yes: "allow" },
    { code: IF_EQUAL, value: SOCK_SEQPACKET, no: "refuse" },
    { label: "allow", code: RETURN, value: ALLOW },
    { label: "refuse", code: RETURN, value: EPERM },
  ]
  const bytes = Buffer.alloc(steps.length * 8)
  for (const [index, { code, value, yes, no }] of steps.entries()) {
    const skip = (to?: string): number => (to ? steps.findIndex(({ label }) => label === to) - index - 1 : 0)
    bytes.set([code, 0, skip(yes), skip(no)], index * 8)
    bytes.writeUInt32LE(value, index * 8 + 4)
  }
  return bytes
}
