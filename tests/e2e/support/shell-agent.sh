#!/bin/sh
# A command agent that runs each message as a shell script, and replies with what that prints.
obey() {
    file=$(printf '%s\n' "$1" | grep -o '\.fleet-[a-z0-9-]*\.md')
    if [ -n "$file" ]; then script=$(sed '/^---$/,$d' "$file"); else script=$1; fi
    reply=$(eval "$script")
    printf '%s\n' "$reply"
    printf '%s\n' "$reply" | fleet reply
}
gate() { until [ -e "$HOME/gate-$1" ]; do sleep 0.02; done; }

obey "$1"
while read -r line; do obey "$line"; done
