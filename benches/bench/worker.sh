#!/bin/bash
# The same worker for every tool. It marks its first and last instruction, and in between waits
# for a line on its pipe, if the benchmark has made one.
name=${FLEET_TASK:-${PWD##*/}}
echo "$EPOCHREALTIME" >"$HOME/marks/first-$name"
case $name in workmux*) workmux set-window-status working ;; esac
echo >"$HOME/marks/ready-$name"
[ -p "$HOME/marks/pipe-$name" ] && read -r _ <"$HOME/marks/pipe-$name"
echo "$EPOCHREALTIME" >"$HOME/marks/last-$name"
case $name in
fleet*) fleet reply <<<'FLEET_WORKER_DONE: measured' ;;
workmux*) workmux set-window-status done ;;
esac
echo >"$HOME/marks/done-$name"
# workmux takes a change of program for the end of the worker, so this stays bash.
while read -r _; do :; done
