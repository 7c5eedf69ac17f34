//! Follows a Codex worker. The rollout has prompts and replies. Only the title shows that a dialog is open, and
//! which thread the pane is on after `/new`, `/resume` or `/side`.

use super::{FACTS, sessions};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::rollout::{Record, Turns};
use super::sessions::thread_in_title;
use crate::agents::startup::Startup;
use crate::agents::{
    Activity, BUSY_PACE, DIALOG_PACE, IDLE_PACE, Observation, Observer, Prompt, Screen, ScreenCache,
};
use crate::system::tail::Tail;
use fleet_model::limits::RECORD_LINE;
use fleet_model::{Conversation, Dialog, DialogKind, Meter};
use fleet_process::Environment;

/// A prompt is likeliest just after a call is recorded, but a script can ask at any time.
const LOOK_AFTER_CALL: Duration = Duration::from_millis(120);
const LOOK_OTHERWISE: Duration = Duration::from_millis(900);
const ALERT_FOR: Duration = Duration::from_secs(2);

struct Thread {
    id: String,
    rollout: Tail,
    /// Records from before this are from an earlier visit to the thread.
    since: Timestamp,
}

pub struct CodexObserver {
    home: PathBuf,
    thread: Option<Thread>,
    turns: Turns,
    /// The start of the id in the title, if it is not that of `thread`.
    other_thread: Option<String>,
    /// When the rollout was last read with the pane known to be on its thread.
    on_thread_at: Timestamp,
    title_is_ready: bool,
    /// `None` once it has started.
    startup: Option<Startup>,
    dialog: Option<Dialog>,
    last_news: Instant,
}

impl CodexObserver {
    pub fn new(env: &Environment, resume: Option<&Conversation>) -> Self {
        let now = Timestamp::now();
        let thread = |it: &Conversation| Thread {
            id: it.id.clone(),
            rollout: Tail::from_end(it.record.clone(), RECORD_LINE),
            since: now,
        };
        Self {
            home: FACTS.home.locate(env),
            thread: resume.map(thread),
            turns: Turns::default(),
            other_thread: None,
            on_thread_at: now,
            title_is_ready: false,
            startup: Some(Startup::new()),
            dialog: None,
            last_news: Instant::now(),
        }
    }

    fn read_rollout(&mut self, seen: &mut Vec<Observation>) {
        let Some(Thread { rollout, since, .. }) = &mut self.thread else { return };
        rollout.read(|record: Record| {
            if record
                .timestamp
                .is_none_or(|written| written.as_millisecond() >= since.as_millisecond())
            {
                self.last_news = Instant::now();
                seen.extend(self.turns.read(record));
            }
        });
    }

    /// A turn that is running is followed to its end, wherever the pane goes meanwhile.
    fn follow_other_thread(&mut self, seen: &mut Vec<Observation>) {
        let other = self.other_thread.as_ref().filter(|_| !self.turns.busy);
        let Some(conversation) = other.and_then(|id| sessions::find(&self.home, id)) else {
            return;
        };
        let rollout = Tail::from_start(conversation.record.clone(), RECORD_LINE);
        self.thread =
            Some(Thread { id: conversation.id.clone(), rollout, since: self.on_thread_at });
        (self.turns, self.other_thread) = (Turns::after(&self.turns), None);
        seen.extend([Observation::Conversation(conversation), Observation::BackgroundEnded]);
        self.read_rollout(seen);
    }

    fn look_every(&self) -> Duration {
        let is_recent = self.last_news.elapsed() < ALERT_FOR;
        match &self.startup {
            Some(startup) => startup.look_every(),
            // The title is about to catch up with the end of the turn.
            None if is_recent && !self.turns.busy && !self.title_is_ready => BUSY_PACE,
            None if is_recent && self.turns.has_unanswered_call() => LOOK_AFTER_CALL,
            None => LOOK_OTHERWISE,
        }
    }

