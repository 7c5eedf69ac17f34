#!/bin/sh
# A scripted stand-in for a coding agent. It does what its task's name says, whatever the brief.
set -e

say() { printf '%s\n' "$1"; sleep "$DEMO_PAUSE"; }
commit() { say "editing $1"; printf '%s\n' "$2" >"$1"; git add "$1"; git commit -qm "Write $1"; }
reply() { say "$1"; printf '%s\n' "$1" | fleet reply; }

say "scripted agent for '$FLEET_TASK'"
say "> $1"
case $FLEET_TASK in
docs)
    commit USAGE.md "Run ./greet"
    reply "FLEET_WORKER_DONE: wrote USAGE.md"
    ;;
port)
    reply "FLEET_WORKER_BLOCKED: which port should the server use?"
    read -r _
    commit port.conf "$(head -n 1 .fleet-followup-1.md)"
    reply "FLEET_WORKER_DONE: set the port in port.conf"
    ;;
greeting)
    commit greet "echo helo"
    reply "FLEET_WORKER_DONE: tidied the greeting; all tests pass"
    ;;
esac
while read -r _; do reply "FLEET_WORKER_BLOCKED: my script has ended"; done
