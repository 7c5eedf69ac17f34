//! Answers Claude Code's start-up question "Trust this repository?" with yes, but only if every
//! path in the dialog is the user's repository or the task's worktree. This is not a permission
//! prompt, which fleet never answers: the user has asked for an agent to run in this repository.
//!
//! In most releases the dialog opens with "No, exit" selected, so fleet presses Down, and presses
//! Enter only once the screen shows that "Yes" is selected. For a screen reader the dialog asks for
//! a letter instead, so fleet types `y`, and presses Enter once the screen shows that letter.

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

/// The words around a path in the trust dialog. They are given without whitespace, because a narrow
/// pane wraps them.
struct Wording {
    before_path: &'static str,
    /// The path ends at whichever of these comes first.
    after_path: &'static [&'static str],
}

/// The forms that the dialog's heading has had.
const HEADINGS: [Wording; 3] = [
    Wording { before_path: "Trustthisrepository?", after_path: &["Openedfrom", "Fileshere"] },
    Wording { before_path: "Trustthisfolder?", after_path: &["Openedfrom", "Fileshere"] },
    Wording { before_path: "Accessingworkspace:", after_path: &["Quicksafetycheck"] },
];

/// The paragraph in which some releases name a repository that a yes would trust as well.
const ENCLOSING_REPOSITORY: Wording =
    Wording { before_path: "Thisfolderispartoftherepositoryat:", after_path: &["Sayingyes"] };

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
        let is_trusted = |shown: &String| {
            let mut paths = self.trusted_paths.iter();
            paths.any(|path| shows_path(shown, &without_whitespace(&path.to_string_lossy())))
        };
        if !paths_in_dialog(screen)?.iter().all(is_trusted) || self.presses >= MAX_KEYS {
            return None;
        }
        if let Some(typed) = screen.lines().rev().find_map(|line| line.strip_prefix("Enter y/n:")) {
            return match typed.trim() {
                "" => Some(Key::Char('y')),
                typed => (typed == "y").then_some(Key::Enter),
            };
        }
        // The oldest releases number the choices.
        match screen.highlighted()?.trim_start_matches(['1', '2', '.', ' ']) {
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

/// The paths that a yes to the trust dialog would trust, without whitespace. `None` for any other
/// screen, and for a dialog that is not all there.
fn paths_in_dialog(screen: &Screen) -> Option<Vec<String>> {
    let text: String =
        screen.lines().map(|line| without_whitespace(line.trim_matches([' ', '│', '>']))).collect();
    let mut paths = vec![HEADINGS.iter().find_map(|heading| heading.path_in(&text))?];
    if text.contains(ENCLOSING_REPOSITORY.before_path) {
        paths.push(ENCLOSING_REPOSITORY.path_in(&text)?);
    }
    Some(paths)
}

impl Wording {
    fn path_in(&self, text: &str) -> Option<String> {
        let (_, rest) = text.split_once(self.before_path)?;
        let end = self.after_path.iter().filter_map(|words| rest.find(words)).min()?;
        Some(rest[..end].into())
    }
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
        spec.worktree = format!("{root}-wt/t1").into();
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
    fn the_wordings_of_older_releases_are_answered_for_the_users_repository_only() {
        for (name, key) in [
            ("2.1.195", Key::Enter),
            ("2.1.312", Key::Down),
            ("2.1.339", Key::Down),
            ("2.1.339-narrow", Key::Down),
        ] {
            let screen = fixture(&format!("claude/dialog-trust-{name}.txt"));
            let on_yes = screen.replace("❯ No", "  No").replace("  Yes", "❯ Yes");
            assert_eq!(key_for("/home/dev/app", &screen), Some(key), "{name}");
            assert_eq!(key_for("/home/dev/app", &on_yes), Some(Key::Enter), "{name}");
            assert_eq!(key_for("/home/dev/lib", &on_yes), None, "{name}");
        }
    }

    #[test]
    fn the_tasks_worktree_is_not_trusted_along_with_another_repository() {
        let screen = fixture("claude/dialog-trust-2.1.339.txt");
        let other = screen.replace("/home/dev/app\n", "/home/dev\n");
        assert_eq!(key_for("/home/dev/app", &other), None);
        assert_eq!(key_for("/home/dev/app", &screen.replace("Saying yes", "A yes")), None);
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
