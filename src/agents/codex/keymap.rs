//! Reads the key that submits a prompt from the account's config.toml.

use std::path::Path;

use serde_json::Value;

use crate::agents::submit_key::SubmitKey;
use crate::system::files;

/// The key that submits the prompt. A binding for the composer outranks a global binding.
pub fn submit_key(home: &Path) -> SubmitKey {
    let file = home.join("config.toml");
    let text = files::read_text(&file, 1 << 24).unwrap_or_default();
    let config: Value = toml::from_str(&text).unwrap_or_default();
    let bound_in = |context| config["tui"]["keymap"][context].get("submit");
    let keys = match bound_in("composer").or(bound_in("global")) {
        Some(Value::Array(keys)) => keys.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(key)) => vec![key.as_str()],
        _ => return SubmitKey::Enter,
    };
    SubmitKey::among(&keys, &format!("tui.keymap.composer.submit in {}", file.display()))
}
