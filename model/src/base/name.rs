//! The name of a task, and which names are allowed.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_CHARACTERS: usize = 64;

/// Leaves room in a 255-byte file name for a suffix and git's `.lock`.
const MAX_STEM_BYTES: usize = 200;

/// How many words and characters a name has at most, when it is made up from a brief.
const MADE_UP_WORDS: usize = 4;
const MADE_UP_CHARACTERS: usize = 32;

/// Words that say nothing about a task.
const FILLER_WORDS: [&str; 22] = [
    "a", "an", "and", "are", "at", "be", "by", "for", "from", "in", "is", "it", "its", "of", "on",
    "please", "so", "that", "the", "this", "to", "with",
];

/// A task's name, validated to be safe as a shell word, a file name and the end of a branch name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskName(String);

impl TaskName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Makes up a name from the first words of a brief, such as `fix-login-redirect`.
    pub fn from_text(text: &str) -> Self {
        let words_of = |line: &str| -> Vec<String> {
            let line = line.to_lowercase().replace(['\'', '\u{2019}'], "");
            let words = line.split(|c| !unicode_ident::is_xid_continue(c));
            words
                .filter(|it| !it.is_empty() && !FILLER_WORDS.contains(it))
                .map(String::from)
                .collect()
        };
        let mut words =
            text.lines().map(words_of).find(|it| !it.is_empty()).unwrap_or(vec!["task".into()]);
        words.truncate(MADE_UP_WORDS);
        while words.len() > 1 && words.join("-").chars().count() > MADE_UP_CHARACTERS {
            words.pop();
        }
        Self(words.join("-").chars().take(MADE_UP_CHARACTERS).collect())
    }

    /// The name for a reviewer or planner of this task. It contains `@`, which a user's name may
    /// not, so the two cannot clash.
    pub fn of_helper(&self, role: impl fmt::Display, tag: impl fmt::Display) -> Self {
        Self(format!("{self}@{role}-{tag}"))
    }

    /// The name for the branch and worktree of the `nth` task with this name, counting from 1:
    /// `api`, `api-2` and so on. A very long name is shortened, and always numbered.
    pub fn stem(&self, nth: u32) -> String {
        if nth == 1 && self.0.len() <= MAX_STEM_BYTES {
            return self.0.clone();
        }
        let end = self.0.floor_char_boundary(MAX_STEM_BYTES);
        format!("{}-{nth}", &self.0[..end])
    }
}

impl FromStr for TaskName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        // Identifier characters include the combining marks that many scripts are written with.
        let allowed = |c: char| unicode_ident::is_xid_continue(c) || c == '.' || c == '-';
        if !(1..=MAX_CHARACTERS).contains(&name.chars().count()) {
            return Err(format!("it must have 1 to {MAX_CHARACTERS} characters"));
        }
        if let Some(other) = name.chars().find(|c| !allowed(*c)) {
            return Err(format!("it contains {other:?}"));
        }
        if name.starts_with('-') {
            return Err("it starts with '-', like an option".into());
        }
        if name.starts_with('.')
            || name.ends_with('.')
            || name.ends_with(".lock")
            || name.contains("..")
        {
            return Err("git allows no branch with a leading, trailing or doubled '.', \
                        or '.lock' at its end"
                .into());
        }
        Ok(Self(name.into()))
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
    fn syntax_of_shells_tmux_and_git_is_refused() {
        let long = "a".repeat(65);
        for name in ["", "a b", "a/b", "#(x)", "a;", "-a", "..", "a..b", "a.", "a.lock", &long] {
            assert!(name.parse::<TaskName>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_made_up_name_is_short_and_valid() {
        for (text, expected) in [
            ("Fix the login redirect", "fix-login-redirect"),
            ("\n# Don't crash on `a/b.rs`, or $(x)\nMore", "dont-crash-b-rs"),
            ("Please add one two three four", "add-one-two-three"),
            ("internationalisation documentation", "internationalisation"),
            ("修复登录", "修复登录"),
            ("---\n?!", "task"),
            (&"x".repeat(99), &"x".repeat(32)),
        ] {
            assert_eq!(TaskName::from_text(text), expected.parse().unwrap(), "{text}");
        }
    }

    #[test]
    fn a_stem_fits_in_a_file_name() {
        let name: TaskName = "𠀀".repeat(64).parse().unwrap();
        assert!(name.stem(1).len() < 240);
        assert_ne!(name.stem(1), name.stem(2));
    }
}
