#!/bin/bash
# Runs inside the sandbox. It reads the ids of commands, and runs each in a process group of its own. It has to work in macOS's bash 3.2.
# shellcheck disable=SC2154 # scripts.ts puts the perks_ variables at the top.

fail() {
  echo "its self-test failed: $1" >&2
  exit 1
}

# A system on which the rules do not hold is found out here, before a model has been paid to find it out.
self_test() {
  { cd -P -- "$perks_root" && ls; } >/dev/null 2>&1 || fail "the project $perks_root cannot be read"
  [ -w . ] || fail "the project $perks_root cannot be written"
  { : >"$TMPDIR/.self-test" && rm "$TMPDIR/.self-test"; } 2>/dev/null || fail "$TMPDIR cannot be written"
  if (: <"$perks_hidden") 2>/dev/null; then fail "the hidden file $perks_hidden can be read"; fi
  if (: >"$perks_spool/self-test") 2>/dev/null; then fail "the read-only folder $perks_spool can be written"; fi
  if [ -n "$perks_checkout" ] && ! [ "$perks_checkout" -ef . ] && ls "$perks_checkout" >/dev/null 2>&1; then
    fail "the checkout $perks_checkout can be read, so a check might test it instead of the clone"
  fi
}

watch_wrapper() {
  if read -r -u 3; then
    # A process in the background may keep the streams open. The wrapper waits a second for them, and is then sent on.
    if read -r -t 1 -u 3; then echo "done ${1##*/} reusable"; else echo 1<>"$1.end"; echo "done ${1##*/}"; fi
    [ -z "$2" ] || kill -KILL 0
  else
    kill -TERM 0
    sleep 1
    echo "done ${1##*/}"
    kill -KILL 0
  fi
}

start() {
  # On macOS, Node and Bun never see the end of a named FIFO, so the input reaches the command through a pipe.
  if [ -p /dev/stdin ]; then exec < <(exec cat 2>/dev/null); fi
  # shellcheck disable=SC1090 # The wrapper has written the command's variables there.
  . "$1.env" 2>/dev/null
  eval "$perks_own"
  export PATH=$perks_spool/bin:${perks_path:-$PATH} NODE_OPTIONS="--require $perks_preload $NODE_OPTIONS"
  export PERKS_SANDBOX_PATH=$PATH
  unset PERKS_SANDBOX_ALONE
  # On Linux a clone's path is a link to the checkout's, and tools must not see one file under two names.
  cd -P -- "$2" || exit 126
  shift 2
  exec "$@"
}

serve() {
  local perks_words=() perks_word
  while IFS= read -r -d "" perks_word; do perks_words+=("$perks_word"); done <"$1.args"
  # shellcheck disable=SC2094 # A FIFO that is open for writing can be opened for reading without a wait.
  [ -p "$1.alive" ] && exec 4<>"$1.alive" 3<"$1.alive" 4>&- || exit
  trap "" TERM INT HUP
  watch_wrapper "$1" "${perks_words[0]}" &
  trap : TERM INT HUP
  exec 3<&- 4<>"$1.end"
  (start "$1" "${perks_words[@]:2}") 4>&- >"$1.out" 2>"$1.err" <"${perks_words[1]}"
  echo $? >&4
  [ -z "${perks_words[0]}" ] || kill -TERM 0
}

# The command loop goes on with its own PATH, which leads to no folder of the project.
for perks_variable in "${perks_variables[@]}"; do
  case $perks_variable in PATH=*) perks_path=${perks_variable#PATH=} ;; *) export "${perks_variable?}" ;; esac
done
# Yarn 2 and later read the proxy from variables of their own.
export YARN_HTTP_PROXY=$HTTP_PROXY YARN_HTTPS_PROXY=$HTTPS_PROXY
(self_test) || exit
perks_own=$(export -n PATH PWD OLDPWD SHLVL; export -p)

echo ready
exec 2>/dev/null
set -m
perks_groups=
while read -r perks_id; do
  serve "$perks_spool/$perks_id" </dev/null &
  disown
  perks_left=$!
  for perks_group in $perks_groups; do kill -0 -- "-$perks_group" && perks_left="$perks_left $perks_group"; done
  perks_groups=$perks_left
done
# On macOS nothing else would end the servers that commands have left running.
for perks_group in $perks_groups; do kill -KILL -- "-$perks_group"; done
