#!/bin/sh
# Stands in for macOS's mktemp, which ignores TMPDIR unless it is given a template. This gives it one.
# shellcheck disable=SC2154 # scripts.ts puts the perks_ variables at the top.

flags='' prefix=tmp
while getopts :dqut: option; do
  case $option in
    t) prefix=$OPTARG ;;
    [dqu]) flags=$flags$option ;;
    *) exec "$perks_mktemp" "$@" ;;
  esac
done
[ $OPTIND -gt $# ] || exec "$perks_mktemp" "$@"
exec "$perks_mktemp" ${flags:+"-$flags"} "${TMPDIR%/}/$prefix.XXXXXXXXXX"
