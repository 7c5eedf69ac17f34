//! The name of a task, and which names are allowed.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_CHARACTERS: usize = 64;

/// Leaves room in a 255-byte file name for a suffix and git's `.lock`.
const MAX_STEM_BYTES: usize = 200;

/// Safe as a word in a shell, a file name and the end of a branch's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskName(String);

impl TaskName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// No user's task can have it, because of the `@`.
    pub fn of_helper(&self, role: impl fmt::Display, tag: impl fmt::Display) -> Self {
        Self(format!("{self}@{role}-{tag}"))
    }

    /// The name of the branch and the worktree of the nth task of this name.
    pub fn stem(&self, nth: u32) -> String {
        match self.0.floor_char_boundary(MAX_STEM_BYTES) {
            whole if whole == self.0.len() && nth == 1 => self.0.clone(),
            end => format!("{}-{nth}", &self.0[..end]),
        }
    }
}

impl FromStr for TaskName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        // Identifier characters include the combining marks that many scripts are written with.
        let allowed = |c: char| unicode_ident::is_xid_continue(c) || c == '.' || c == '-';
        if !(1..=MAX_CHARACTERS).contains(&name.chars().count()) {
            Err(format!("it must have 1 to {MAX_CHARACTERS} characters"))
        } else if let Some(other) = name.chars().find(|c| !allowed(*c)) {
            Err(format!("it contains {other:?}"))
        } else if name.starts_with('-') {
            Err("it starts with '-', like an option".into())
        } else if name.starts_with('.')
            || name.ends_with('.')
            || name.ends_with(".lock")
            || name.contains("..")
        {
            Err("git allows no branch with a leading, trailing or doubled '.', or '.lock' at its end"
                .into())
        } else {
            Ok(Self(name.into()))
        }
    }
}

impl fmt::Display for TaskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_script_is_allowed() {
        for name in ["a", "v1.2_x-y", "文档", "हिन्दी", "cafe\u{301}", "42", &"é".repeat(64)]
        {
            assert!(name.parse::<TaskName>().is_ok(), "{name}");
        }
    }

    #[test]
    fn syntax_of_shells_tmux_and_git_is_not() {
        let long = "a".repeat(65);
        for name in ["", "a b", "a/b", "#(x)", "a;", "-a", "..", "a..b", "a.", "a.lock", &long] {
            assert!(name.parse::<TaskName>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_stem_fits_in_a_file_name() {
        let name: TaskName = "𠀀".repeat(64).parse().unwrap();
        assert!(name.stem(1).len() < 240);
        assert_ne!(name.stem(1), name.stem(2));
    }
}
