// The shell scripts that carry a command into the sandbox. Starting a sandbox for each command would cost several times as much,
// and would end every server with the command that started it.
//
// A command is a numbered set of files in the spool: `env`, whose creation claims the number, `args`, and these FIFOs.
//   in, out, err  its streams
//   end           its exit code, or a sentence that says why it has none
//   alive         held by the wrapper. A line means that the command has ended, and closing it without one kills the command.
//                 A second line means that no process holds the output any more, so the FIFOs can serve another command.
// The spool is read-only inside, where a FIFO can still be written to. So no command can plant a link that the wrapper would follow.

import { shellWord } from "@agent-perks/system"

/** The FIFOs that are used again. `in` is not, since a process in the background could go on reading it. */
export const FIFOS = ["out", "err", "end", "alive"] as const

/** The exit code of a command that was refused or cut off. A shell gives it to one that it cannot execute. */
const NOT_RUN = 126

/** Set for a command whose process group has to end with it, as `runProcess` promises. */
export const ALONE_VARIABLE = "PERKS_SANDBOX_ALONE"

export interface WrapperOptions {
  spool: string
  queue: string
  /** Where these programs are. The wrapper runs outside, so it must not search a PATH that leads into the project. */
  programs: Record<"cat" | "mkfifo", string>
  withheld: string[]
}

/** Runs its arguments in the sandbox, or passes them to `shell` there. */
export function wrapperScript({ spool, queue, programs, withheld }: WrapperOptions, shell?: string): string {
  const [cat, mkfifo] = [programs.cat, programs.mkfifo].map(shellWord)
  const fifos = FIFOS.map((name) => `"$at.${name}"`).join(" ")
  // OpenCode opens a person's own terminal with the same shell. The agent's commands never have a terminal.
  const terminal = shell ? `[ -t 0 ] && [ -t 1 ] && [ $# -lt 2 ] && exec ${shellWord(shell)} "$@"` : ""
  return `#!/bin/sh
${terminal}
unset ${withheld.filter((name) => /^[A-Za-z_]\w*$/.test(name)).join(" ")} _
[ -p ${shellWord(queue)} ] || { echo "Not run: the sandbox has been closed." >&2; exit ${NOT_RUN}; }
perks_id=0
set -C
until command export -p 2>/dev/null >${shellWord(spool)}/$perks_id.env; do
  [ $((perks_id += 1)) -lt 1000 ] || { echo "Not run: the sandbox's spool cannot be written." >&2; exit ${NOT_RUN}; }
done
set +C
at=${shellWord(spool)}/$perks_id input=/dev/null feeder=
[ -p "$at.end" ] || ${mkfifo} ${fifos} || exit ${NOT_RUN}
[ /dev/stdin -ef /dev/null ] || { input=$at.in; ${mkfifo} "$input"; } || exit ${NOT_RUN}
printf '%s\\0' "$${ALONE_VARIABLE}" "$input" "$PWD" ${shell ? shellWord(shell) : ""} "$@" >"$at.args" || exit ${NOT_RUN}
exec 3<>"$at.alive" 5<>"$at.end" 4<"$at.end" 6<&0
echo $perks_id 1<>${shellWord(queue)}
${cat} <"$at.out" 3>&- 4<&- 6<&- &
${cat} <"$at.err" >&2 3>&- 4<&- 6<&- &
exec 5>&-
[ "$input" = /dev/null ] || { ${cat} <&6 2>/dev/null 3>&- 4<&- >"$input" & feeder=$!; }
read -r status <&4
echo >&3
read -r held <&4 || [ -z "$status" ] || echo >&3
[ -z "$feeder" ] || kill "$feeder" 2>/dev/null
case $status in "" | *[!0-9]*)
  printf '%s\\n' "\${status:-The command was killed, or the sandbox ended while it ran.}" >&2
  exit ${NOT_RUN}
esac
exit "$status"
`
}

export interface SupervisorOptions {
  spool: string
  variables: Record<string, string>
  /** For each port of the host that is reachable inside, the command that listens on it. */
  forwards: [port: number, command: string][]
  /** What each command is started with, if the supervisor is not itself inside. */
  prefix: string
}

/** Reads the ids of commands, and runs each in a process group of its own. It has to work in macOS's bash 3.2. */
export function supervisorScript({ spool, variables, forwards, prefix }: SupervisorOptions): string {
  const listeners = forwards.map(([port, command]) => {
    const listening = `:${port.toString(16).toUpperCase().padStart(4, "0")} 00000000:0000 0A`
    return `${command} </dev/null >/dev/null &
until [[ $(</proc/net/tcp) == *"${listening}"* ]]; do kill -0 $! || exit 1; sleep 0.002; done`
  })
  const exports = Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}`)
  return `${[...listeners, ...exports].join("\n")}
export -n PATH PWD OLDPWD SHLVL
perks_own=$(export -p)

watch_wrapper() {
  if read -r -u 3; then
    # A process in the background may keep the streams open. The wrapper waits a second for them, and is then sent on.
    if read -r -t 1 -u 3; then echo "done \${1##*/} reusable"; else echo 1<>"$1.end"; echo "done \${1##*/}"; fi
    [ -z "$2" ] || kill -KILL 0
  else
    kill -TERM 0
    sleep 1
    echo "done \${1##*/}"
    kill -KILL 0
  fi
}

start() {
  . "$1.env" 2>/dev/null
  eval "$perks_own"
  unset ${ALONE_VARIABLE}
  cd -- "$2" || exit ${NOT_RUN}
  shift 2
  exec ${prefix} "$@"
}

serve() {
  local perks_words=() perks_word
  while IFS= read -r -d "" perks_word; do perks_words+=("$perks_word"); done <"$1.args"
  [ -p "$1.alive" ] && exec 4<>"$1.alive" 3<"$1.alive" 4>&- || exit
  trap "" TERM INT HUP
  watch_wrapper "$1" "\${perks_words[0]}" &
  trap : TERM INT HUP
  exec 3<&- 4<>"$1.end"
  (start "$1" "\${perks_words[@]:2}") 4>&- >"$1.out" 2>"$1.err" <"\${perks_words[1]}"
  echo $? >&4
  [ -z "\${perks_words[0]}" ] || kill -TERM 0
}

echo ready
exec 2>/dev/null
set -m
while read -r perks_id; do
  serve ${shellWord(spool)}/"$perks_id" </dev/null &
  disown
done
`
}
