#!/bin/sh
# Runs its arguments in the sandbox, or passes them to $perks_shell there. The script itself runs outside, so it searches no PATH.
# shellcheck disable=SC2154 # scripts.ts puts the perks_ variables at the top.

# OpenCode opens a person's own terminal with the same shell. The agent's commands never have a terminal.
[ -n "$perks_shell" ] && [ -t 0 ] && [ -t 1 ] && [ $# -lt 2 ] && exec "$perks_shell" "$@"

# A shell gives the exit code 126 to a command that it cannot execute.
not_run() {
  printf '%s\n' "$1" >&2
  exit 126
}

# shellcheck disable=SC2086 # This is a list of names.
unset $perks_withheld _
[ -p "$perks_queue" ] || not_run "Not run: the sandbox has been closed."
perks_id=0
set -C
until command export -p 2>/dev/null >"$perks_spool/$perks_id.env"; do
  [ $((perks_id += 1)) -lt 1000 ] || not_run "Not run: the sandbox's spool cannot be written."
done
set +C
at=$perks_spool/$perks_id input=/dev/null feeder=
[ -p "$at.end" ] || "$perks_mkfifo" "$at.out" "$at.err" "$at.end" "$at.alive" || exit 126
# shellcheck disable=SC3013 # Every sh of Linux and macOS has -ef.
[ /dev/stdin -ef /dev/null ] || { input=$at.in; "$perks_mkfifo" "$input"; } || exit 126
printf '%s\0' "$PERKS_SANDBOX_ALONE" "$input" "$PWD" ${perks_shell:+"$perks_shell"} "$@" >"$at.args" || exit 126
# shellcheck disable=SC2094 # A FIFO that is open for writing can be opened for reading without a wait.
exec 3<>"$at.alive" 5<>"$at.end" 4<"$at.end" 6<&0
echo $perks_id 1<>"$perks_queue"
"$perks_cat" <"$at.out" 3>&- 4<&- 6<&- &
"$perks_cat" <"$at.err" >&2 3>&- 4<&- 6<&- &
exec 5>&-
[ "$input" = /dev/null ] || { "$perks_cat" <&6 2>/dev/null 3>&- 4<&- >"$input" & feeder=$!; }
read -r status <&4
echo >&3
read -r _ <&4 || [ -z "$status" ] || echo >&3
[ -z "$feeder" ] || kill "$feeder" 2>/dev/null
case $status in "" | *[!0-9]*)
  not_run "${status:-The command was killed, or the sandbox ended while it ran.}"
esac
exit "$status"
