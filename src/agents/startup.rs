//! Until its start-up dialogs are answered, an agent records nothing: there is only the screen.

use std::time::{Duration, Instant};

use super::Screen;
use fleet_model::text::last_lines;
use fleet_model::{Dialog, DialogKind};

const LOOK_EVERY: Duration = Duration::from_millis(150);
/// Once a dialog has been reported, it may stay all night.
const LOOK_AT_DIALOG_EVERY: Duration = Duration::from_millis(700);

/// A menu is reported once it is fully drawn; anything else, once it seems stuck.
const MENU_SETTLES: Duration = Duration::from_millis(250);
const SEEMS_STUCK: Duration = Duration::from_secs(45);

pub struct Startup {
    shown: String,
    since: Instant,
    dialog: Option<Dialog>,
}

impl Startup {
    pub fn new() -> Self {
        Self { shown: String::new(), since: Instant::now(), dialog: None }
    }

    pub fn look_every(&self) -> Duration {
        if self.dialog.is_some() { LOOK_AT_DIALOG_EVERY } else { LOOK_EVERY }
    }

    /// How long the screen has shown this.
    pub fn steady_for(&mut self, screen: &Screen) -> Duration {
        // Codex animates a picture above its sign-in dialog.
        let shown =
            if screen.is_menu() { last_lines(&screen.dialog_text(), 8) } else { screen.text() };
        if shown != self.shown {
            (self.shown, self.since) = (shown, Instant::now());
        }
        self.since.elapsed()
    }

    pub fn dialog(&mut self, screen: &Screen) -> Option<Dialog> {
        let steady = self.steady_for(screen);
        let text = match screen.is_menu() {
            // Moving the highlight does not make it another dialog.
            true if steady >= MENU_SETTLES => {
                Some(screen.dialog_text().replace(['❯', '›', '>'], ""))
            }
            true => return self.dialog.clone(),
            false if steady >= SEEMS_STUCK => Some(format!(
                "it has not started; its screen ends: {}",
                last_lines(&self.shown, 10)
            )),
            false => None,
        };
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        self.dialog = text.map(|text| Dialog { kind: DialogKind::Startup, text: words(&text) });
        self.dialog.clone()
    }
}
