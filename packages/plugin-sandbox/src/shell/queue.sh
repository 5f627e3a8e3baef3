#!/bin/sh
# Reads the queue in the folder $1 for the plugin, since not every runtime can wait on a FIFO. When the plugin's process ends,
# however it ends, so does this script's input, and the script removes all the folders that it was given.
mkfifo "$1/queue" || exit
exec 3<>"$1/queue"
echo open
cat <&3 &
read -r _
kill $!
rm -rf "$@"
