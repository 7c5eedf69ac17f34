//! Follows a Codex worker, by combining its rollout with the pane's title and screen.
//!
//! The rollout has prompts and replies, and decides when a turn starts and ends. Only the title
//! shows that Codex is waiting at a dialog, and which thread the pane is on. A person can change
//! the thread with `/new`, `/resume` or `/side`. `launch` chooses what the title contains.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleet_model::limits::RECORD_LINE;
use fleet_model::{Conversation, Dialog, DialogKind, Meter};
use fleet_process::Environment;
use jiff::Timestamp;

use super::rollout::{Record, Turns};
use super::sessions::thread_in_title;
use super::{FACTS, keymap, sessions};
use crate::agents::screen::gist;
use crate::agents::startup::Startup;
use crate::agents::{
    Activity, BUSY_PACE, DIALOG_PACE, IDLE_PACE, Observation, Observer, Prompt, Screen,
    ScreenCache, SubmitKey,
};
use crate::system::tail::Tail;

/// How often the screen is captured just after a tool call, when a permission prompt is likeliest.
const CAPTURE_INTERVAL_AFTER_CALL: Duration = Duration::from_millis(120);
/// How often the screen is captured otherwise. A running script can ask for permission at any time.
const CAPTURE_INTERVAL: Duration = Duration::from_millis(900);
/// How long polling stays fast after the last change.
const POLL_FAST_FOR: Duration = Duration::from_secs(2);

/// How often to look for the new rollout that a rewind starts, while the screen is changing.
const REWIND_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// How long the end of a turn with a plan is held back, for the plan's menu to open. Without that,
/// the task would be `stopped` for a moment before it is `waiting`.
const PLAN_MENU_LAG: Duration = Duration::from_secs(3);

/// The views that show the prompt unchanged, but do not pass a paste on to it. Only their footer
/// tells them apart.
const OTHER_VIEWS: [&str; 3] = ["reverse-i-search", "external editor", "Browsing transcript"];

/// The thread whose rollout is being followed.
struct Thread {
    id: String,
    rollout: Tail,
    /// Records that are older than this belong to an earlier visit to the thread, and are skipped.
    since: Timestamp,
}

/// The [`Observer`] of one launch of Codex.
pub struct CodexObserver {
    home: PathBuf,
    /// `None` until the first thread's rollout has been found.
    thread: Option<Thread>,
    turns: Turns,
    /// The start of the thread id in the title, if the pane is on a thread other than `thread`.
    other_thread: Option<String>,
    /// When the title last showed the pane to be on `thread`. If the pane moves to another thread,
    /// that thread's records count from this time.
    on_thread_at: Timestamp,
    /// Whether the title starts with "Ready", which is how Codex says that it is idle.
    title_is_ready: bool,
    /// `None` once Codex is past its start-up dialogs.
    startup: Option<Startup>,
    dialog: Option<Dialog>,
    /// When the rollout last had a new record, or Codex finished starting.
    last_event_at: Instant,
    rewind_checked_at: Instant,
    /// The end of a turn with a plan, until the plan's menu has opened.
    held_back: Vec<Observation>,
}

impl Observer for CodexObserver {
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation> {
        let mut observations = std::mem::take(&mut self.held_back);
        self.read_rollout(&mut observations);
        // An idle Codex writes nothing to its terminal, so a night of idling needs no captures.
        if self.activity() != Activity::Idle
            || self.dialog.is_some()
            || screen_cache.may_have_changed()
        {
            let now = Timestamp::now();
            if let Some(screen) = screen_cache.capture_if_due(self.capture_interval()) {
                self.read_screen(screen, now);
            }
            self.follow_other_thread(&mut observations);
            self.follow_rewind(&mut observations);
        }
        if let Some(end) =
            observations.iter().position(|it| matches!(it, Observation::Ended { .. }))
        {
            // The end of a turn closes its dialog, whatever the last capture showed.
            self.dialog.take_if(|dialog| dialog.kind != DialogKind::Menu);
            let awaits_menu = self.turns.has_plan && self.dialog.is_none();
            if awaits_menu && self.last_event_at.elapsed() < PLAN_MENU_LAG {
                self.held_back = observations.split_off(end);
            }
        }
        observations.push(Observation::Dialog(self.dialog.clone()));
        observations
    }

    fn activity(&self) -> Activity {
        match self.startup {
            Some(_) => Activity::Starting,
            None if self.title_is_ready && !self.turns.is_busy && self.held_back.is_empty() => {
                Activity::Idle
            }
            None => Activity::Busy,
        }
    }

    fn prompt(&self, screen: &Screen) -> Prompt {
        let Some((prompt, footer)) = screen.prompt_box() else { return screen.no_prompt() };
        if self.other_thread.is_some() && footer.contains("· Agent") {
            return Prompt::Unavailable("the pane is on a side conversation".into());
        }
        let hints = footer.lines().last().unwrap_or_default();
        if OTHER_VIEWS.iter().any(|view| hints.contains(view)) {
            return screen.no_prompt();
        }
        prompt
    }

    fn submit_key(&self) -> SubmitKey {
        keymap::submit_key(&self.home)
    }

    fn meter(&self) -> Meter {
        self.turns.meter.clone()
    }

    fn last_written(&self) -> Option<Instant> {
        Some(self.last_event_at)
    }

    fn pace(&self) -> Option<Duration> {
        let is_quiet = self.last_event_at.elapsed() > POLL_FAST_FOR;
        if is_quiet && self.dialog.is_some() {
            Some(DIALOG_PACE)
        } else if is_quiet && self.activity() == Activity::Idle {
            Some(IDLE_PACE)
        } else {
            Some(BUSY_PACE)
        }
    }
}

