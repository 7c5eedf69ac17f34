#!/bin/sh
# A command agent for every role. A builder runs its brief as a shell script. For any other message it
# runs ~/ROLE-TASK, where a builder's follow-up has the role `again`. Every message is kept in ~/seen.
gate() { until [ -e "$HOME/gate-$1" ]; do sleep 0.02; done; }
put() { echo "$2" >"$1"; git add "$1"; git commit -qm "Write $1"; }
finish() { echo "FLEET_WORKER_DONE: ${1:-worked}"; }
obey() {
    file=$(printf '%s\n' "$1" | grep -o '\.fleet-[a-z0-9-]*\.md')
    role=$FLEET_ROLE
    [ "$role" = build ] && [ "$file" != .fleet-brief.md ] && role=again
    echo "$role $FLEET_TASK" >>"$HOME/log"
    nth=$(grep -cx "$role $FLEET_TASK" "$HOME/log")
    mkdir -p "$HOME/seen" && cp "$file" "$HOME/seen/$role-$FLEET_TASK-$nth"
    if [ -e "$HOME/$role-$FLEET_TASK" ]; then
        script=$(cat "$HOME/$role-$FLEET_TASK")
    elif [ "$role" = review ]; then
        script="echo 'FLEET_REVIEW_APPROVED: fine'"
    else
        script=$(sed '/^---$/,$d; /^## The plan$/,$d' "$file")
    fi
    (eval "$script") | tee /dev/stderr | fleet reply
}

obey "$1"
while read -r line; do obey "$line"; done
