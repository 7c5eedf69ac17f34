//! Answers "Trust this repository?", whose default is to exit, for the user's repository only.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleet_runners::Key;

use crate::agents::Screen;
use fleet_model::Spec;

/// Claude Code ignores keys just after it draws the dialog, and a key must be seen to have had
/// its effect before the next, since Down wraps around.
const STEADY: Duration = Duration::from_millis(300);
const BETWEEN_KEYS: Duration = Duration::from_millis(1200);
const MAX_KEYS: u32 = 12;

pub struct Trust {
    ours: [PathBuf; 4],
    pressed: Option<(Key, Instant)>,
    presses: u32,
}

impl Trust {
    pub fn new(spec: &Spec) -> Self {
        let ours = [&spec.repo.root, &spec.repo.git_dir, &spec.worktree, &spec.folder()]
            .map(PathBuf::clone);
        Self { ours, pressed: None, presses: 0 }
    }

    /// The key that brings this screen closer to "Yes", if it is ours to answer.
    pub fn next_key(&self, screen: &Screen) -> Option<Key> {
        let mut lines = screen
            .lines()
            .map(|line| line.trim_matches([' ', '│']))
            .filter(|line| !line.is_empty());
        lines.find(|line| matches!(*line, "Trust this repository?" | "Trust this folder?"))?;
        // A long path wraps, and loses any space at the break.
        let squeeze = |text: &str| text.replace(char::is_whitespace, "");
        let mut path = lines
            .take_while(|line| !line.starts_with("Opened from") && !line.starts_with("Files here"));
        let shown: String = path.by_ref().map(squeeze).collect();
        let is_ours =
            self.ours.iter().any(|ours| stands_for(&shown, &squeeze(&ours.to_string_lossy())));
        match screen.highlighted()? {
            _ if !is_ours || self.presses >= MAX_KEYS => None,
            "No, exit" => Some(Key::Down),
            choice => choice.starts_with("Yes, I trust").then_some(Key::Enter),
        }
    }

    pub fn is_time_for(&mut self, key: Key, steady_for: Duration) -> bool {
        let repeats =
            self.pressed.is_some_and(|(last, at)| last == key && at.elapsed() < BETWEEN_KEYS);
        if repeats || steady_for < STEADY {
            return false;
        }
        self.pressed = Some((key, Instant::now()));
        self.presses += 1;
        true
    }
}

/// A short pane leaves out the middle: `/src/m…[+30chars]…/app`.
fn stands_for(shown: &str, path: &str) -> bool {
    match shown.split_once("…[+").zip(shown.rsplit_once("chars]…")) {
        Some(((start, _), (_, end))) => {
            !end.is_empty() && path.starts_with(start) && path.ends_with(end)
        }
        None => shown == path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::fixture;
    use fleet_model::testing::spec;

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
