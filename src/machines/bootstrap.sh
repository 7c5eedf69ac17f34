copy="$HOME/.cache/fleet/$FLEET_FAR_BUILD/fleet";
speaks() { [ "$("$1" serve --protocol </dev/null 2>/dev/null)" = "$FLEET_FAR_PROTOCOL" ]; };
named=$FLEET_FAR_PROGRAM;
case $named in "~/"*) named=$HOME/${named#??} ;; esac;
for program in "${named:-fleet}" "${named:-$copy}"; do speaks "$program" && exec "$program" serve; done;
[ -z "$FLEET_FAR_INSTALLS" ] || mkdir -p "${copy%/*}" || exit 126;
echo;
echo "FLEET-MISSING $(uname -s) $(uname -m)";
[ -n "$FLEET_FAR_INSTALLS" ] && read -r size || exit 127;
head -c "$size" >"$copy.$$" && [ $(wc -c <"$copy.$$") -eq "$size" ] &&
chmod +x "$copy.$$" && mv "$copy.$$" "$copy" && exec "$copy" serve;
rm -f "$copy.$$";
exit 126
