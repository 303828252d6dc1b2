#!/bin/sh
# Runs a command in a new network namespace, which has loopback and no route out.
set -eu
[ "$(id -u)" = 0 ] && as_root= || as_root=--map-root-user
exec unshare ${as_root:+"$as_root"} --net sh -c 'ip link set lo up && exec "$@"' isolated "$@"
