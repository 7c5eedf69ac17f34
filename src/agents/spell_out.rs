//! Spells out fleet's variables in a shell command, before Claude Code judges that command.
//!
//! Claude Code asks about any command that has a variable in it, since it cannot tell what the
//! command will touch. With the values in place, its usual rules decide. Nothing is approved here.

use fleet_process::Environment;
use serde_json::{Value, json};

/// The variables that a brief tells its worker to use.
const VARIABLES: [&str; 2] = ["FLEET_SCRATCH", "FLEET_PORT"];

/// The entry under `PreToolUse` that runs `hook_command` for the commands that may need it.
pub fn hook_entry(hook_command: &str) -> Value {
    let hook = json!({ "type": "command", "if": "Bash(*FLEET_*)", "command": hook_command });
    json!([{ "matcher": "Bash", "hooks": [hook] }])
}

/// The answer to a `PreToolUse` hook with this `payload`. `None` leaves the command as it is.
pub fn hook_answer(payload: &Value, env: &Environment) -> Option<Value> {
    let mut input = payload["tool_input"].clone();
    input["command"] = spell_out(input["command"].as_str()?, env)?.into();
    Some(json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": input } }))
}

/// Replaces each of the variables where the shell would. `None` if there is nothing to replace, or
/// if the command has any syntax that makes this uncertain.
fn spell_out(command: &str, env: &Environment) -> Option<String> {
    if ["<<", "$(", "`", "$'", "$$", "#"].iter().any(|syntax| command.contains(syntax)) {
        return None;
    }
    let (mut spelled, mut rest, mut quote) = (String::new(), command, None);
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        match (next, quote) {
            ('\'' | '"', None) => quote = Some(next),
            (_, Some(open)) if next == open => quote = None,
            (_, Some('\'')) => {}
            ('\\', _) => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            ('$', _) => {
                let (name, after) = variable_at(&rest[1..])?;
                spelled.push_str(env.text(name).filter(|value| is_plain(value))?);
                rest = after;
                continue;
            }
            _ => {}
        }
        spelled.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    // A name that is left may be that of an assignment, which would change the value.
    (spelled != command && !VARIABLES.iter().any(|name| spelled.contains(name))).then_some(spelled)
}

/// The variable of fleet's that `text` starts with, and the text after it.
fn variable_at(text: &str) -> Option<(&'static str, &str)> {
    VARIABLES.into_iter().find_map(|name| {
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let bare = text.strip_prefix(name).filter(|after| !after.starts_with(is_name_char));
        Some((name, bare.or_else(|| text.strip_prefix(&format!("{{{name}}}")))?))
    })
}

/// Whether the shell takes this text literally, with or without quotes around it.
fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-+@".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_spelled_out_only_where_the_shell_would_expand_it() {
        let env = Environment::from_iter([("FLEET_SCRATCH", "/s"), ("FLEET_PORT", "20")]);
        for (command, expected) in [
            (r#"echo 'é $x' > "$FLEET_SCRATCH/it's""#, Some(r#"echo 'é $x' > "/s/it's""#)),
            ("curl host:${FLEET_PORT}0 $FLEET_SCRATCH", Some("curl host:200 /s")),
            ("echo '$FLEET_PORT'", None),
            (r"echo \$FLEET_PORT", None),
            ("echo $FLEET_PORTS", None),
            ("echo ${FLEET_PORT:-1}", None),
            ("FLEET_PORT=1; echo $FLEET_PORT", None),
            ("cat > run.sh <<'EOF'\nserve $FLEET_PORT\nEOF", None),
            ("ls", None),
        ] {
            assert_eq!(spell_out(command, &env).as_deref(), expected, "{command}");
        }
        let spaced = Environment::from_iter([("FLEET_SCRATCH", "/a b")]);
        assert_eq!(spell_out("ls $FLEET_SCRATCH", &spaced), None);
    }
}
