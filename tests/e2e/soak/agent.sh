#!/bin/sh
# The soak's worker. A message's first line is a token, and its work is a file of that name.
# The log, outside fleet's reach, says what really happened.
log() { echo "$1" >>"$HOME/logs/$FLEET_TASK"; }

# A note to a restarted worker names the message that was in hand.
token_of() {
    earlier=$(sed -n 's/^The work in hand was `\(.*\)`.*/\1/p' "$1")
    if [ -n "$earlier" ]; then token_of "$earlier"; else head -n 1 "$1" | grep '^token-'; fi
}

obey() {
    file=$(printf '%s\n' "$1" | grep -o '\.fleet-[a-z0-9-]*\.md')
    log "received $file"
    token=$(token_of "$file")
    if [ -n "$token" ]; then
        [ -e node_modules/installed ] || log "lacked its set-up"
        (trap '' HUP; exec sleep 600) >/dev/null 2>&1 &
        echo "$token" >"by-$FLEET_TASK" && echo "$token" >"$token.ignored" && echo "$token" >"$token" && log "wrote $token"
        sleep 0.1
        rm -f "$(git rev-parse --git-dir)"/*.lock "$(git rev-parse --git-common-dir)/refs/heads/fleet/$FLEET_TASK"*.lock
        git add -A && git commit -q --allow-empty -m "$token" || exit 1
        log "finished $token"
    fi
    echo "FLEET_WORKER_DONE: ${token:-nothing in hand}" | fleet reply
}

obey "$1"
while read -r line; do obey "$line"; done
