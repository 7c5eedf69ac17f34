//! Answers Claude Code's start-up question "Trust this repository?" with yes, but only if the
//! dialog names the user's repository or the task's worktree. This is not a permission prompt, which
//! fleet never answers: the user has asked for an agent to run in this repository.
//!
//! The dialog opens with "No, exit" selected, so fleet presses Down, and presses Enter only once
//! the screen shows that "Yes" is selected.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleet_model::Spec;
use fleet_runners::Key;

use crate::agents::Screen;

/// How long the screen must be unchanged before a key is pressed. Claude Code ignores keys just
/// after it draws the dialog.
const MIN_STEADY: Duration = Duration::from_millis(300);
/// How long a key is given to show its effect before it is repeated. A second Down would wrap
/// around to "No".
const REPEAT_KEY_AFTER: Duration = Duration::from_millis(1200);
/// After this many keys, fleet gives up and reports the dialog to the user.
const MAX_KEYS: u32 = 12;

/// The progress of answering the trust dialog for one launch.
pub struct Trust {
    /// The paths that the dialog may name.
    trusted_paths: [PathBuf; 4],
    last_press: Option<(Key, Instant)>,
    presses: u32,
}

impl Trust {
    /// Prepares to trust the task's repository, its worktree and the folder that it runs in.
    pub fn new(spec: &Spec) -> Self {
        let trusted_paths = [&spec.repo.root, &spec.repo.git_dir, &spec.worktree, &spec.folder()]
            .map(PathBuf::clone);
        Self { trusted_paths, last_press: None, presses: 0 }
    }

    /// The next key on the way to "Yes". `None` if the screen is not a trust dialog for one of the
    /// trusted paths, or if fleet has given up.
    pub fn next_key(&self, screen: &Screen) -> Option<Key> {
        let shown = path_in_dialog(screen)?;
        let is_trusted = self
            .trusted_paths
            .iter()
            .any(|path| shows_path(&shown, &without_whitespace(&path.to_string_lossy())));
        if !is_trusted || self.presses >= MAX_KEYS {
            return None;
        }
        match screen.highlighted()? {
            "No, exit" => Some(Key::Down),
            choice => choice.starts_with("Yes, I trust").then_some(Key::Enter),
        }
    }

    /// Returns whether `key` should be pressed now, and if so, counts it as pressed. `steady_for`
    /// is how long the screen has been unchanged.
    pub fn claim_press(&mut self, key: Key, steady_for: Duration) -> bool {
        let repeats = self
            .last_press
            .is_some_and(|(last, at)| last == key && at.elapsed() < REPEAT_KEY_AFTER);
        if repeats || steady_for < MIN_STEADY {
            return false;
        }
        self.last_press = Some((key, Instant::now()));
        self.presses += 1;
        true
    }
}

/// The path that a trust dialog asks about, without whitespace. `None` for any other screen.
fn path_in_dialog(screen: &Screen) -> Option<String> {
    let mut lines =
        screen.lines().map(|line| line.trim_matches([' ', '│'])).filter(|line| !line.is_empty());
    lines.find(|line| matches!(*line, "Trust this repository?" | "Trust this folder?"))?;
    let path_lines = lines
        .take_while(|line| !line.starts_with("Opened from") && !line.starts_with("Files here"));
    Some(path_lines.map(without_whitespace).collect())
}

/// Paths are compared without whitespace, because a long path wraps and loses any space at the line
/// break.
fn without_whitespace(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

/// Whether `shown` is `path`, either whole or with its middle left out as in a small pane:
/// `/src/m…[+30chars]…/app`.
fn shows_path(shown: &str, path: &str) -> bool {
    match shown.split_once("…[+").zip(shown.rsplit_once("chars]…")) {
        Some(((start, _), (_, end))) => {
            !end.is_empty() && path.starts_with(start) && path.ends_with(end)
        }
        None => shown == path,
    }
}

#[cfg(test)]
mod tests {
    use fleet_model::testing::spec;

    use super::*;
    use crate::agents::fixture;

    fn key_for(root: &str, screen: &str) -> Option<Key> {
        let mut spec = spec("t");
        spec.repo.root = root.into();
        Trust::new(&spec).next_key(&Screen::of(screen))
    }

    #[test]
    fn enter_is_pressed_only_on_yes() {
        let on_no = fixture("claude/dialog-trust.txt");
        let on_yes = on_no.replace("❯ No", "  No").replace("  Yes", "❯ Yes");
        assert_eq!(key_for("/home/dev/app", &on_no), Some(Key::Down));
        assert_eq!(key_for("/home/dev/app", &on_yes), Some(Key::Enter));
    }

    #[test]
    fn a_path_may_be_wrapped_or_shortened() {
        for shown in ["│ /home/dev/a long\n │ name/app", "/home/d… [+12 chars] …me/app"] {
            let screen = fixture("claude/dialog-trust.txt").replacen("/home/dev/app", shown, 1);
            assert_eq!(key_for("/home/dev/a long name/app", &screen), Some(Key::Down));
            assert_eq!(key_for("/home/dev/a long name/lib", &screen), None);
        }
    }

    #[test]
    fn other_repositories_and_other_dialogs_are_left_alone() {
        assert_eq!(key_for("/home/dev/ap", &fixture("claude/dialog-trust.txt")), None);
        assert_eq!(key_for("/home/dev/app", &fixture("claude/dialog-bypass.txt")), None);
    }
}
