//! Reads a described agent's screen by the patterns of its description. This has no I/O.

use fleet_model::text::one_line;
use fleet_model::{Dialog, DialogKind, Key};

use crate::agents::screen::is_frame;
use crate::agents::{Prompt, Screen};
use crate::config::agent::{DialogPurpose, ScreenPatterns};

const LONGEST_DIALOG: usize = 500;

/// What one capture shows.
#[derive(Clone, Default, PartialEq)]
pub struct Reading {
    pub is_busy: bool,
    pub dialog: Option<Dialog>,
    /// The key with which fleet may answer the dialog itself.
    pub answer: Option<Key>,
    /// What the prompt holds. `None` if it does not show.
    pub draft: Option<String>,
}

/// `is_starting` says that the agent has had no prompt yet, so that no tool can be asking for permission.
pub fn read(patterns: &ScreenPatterns, screen: &Screen, is_starting: bool) -> Reading {
    let shown = format!("{}\n{}", screen.title, screen.text());
    let mut dialogs = patterns.dialogs.iter().filter(|it| is_starting || !it.kind.is_for_start());
    let found = dialogs.find_map(|dialog| Some((dialog.kind, dialog.shows.0.captures(&shown)?)));
    let (dialog, answer) = found
        .map(|(purpose, groups)| {
            let (kind, answer) = match purpose {
                DialogPurpose::Trust => (DialogKind::Startup, Some(Key::Enter)),
                DialogPurpose::SignIn => (DialogKind::Startup, None),
                DialogPurpose::Permission if is_starting => (DialogKind::Startup, None),
                DialogPurpose::Permission => (DialogKind::Permission, None),
                DialogPurpose::Question => (DialogKind::Question, None),
                DialogPurpose::Limit => (
                    DialogKind::Permission,
                    groups.name("key").and_then(|it| it.as_str().parse().ok()),
                ),
            };
            let text = groups.name("text").map_or(&groups[0], |text| text.as_str());
            (Dialog { kind, text: one_line(&without_frames(text), LONGEST_DIALOG) }, answer)
        })
        .unzip();
    let prompt = patterns.prompt.as_ref().and_then(|it| it.0.captures(&shown));
    let draft = prompt.map(|groups| groups.name("draft").map_or("", |it| it.as_str()).to_owned());
    Reading {
        is_busy: patterns.busy.as_ref().is_some_and(|it| it.0.is_match(&shown)),
        draft: draft.filter(|_| dialog.is_none()).map(|draft| draft.replace(is_frame, "")),
        dialog,
        answer: answer.flatten(),
    }
}

/// The state of the prompt. An agent without a pattern for it is never typed to, so its prompt counts as empty.
pub fn prompt(patterns: &ScreenPatterns, screen: &Screen) -> Prompt {
    match read(patterns, screen, false).draft {
        Some(draft) if !draft.trim().is_empty() => Prompt::Draft(draft.trim_start().into()),
        None if patterns.prompt.is_some() => screen.no_prompt(),
        _ => Prompt::Empty,
    }
}

/// Leaves out the lines of boxes, and the pointer, so that moving the highlight does not make a new dialog.
fn without_frames(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || is_frame(c) || "❯●".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::described::shipped;

    fn reading(agent: &str, title: &str, rows: &[&str], is_starting: bool) -> Reading {
        let mut screen = Screen::of(&rows.join("\n"));
        screen.title = title.into();
        read(&shipped::find(agent).unwrap().definition.screen, &screen, is_starting)
    }

    const LIMIT: [&str; 6] = [
        "╭───╮",
        "│ Usage limit reached for gemini-2.5-flash. │",
        "│ ● 1. Keep trying │",
        "│   2. Stop │",
        "│ │",
        "╰───╯",
    ];
    const TRUST: [&str; 6] = [
        "╭───╮",
        "│ Confirm folder trust │",
        "│ Do you trust the files in this folder? │",
        "│ ❯ 1. Yes │",
        "│ ↑/↓ to navigate · enter to select · esc to cancel │",
        "╰───╯",
    ];

    #[test]
    fn the_words_of_a_dialog_that_fleet_answers_do_not_get_a_key_pressed_at_a_permission_prompt() {
        assert_eq!(reading("gemini", "✦  Working…", &LIMIT, false).answer, "2".parse().ok());
        assert_eq!(reading("gemini", "✋  Action Required", &LIMIT, false).answer, None);
        let quoting = [&LIMIT[..], &["╭───╮", "│ ● 1. Allow once │", "│   2. Always │", "╰───╯"]];
        let quoting = reading("gemini", "", &quoting.concat(), false);
        assert_eq!((quoting.dialog.unwrap().kind, quoting.answer), (DialogKind::Permission, None));

        assert_eq!(reading("copilot", "", &TRUST, true).answer, Some(Key::Enter));
        let later = reading("copilot", "", &TRUST, false);
        assert_eq!((later.dialog.unwrap().kind, later.answer), (DialogKind::Permission, None));
    }
}
