#!/bin/sh
# Stands in for git in the sandbox. The repository's settings are read-only there, since git obeys them outside too. So what
# `git config` cannot write, such as the hooks' folder that an install sets, goes to a file that only the sandbox's git reads.
# shellcheck disable=SC2154 # scripts.ts puts the perks_ variables at the top.

[ "$1" = config ] || exec "$perks_git" "$@"
{ errors=$(LC_ALL=C "$perks_git" "$@" 2>&1 >&3); } 3>&1
status=$?
case $errors in
  *"could not write config file"* | *"could not lock config file"*) ;;
  "") exit $status ;;
  *) printf '%s\n' "$errors" >&2; exit $status ;;
esac
shift
for word; do
  shift
  [ "$word" = --local ] || set -- "$@" "$word"
done
GIT_CONFIG=$perks_settings exec "$perks_git" config "$@"