    fn read_screen(&mut self, screen: &Screen, looked_at: Timestamp) {
        // The prompt is drawn before the start-up dialogs, but the title only after them.
        let Some(shown) = thread_in_title(screen) else {
            if let Some(startup) = &mut self.startup {
                self.dialog = startup.dialog(screen);
            }
            self.title_is_ready = false;
            return;
        };
        if self.startup.take().is_some() {
            self.last_news = Instant::now();
        }
        self.title_is_ready = screen.title.starts_with("Ready");
        if self.thread.as_ref().is_some_and(|thread| thread.id.starts_with(shown)) {
            (self.other_thread, self.on_thread_at) = (None, looked_at);
        } else {
            self.other_thread = Some(shown.into());
        }
        let dialog = self.dialog_on(screen);
        // Neither the highlight nor the pane's width makes it another dialog.
        let gist = |it: &Dialog| (it.kind, it.text.replace(|c: char| !c.is_alphanumeric(), ""));
        if dialog.as_ref().map(gist) != self.dialog.as_ref().map(gist) {
            self.dialog = dialog;
        }
    }

    fn dialog_on(&self, screen: &Screen) -> Option<Dialog> {
        // The title can be ahead of the screen.
        if screen.prompt_box('›').is_some_and(|(_, footer)| is_plain_footer(&footer)) {
            return None;
        }
        let text = screen.dialog_text();
        let kind = if !screen.title.contains("Action Required") {
            (self.title_is_ready && !self.turns.busy && screen.is_menu())
                .then_some(DialogKind::Menu)?
        } else if self.turns.only_asks_questions()
            && self.other_thread.is_none()
            && text.contains("unanswered)")
        {
            DialogKind::Question
        } else {
            DialogKind::Permission
        };
        Some(Dialog { kind, text })
    }
}

/// Under history search, the editor or the transcript browser, only the footer changes.
/// A narrow pane drops the hints one by one, and last of all leaves just the warnings.
fn is_plain_footer(footer: &str) -> bool {
    let hints = footer.lines().last().unwrap_or_default();
    hints.contains("for shortcuts") || hints.contains("for agents") || hints.starts_with('⚠')
}

impl Observer for CodexObserver {
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation> {
        let mut seen = Vec::new();
        self.read_rollout(&mut seen);
        // An idle Codex writes nothing to its terminal, so a night of idling costs no looks.
        if self.activity() != Activity::Idle
            || self.dialog.is_some()
            || screen_cache.may_have_changed()
        {
            let now = Timestamp::now();
            if let Some(screen) = screen_cache.every(self.look_every()) {
                self.read_screen(screen, now);
            }
            self.follow_other_thread(&mut seen);
        }
        // The end of a turn closes its dialog, whatever the last look showed.
        if seen.iter().any(|it| matches!(it, Observation::Ended { .. })) {
            self.dialog = None;
        }
        seen.push(Observation::Dialog(self.dialog.clone()));
        seen
    }

    fn activity(&self) -> Activity {
        match self.startup {
            Some(_) => Activity::Starting,
            None if self.title_is_ready && !self.turns.busy => Activity::Idle,
            None => Activity::Busy,
        }
    }

    fn prompt(&self, screen: &Screen) -> Prompt {
        match screen.prompt_box('›') {
            Some((_, footer)) if self.other_thread.is_some() && footer.contains("· Agent") => {
                Prompt::Unavailable("the pane is on a side conversation".into())
            }
            Some((Prompt::Empty, footer)) if !is_plain_footer(&footer) => screen.no_prompt(),
            Some((_, footer)) if footer.contains("reverse-i-search") => screen.no_prompt(),
            Some((prompt, _)) => prompt,
            None => screen.no_prompt(),
        }
    }

    fn meter(&self) -> Meter {
        self.turns.meter.clone()
    }

    fn last_written(&self) -> Option<Instant> {
        Some(self.last_news)
    }

    fn pace(&self) -> Option<Duration> {
        Some(match self.last_news.elapsed() > ALERT_FOR {
            true if self.dialog.is_some() => DIALOG_PACE,
            true if self.activity() == Activity::Idle => IDLE_PACE,
            _ => BUSY_PACE,
        })
    }
}
