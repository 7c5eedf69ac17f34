//! Codex. The rollout has prompts and replies; only the title shows that a dialog is open.

mod launch;
mod rollout;
mod sessions;

use std::time::{Duration, Instant};

use super::environment::AgentHome;
use super::startup::Startup;
use super::{BUSY_PACE, IDLE_PACE, Look, Observation, Observer, Prompt, Screen};
use crate::model::limits::RECORD_LINE;
use crate::model::{Conversation, Dialog, DialogKind, Spec};
use crate::system::Environment;
use crate::system::tail::Tail;
pub use launch::{argv, own_setting, sandbox_remedy};
use rollout::Turns;
use sessions::Sessions;

pub const PROGRAM: &str = "codex";
pub(super) const HOME: AgentHome = AgentHome { variable: "CODEX_HOME", default: ".codex" };

/// A prompt is likeliest just after a call is recorded, but a script can ask at any time.
const LOOK_AFTER_CALL: Duration = Duration::from_millis(120);
const LOOK_IN_TURN: Duration = Duration::from_secs(1);
const ALERT_FOR: Duration = Duration::from_secs(2);

pub fn replay(mut record: Tail, mut visit: impl FnMut(Observation)) {
    let mut turns = Turns::default();
    record.read(|line| turns.read(line).into_iter().for_each(&mut visit));
}

pub struct Codex {
    sessions: Sessions,
    /// Found in the worktree, but not yet seen to be the thread in this pane.
    candidates: Vec<Conversation>,
    rollout: Option<Tail>,
    turns: Turns,
    /// `None` once it has started.
    startup: Option<Startup>,
    dialog: Option<Dialog>,
    last_news: Instant,
}

impl Codex {
    pub fn new(spec: &Spec, env: &Environment, resume: Option<&Conversation>) -> Self {
        Self {
            sessions: Sessions::new(&HOME.locate(env), &spec.worktree),
            candidates: Vec::new(),
            rollout: resume.map(|it| Tail::from_end(it.record.clone(), RECORD_LINE)),
            turns: Turns::default(),
            startup: Some(Startup::new()),
            dialog: None,
            last_news: Instant::now(),
        }
    }

    fn read_rollout(&mut self, seen: &mut Vec<Observation>) {
        if let Some(rollout) = &mut self.rollout {
            rollout.read(|record| {
                self.last_news = Instant::now();
                seen.extend(self.turns.read(record));
            });
        }
    }

    /// A person may run their own Codex in the worktree, so the title has the last word.
    fn follow_thread(&mut self, look: &mut Look, seen: &mut Vec<Observation>) {
        let found = self.sessions.discover();
        let interval = if found.is_empty() { self.look_every() } else { Duration::ZERO };
        if !found.is_empty() {
            self.last_news = Instant::now();
        }
        self.candidates.extend(found);
        if self.candidates.is_empty() {
            return;
        }
        let Some(shown) = look.every(interval).and_then(thread_in_title) else { return };
        let Some(index) = self.candidates.iter().position(|it| it.id.starts_with(shown)) else {
            return;
        };
        let conversation = self.candidates.remove(index);
        self.rollout = Some(Tail::from_start(conversation.record.clone(), RECORD_LINE));
        self.turns = Turns::default();
        seen.extend([Observation::Conversation(conversation), Observation::BackgroundEnded]);
        self.read_rollout(seen);
    }

    fn look_every(&self) -> Duration {
        let expects_news = self.turns.has_unanswered_call() || !self.candidates.is_empty();
        if expects_news && self.last_news.elapsed() < ALERT_FOR {
            LOOK_AFTER_CALL
        } else {
            LOOK_IN_TURN
        }
    }

    fn follow_dialog(&mut self, screen: &Screen) {
        // The title can be ahead of the screen.
        if !screen.title.contains("Action Required") {
            self.dialog = None;
        } else if screen.prompt_box('›').is_none_or(|(_, footer)| !is_plain_footer(&footer)) {
            let text = screen.dialog_text();
            let asks = self.turns.only_asks_questions() && text.contains("unanswered)");
            let kind = if asks { DialogKind::Question } else { DialogKind::Permission };
            // Neither the highlight nor the pane's width makes it another dialog.
            let gist = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
            if self.dialog.as_ref().is_none_or(|dialog| gist(&dialog.text) != gist(&text)) {
                self.dialog = Some(Dialog { kind, text });
            }
        }
    }
}

/// Under history search, the editor or the transcript browser, only the footer changes.
/// A narrow pane drops the hints one by one, and last of all leaves just the warnings.
fn is_plain_footer(footer: &str) -> bool {
    let hints = footer.lines().last().unwrap_or_default();
    hints.contains("for shortcuts") || hints.contains("for agents") || hints.starts_with('⚠')
}

impl Observer for Codex {
    fn observe(&mut self, look: &mut Look) -> Vec<Observation> {
        let mut seen = Vec::new();
        self.read_rollout(&mut seen);
        self.follow_thread(look, &mut seen);
        let interval = self.look_every();
        if let Some(startup) = &mut self.startup {
            // The prompt is drawn before the dialogs, but the title only after them.
            match look.every(startup.look_every()) {
                Some(screen) if thread_in_title(screen).is_some() => {
                    (self.startup, self.dialog) = (None, None)
                }
                Some(screen) => self.dialog = startup.dialog(screen),
                None => {}
            }
        } else if !self.turns.busy {
            self.dialog = None;
        } else if let Some(screen) = look.every(interval) {
            self.follow_dialog(screen);
        }
        seen.push(Observation::Dialog(self.dialog.clone()));
        seen
    }

    fn is_idle(&self) -> bool {
        self.startup.is_none() && !self.turns.busy
    }

    fn prompt(&self, screen: &Screen) -> Prompt {
        match screen.prompt_box('›') {
            _ if !screen.title.starts_with("Ready") => {
                Prompt::Unavailable(format!("Codex is not ready: its title is {:?}", screen.title))
            }
            Some((Prompt::Empty, footer)) if !is_plain_footer(&footer) => screen.no_prompt(),
            Some((_, footer)) if footer.contains("reverse-i-search") => screen.no_prompt(),
            Some((prompt, _)) => prompt,
            None => screen.no_prompt(),
        }
    }

    fn last_written(&self) -> Option<Instant> {
        Some(self.last_news)
    }

    fn pace(&self) -> Option<Duration> {
        Some(match self.last_news.elapsed() > ALERT_FOR {
            true if self.dialog.is_some() => IDLE_PACE / 4,
            true if self.is_idle() => IDLE_PACE,
            _ => BUSY_PACE,
        })
    }
}

/// The start of the thread's id: the title is `Ready | 01a2aeee-bb28-7c93-a06e-f744f...`.
fn thread_in_title(screen: &Screen) -> Option<&str> {
    let id = screen.title.rsplit_once(" | ")?.1.trim_end_matches(['.', '…']);
    (id.len() >= 18 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')).then_some(id)
}