impl CodexObserver {
    /// Starts to follow a worker that is about to be launched with `env`.
    pub fn new(env: &Environment, resume: Option<&Conversation>) -> Self {
        let now = Timestamp::now();
        let thread = |conversation: &Conversation| Thread {
            id: conversation.id.clone(),
            rollout: Tail::from_end(conversation.record.clone(), RECORD_LINE),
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
            last_event_at: Instant::now(),
            rewind_checked_at: Instant::now(),
            held_back: Vec::new(),
        }
    }

    fn read_rollout(&mut self, observations: &mut Vec<Observation>) {
        let Some(Thread { rollout, since, .. }) = &mut self.thread else { return };
        rollout.read(|record: Record| {
            let is_new = |written: Timestamp| written.as_millisecond() >= since.as_millisecond();
            if record.timestamp.is_none_or(is_new) {
                self.last_event_at = Instant::now();
                observations.extend(self.turns.read(record));
            }
        });
    }

    /// Switches to the thread that the title names, once that thread has a rollout.
    fn follow_other_thread(&mut self, observations: &mut Vec<Observation>) {
        // A running turn is followed to its end, whichever thread the pane shows meanwhile.
        if self.turns.is_busy {
            return;
        }
        let Some(id_start) = &self.other_thread else { return };
        let Some(conversation) = sessions::find(&self.home, id_start) else { return };
        let rollout = Tail::from_start(conversation.record.clone(), RECORD_LINE);
        self.thread =
            Some(Thread { id: conversation.id.clone(), rollout, since: self.on_thread_at });
        self.turns = Turns::for_next_thread(&self.turns);
        self.other_thread = None;
        // The old thread is no longer read, so the end of its background work would never be seen.
        observations
            .extend([Observation::Conversation(conversation), Observation::BackgroundEnded]);
        self.read_rollout(observations);
    }

    /// Moves on to the thread's latest rollout, if a person has rewound the thread.
    fn follow_rewind(&mut self, observations: &mut Vec<Observation>) {
        if self.turns.is_busy || self.rewind_checked_at.elapsed() < REWIND_CHECK_INTERVAL {
            return;
        }
        self.rewind_checked_at = Instant::now();
        let Some(thread) = &mut self.thread else { return };
        let latest = sessions::find(&self.home, &thread.id);
        let Some(latest) = latest.filter(|it| it.record != thread.rollout.path()) else { return };
        thread.rollout = Tail::from_start(latest.record.clone(), RECORD_LINE);
        observations.push(Observation::Conversation(latest));
        self.read_rollout(observations);
    }

    fn capture_interval(&self) -> Duration {
        if let Some(startup) = &self.startup {
            return startup.capture_interval();
        }
        let is_recent = self.last_event_at.elapsed() < POLL_FAST_FOR;
        if !self.held_back.is_empty() || (is_recent && !self.turns.is_busy && !self.title_is_ready)
        {
            // The turn has just ended, and the title or a menu is about to say so.
            BUSY_PACE
        } else if is_recent && self.turns.has_unanswered_call() {
            CAPTURE_INTERVAL_AFTER_CALL
        } else {
            CAPTURE_INTERVAL
        }
    }

    /// Updates what is known from the title and the screen: whether Codex has started, whether it
    /// is ready, which thread it is on, and which dialog is open.
    fn read_screen(&mut self, screen: &Screen, captured_at: Timestamp) {
        // A thread id in the title is the sign that Codex has started. The prompt is no such sign,
        // because Codex draws it before the start-up dialogs.
        let Some(shown_id) = thread_in_title(screen) else {
            if let Some(startup) = &mut self.startup {
                self.dialog = startup.dialog(screen);
            }
            self.title_is_ready = false;
            return;
        };
        if self.startup.take().is_some() {
            self.last_event_at = Instant::now();
        }
        self.title_is_ready = screen.title.starts_with("Ready");
        if self.thread.as_ref().is_some_and(|thread| thread.id.starts_with(shown_id)) {
            self.other_thread = None;
            self.on_thread_at = captured_at;
        } else {
            self.other_thread = Some(shown_id.into());
        }
        let dialog = self.dialog_on(screen);
        let identity = |dialog: &Dialog| (dialog.kind, gist(&dialog.text));
        if dialog.as_ref().map(identity) != self.dialog.as_ref().map(identity) {
            self.dialog = dialog;
        }
    }

    /// The dialog that `screen` shows, if any. A dialog that needs action counts as a permission
    /// prompt unless it is certainly a question, because `fleet keys` may answer only a question.
    fn dialog_on(&self, screen: &Screen) -> Option<Dialog> {
        // The title can change before the screen does. An ordinary prompt means that there is no
        // dialog.
        if screen.prompt_box().is_some_and(|(_, footer)| is_plain_footer(&footer)) {
            return None;
        }
        let text = screen.dialog_text();
        if !screen.title.contains("Action Required") {
            let is_menu = self.title_is_ready && !self.turns.is_busy && screen.is_menu();
            return is_menu.then_some(Dialog { kind: DialogKind::Menu, text });
        }
        let is_question = self.turns.only_asks_questions()
            && self.other_thread.is_none()
            && text.contains("unanswered)");
        let kind = if is_question { DialogKind::Question } else { DialogKind::Permission };
        Some(Dialog { kind, text })
    }
}

/// Whether this is certainly the footer of the ordinary prompt, and not that of a question's text
/// field. A narrow pane drops the footer's hints one by one, until only its warnings are left.
fn is_plain_footer(footer: &str) -> bool {
    let hints = footer.lines().last().unwrap_or_default();
    hints.contains("for shortcuts") || hints.contains("for agents") || hints.starts_with('⚠')
}
