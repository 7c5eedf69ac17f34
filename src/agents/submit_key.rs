//! The key that submits an agent's prompt, which the user may have rebound.

/// The modifiers by the names that the agents' settings use, each with its bit in the encoding.
const MODIFIERS: [(&[&str], u8); 4] = [
    (&["shift"], 1),
    (&["alt", "meta", "opt", "option"], 2),
    (&["ctrl", "control"], 4),
    (&["cmd", "command", "super", "win"], 8),
];

/// How a line in the prompt is submitted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SubmitKey {
    Enter,
    /// What a terminal sends for the user's own key.
    Encoded(String),
    /// The user's settings leave no key that fleet can press. The text says where those are.
    Unusable(String),
}

impl SubmitKey {
    /// Chooses among the keys that are bound to submitting. A binding is a key such as `ctrl+enter`,
    /// or several keys with spaces between them. `setting` names the bindings for the user.
    pub fn among(bindings: &[&str], setting: &str) -> Self {
        if bindings.iter().any(|binding| is_enter(binding)) {
            return Self::Enter;
        }
        let encode_all = |binding: &&str| binding.split_whitespace().map(encode).collect();
        bindings
            .iter()
            .find_map(encode_all)
            .map_or_else(|| Self::Unusable(setting.into()), Self::Encoded)
    }
}

/// Whether a binding is the Enter key with no modifier.
pub fn is_enter(binding: &str) -> bool {
    ["enter", "return"].iter().any(|name| binding.trim().eq_ignore_ascii_case(name))
}

/// Encodes one key in the kitty keyboard protocol, which both agents read whatever the terminal. The
/// older encodings cannot tell Ctrl-Enter or Shift-Enter from Enter. `None` for a key that has no
/// character, such as F5.
fn encode(key: &str) -> Option<String> {
    let key = key.to_lowercase();
    let mut parts = key.split(['+', '-']);
    let character = match parts.next_back()? {
        name if is_enter(name) => '\r',
        "tab" => '\t',
        "space" => ' ',
        name => name.parse().ok()?,
    };
    let mut bits = 0;
    for part in parts {
        bits |= MODIFIERS.iter().find(|(names, _)| names.contains(&part))?.1;
    }
    Some(format!("\x1b[{};{}u", u32::from(character), bits + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enter_is_preferred_and_otherwise_the_first_key_that_can_be_sent() {
        let key = |bindings: &[&str]| SubmitKey::among(bindings, "here");
        let encoded = |text: &str| SubmitKey::Encoded(text.into());
        assert_eq!(key(&["ctrl+s", "Return"]), SubmitKey::Enter);
        assert_eq!(key(&["f5", "Ctrl+Shift+Enter"]), encoded("\x1b[13;6u"));
        assert_eq!(key(&["alt-enter"]), encoded("\x1b[13;3u"));
        assert_eq!(key(&["ctrl+x ctrl+s"]), encoded("\x1b[120;5u\x1b[115;5u"));
        assert_eq!(key(&["f5", "hyper+a"]), SubmitKey::Unusable("here".into()));
    }
}
