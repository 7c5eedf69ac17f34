//! Reads the key that submits a prompt from the account's keybindings.json.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::agents::submit_key::{SubmitKey, is_enter};
use crate::system::files;

#[derive(Default, Deserialize)]
struct Keybindings {
    bindings: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    context: String,
    /// Each key with its action, or with null if the key is unbound.
    bindings: Map<String, Value>,
}

/// The key that submits the prompt. Like Claude Code, this ignores a file that cannot be parsed.
pub fn submit_key(home: &Path) -> SubmitKey {
    let file = home.join("keybindings.json");
    let text = files::read_text(&file, 1 << 20).unwrap_or_default();
    let Keybindings { bindings: blocks } = serde_json::from_str(&text).unwrap_or_default();
    let mut keys = vec!["enter"];
    let in_chat = blocks.iter().filter(|block| block.context == "Chat");
    for (key, action) in in_chat.flat_map(|block| &block.bindings) {
        keys.retain(|earlier| earlier != key && !(is_enter(earlier) && is_enter(key)));
        if action == "chat:submit" {
            keys.push(key);
        }
    }
    SubmitKey::among(&keys, &format!("chat:submit in {}", file.display()))
}
