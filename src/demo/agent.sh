#!/bin/sh
# A scripted stand-in for a coding agent. It does what its task's name says, whatever the brief.
set -e

say() { printf '%s\n' "$1"; sleep "$DEMO_PAUSE"; }
commit() { say "editing $1"; printf '%s\n' "$2" >"$1"; git add "$1"; git commit -qm "Write $1"; }
reply() { say "$1"; printf '%s\n' "$1" | fleet reply; }

say "scripted agent for '$FLEET_TASK'"
say "> $1"
case $FLEET_ROLE-$FLEET_TASK in
review-*)
    if grep -qs goodby$ farewell; then
        reply "BLOCKING: farewell misspells goodbye
FLEET_REVIEW_CHANGES: the word is misspelled"
    else
        reply "FLEET_REVIEW_APPROVED: it does what was asked"
    fi
    ;;
build-farewell)
    commit farewell "echo goodby"
    reply "FLEET_WORKER_DONE: added farewell"
    read -r _
    commit farewell "echo goodbye"
    reply "LESSON: test.sh covers only greet
FLEET_WORKER_DONE: corrected the spelling"
    ;;
build-usage)
    commit FAREWELL.md "./farewell prints $(sh farewell)"
    reply "FLEET_WORKER_DONE: wrote FAREWELL.md"
    ;;
build-docs)
    commit USAGE.md "Run ./greet"
    reply "FLEET_WORKER_DONE: wrote USAGE.md"
    ;;
build-port)
    reply "FLEET_WORKER_BLOCKED: which port should the server use?"
    read -r _
    commit port.conf "$(head -n 1 .fleet-followup-1.md)"
    reply "FLEET_WORKER_DONE: set the port in port.conf"
    ;;
build-greeting)
    commit greet "echo helo"
    reply "FLEET_WORKER_DONE: tidied the greeting; all tests pass"
    read -r _
    commit test.sh "$(sed s/hello/helo/g test.sh)"
    reply "FLEET_WORKER_DONE: the test passes now"
    ;;
esac
while read -r _; do reply "FLEET_WORKER_BLOCKED: my script has ended"; done
