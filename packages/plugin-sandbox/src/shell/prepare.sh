#!/bin/bash
# On Linux, mounts the overlays that an old bubblewrap cannot, starts the relays to the proxy, and then runs its arguments.
# shellcheck disable=SC2154 # scripts.ts puts the perks_ variables at the top.

# Has socat listen on the port $1, and pass each connection on to the address $2.
relay() {
  local options=fork,reuseaddr,backlog=4096
  # A client may take localhost for ::1, and a kernel may have no IPv6.
  socat "TCP6-LISTEN:$1,ipv6only=0,$options" "$2" </dev/null >/dev/null 2>&1 &
  listens "$1" && return
  socat "TCP4-LISTEN:$1,$options" "$2" </dev/null >/dev/null &
  listens "$1"
}

listens() {
  until grep -qs ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp6 /proc/net/tcp; do
    kill -0 $! 2>/dev/null || return
    sleep 0.002
  done
}

trap 'kill $(jobs -p) 2>/dev/null' EXIT
# Neither mount nor socat takes every path, so they are given short ones that start here.
cd -- "$perks_folder" || exit
for perks_overlay in "${perks_overlays[@]}"; do
  mount -n -t overlay -o "userxattr,${perks_overlay#* }" overlay "${perks_overlay%% *}" || {
    echo "an overlay cannot be mounted" >&2
    exit 1
  }
done
for perks_relay in "${perks_relays[@]}"; do relay "${perks_relay%% *}" "${perks_relay#* }" || exit; done
cd / || exit
[ -z "$perks_filter" ] || exec 9<"$perks_filter"
"$@"
