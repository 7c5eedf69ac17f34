//! The keys that `fleet keys` can press in a pane.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One key press. It is displayed in tmux's spelling, and parsed from tmux's or herdr's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Key {
    Enter,
    Escape,
    Tab,
    /// Shift and Tab.
    BackTab,
    Backspace,
    Space,
    Up,
    Down,
    Left,
    Right,
    /// Control and a lowercase letter.
    Ctrl(char),
    Char(char),
}

impl FromStr for Key {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Ok(character) = name.parse::<char>()
            && !character.is_control()
        {
            return Ok(if character == ' ' { Self::Space } else { Self::Char(character) });
        }
        let lower = name.to_lowercase();
        let after_ctrl =
            ["c-", "ctrl+", "ctrl-"].iter().find_map(|prefix| lower.strip_prefix(prefix));
        if let Some(Ok(letter @ 'a'..='z')) = after_ctrl.map(str::parse) {
            return Ok(Self::Ctrl(letter));
        }
        Ok(match lower.as_str() {
            "enter" => Self::Enter,
            "escape" | "esc" => Self::Escape,
            "tab" => Self::Tab,
            "btab" | "shift+tab" => Self::BackTab,
            "bspace" | "backspace" => Self::Backspace,
            "space" => Self::Space,
            "up" => Self::Up,
            "down" => Self::Down,
            "left" => Self::Left,
            "right" => Self::Right,
            _ => {
                return Err("a key is one character, C-a to C-z, Enter, Escape, Tab, BTab, \
                            BSpace, Space, Up, Down, Left or Right"
                    .into());
            }
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ctrl(letter) => write!(f, "C-{letter}"),
            Self::Char(character) => write!(f, "{character}"),
            Self::BackTab => f.write_str("BTab"),
            Self::Backspace => f.write_str("BSpace"),
            named => write!(f, "{named:?}"),
        }
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for name in ["Enter", "Escape", "BTab", "BSpace", "Space", "Down", "C-u", "Y", ";", "é"] {
            assert_eq!(name.parse::<Key>().unwrap().to_string(), name);
        }
        assert_eq!("ctrl+C".parse(), Ok(Key::Ctrl('c')));
    }

    #[test]
    fn words_and_control_characters_are_not_keys() {
        for name in ["yes", "", "\n", "\u{1b}", "C-", "C-1"] {
            assert!(name.parse::<Key>().is_err(), "{name:?}");
        }
    }
}
