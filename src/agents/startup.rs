//! Detects the dialogs that an agent shows as it starts, such as a sign-in or a choice of theme.
//!
//! An agent writes no transcript until these dialogs are answered, so the screen is the only
//! source.

use std::time::{Duration, Instant};

use fleet_model::text::last_lines;
use fleet_model::{Dialog, DialogKind};

use super::Screen;

const CAPTURE_INTERVAL: Duration = Duration::from_millis(150);
/// Captures slow down once a dialog has been reported, because it may stay open all night.
const CAPTURE_INTERVAL_AT_DIALOG: Duration = Duration::from_millis(700);

/// A menu that has not changed for this long is fully drawn, and can be reported.
const MENU_DRAWN_AFTER: Duration = Duration::from_millis(250);
/// Any other screen that has not changed for this long is reported as if it were a dialog.
const STUCK_AFTER: Duration = Duration::from_secs(45);

/// Tracks the screen of an agent that has not finished starting.
pub struct Startup {
    /// The text of the last screen, by which a change is noticed.
    shown: String,
    shown_since: Instant,
    /// The dialog that was last reported.
    dialog: Option<Dialog>,
}

impl Startup {
    pub fn new() -> Self {
        Self { shown: String::new(), shown_since: Instant::now(), dialog: None }
    }

    /// How often the screen should be captured.
    pub fn capture_interval(&self) -> Duration {
        if self.dialog.is_some() { CAPTURE_INTERVAL_AT_DIALOG } else { CAPTURE_INTERVAL }
    }

    /// Takes note of `screen`, and returns how long the pane has shown the same text.
    pub fn steady_for(&mut self, screen: &Screen) -> Duration {
        // Only the end of a menu is compared, because Codex animates a picture above its sign-in
        // dialog.
        let shown =
            if screen.is_menu() { last_lines(&screen.dialog_text(), 8) } else { screen.text() };
        if shown != self.shown {
            (self.shown, self.shown_since) = (shown, Instant::now());
        }
        self.shown_since.elapsed()
    }

    /// Takes note of `screen`, and returns the dialog that is keeping the agent from starting.
    /// `None` while the agent still seems to be starting normally.
    pub fn dialog(&mut self, screen: &Screen) -> Option<Dialog> {
        let steady = self.steady_for(screen);
        let text = if screen.is_menu() {
            if steady < MENU_DRAWN_AFTER {
                return self.dialog.clone();
            }
            // The pointer is removed, so that moving the highlight does not make a new dialog.
            Some(screen.dialog_text().replace(['❯', '›', '>'], ""))
        } else if steady >= STUCK_AFTER {
            let problem = match screen.prompt_box() {
                Some(_) => {
                    "it shows its prompt, but fleet cannot see its record; `fleet doctor --probe` \
                     tells whether fleet can follow this release"
                }
                None => "it has not started",
            };
            Some(format!("{problem}; its screen ends: {}", last_lines(&screen.words(), 10)))
        } else {
            None
        };
        let single_spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        self.dialog =
            text.map(|text| Dialog { kind: DialogKind::Startup, text: single_spaced(&text) });
        self.dialog.clone()
    }
}
