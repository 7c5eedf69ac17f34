//! Works out which dialog Claude Code is showing.
//!
//! The status file says whether a dialog is open, and of which kind. A PermissionRequest hook
//! describes it best, but Claude Code queues its prompts: their hooks come in any order, and nothing
//! is written when one prompt gives way to the next. So the screen says which request is on show.

use std::time::{Duration, Instant};

use fleet_model::{Dialog, DialogKind};

use super::hooks::ToolRequest;
use crate::agents::screen::gist;
use crate::agents::{Screen, ScreenCache};

/// How far apart a dialog's hook and its change of status may arrive. If no hook has come by then,
/// the dialog's text is read from the screen.
const HOOK_LAG: Duration = Duration::from_millis(700);
/// How often the screen is captured until the dialog has been identified.
const CAPTURE_INTERVAL_AT_FIRST: Duration = Duration::from_millis(50);
/// How often the screen is captured after that, to notice the next prompt in the queue.
const CAPTURE_INTERVAL: Duration = Duration::from_millis(700);

/// The dialogs of one launch.
pub struct Dialogs {
    pub current: Option<Dialog>,
    /// The requests since Claude Code was last without a dialog. Some may have been answered.
    requests: Vec<ToolRequest>,
    last_request_at: Instant,
}

impl Dialogs {
    pub fn new() -> Self {
        Self { current: None, requests: Vec::new(), last_request_at: Instant::now() }
    }

    /// Takes note of a PermissionRequest hook.
    pub fn add_request(&mut self, request: ToolRequest) {
        self.requests.push(request);
        self.last_request_at = Instant::now();
    }

    /// Call this while the status file shows no dialog.
    pub fn close(&mut self) {
        // A hook can arrive just before the status says "waiting", so it is kept for a moment.
        if self.last_request_at.elapsed() > HOOK_LAG {
            self.requests.clear();
        }
        self.current = None;
    }

    /// Call this while the status file shows a dialog of this kind, as it has for `open_for`.
    pub fn follow(&mut self, kind: DialogKind, open_for: Duration, screens: &mut ScreenCache) {
        // A dialog of another kind is dropped at once. `fleet keys` may answer a question but never
        // a permission prompt, so a stale question could let a key through to the prompt.
        self.current.take_if(|dialog| dialog.kind != kind);
        let hooks_have_come = open_for > HOOK_LAG;
        let text = match kind {
            DialogKind::Permission => self.read_permission(hooks_have_come, screens),
            DialogKind::Question if let Some(question) = self.latest_question() => Some(question),
            _ if self.current.is_none() && hooks_have_come => {
                Some(screens.get_or_capture().map(Screen::dialog_text).unwrap_or_default())
            }
            _ => None,
        };
        if let Some(text) = text
            && self.current.as_ref().is_none_or(|dialog| dialog.text != text)
        {
            self.current = Some(Dialog { kind, text });
        }
    }

    fn latest_question(&self) -> Option<String> {
        self.requests.iter().rfind(|request| request.is_question()).map(ToolRequest::describe)
    }

    /// Describes the permission prompt on the screen. `None` if there is nothing new to say.
    fn read_permission(&self, hooks_have_come: bool, screens: &mut ScreenCache) -> Option<String> {
        let interval = match self.current {
            Some(_) if !screens.may_have_changed() => return None,
            Some(_) => CAPTURE_INTERVAL,
            None => CAPTURE_INTERVAL_AT_FIRST,
        };
        let Some(screen) = screens.capture_if_due(interval) else {
            // A pane that cannot be read must not hide the prompt.
            let is_overdue = self.current.is_none() && hooks_have_come;
            let shown = is_overdue.then(|| screens.get_or_capture().map(Screen::dialog_text))?;
            return Some(self.describe_unmatched(shown.unwrap_or_default()));
        };
        // The screen can be ahead of the status file, and show that the prompt has been answered.
        if self.current.is_some() && screen.prompt_box().is_some() {
            return None;
        }
        let shown = screen.dialog_text();
        if let Some(text) = describe_shown(&self.requests, &shown) {
            return Some(text);
        }
        let text = hooks_have_come.then(|| self.describe_unmatched(shown))?;
        self.current.as_ref().is_none_or(|dialog| gist(&dialog.text) != gist(&text)).then_some(text)
    }

    /// Describes a prompt whose text on the screen matches no single request.
    fn describe_unmatched(&self, shown: String) -> String {
        match &self.requests[..] {
            [only] if !only.is_question() => only.describe(),
            _ => shown,
        }
    }
}

/// Describes the request that a dialog with the text `shown` is about. `None` unless the requests
/// that match it are all the same.
fn describe_shown(requests: &[ToolRequest], shown: &str) -> Option<String> {
    let mut matching =
        requests.iter().filter(|request| request.is_shown_in(shown)).map(ToolRequest::describe);
    let description = matching.next().filter(|first| matching.all(|other| other == *first))?;
    // The place in the queue, as in "2 of 3", tells apart two prompts for the same command.
    let words: Vec<_> = shown.lines().next()?.split_whitespace().collect();
    Some(match words[..] {
        [.., place, "of", _] if place.parse().is_ok_and(|place: u32| place > 1) => {
            format!("{description} (prompt {place} in a row)")
        }
        _ => description,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn described(commands: &[&str], shown: &str) -> Option<String> {
        let request =
            |command| json!({ "tool_name": "Bash", "tool_input": { "command": command } });
        let requests: Vec<_> =
            commands.iter().map(|it| serde_json::from_value(request(it)).unwrap()).collect();
        describe_shown(&requests, shown)
    }

    #[test]
    fn the_request_on_show_is_named_and_a_doubtful_match_names_none() {
        let named = |text: &str| Some(format!("permission for Bash: {text}"));
        let queue = ["make all", "make", "make all"];
        assert_eq!(described(&queue, "Bash command 1 of 3\nmake\nProceed?"), named("make"));
        assert_eq!(
            described(&queue[1..], "Bash command 2 of 2\n│ make all\nProceed?"),
            named("make all (prompt 2 in a row)")
        );
        assert_eq!(described(&["rm a"], "Bash command\nrm a && rm b\nProceed?"), None);
        assert_eq!(described(&["rm ./a", "rm /a"], "Bash command\nrm /a\nProceed?"), None);
    }
}
