//! Follows a Claude Code worker. No one source tells all: the transcript has prompts and replies, hooks have the
//! transcript's path and background work, and the status file has dialogs and early interrupts.

use super::{FACTS, quota};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::hooks::{Hook, Stop, ToolRequest};
use super::status::{Phase, StatusFile};
use super::transcript::Turns;
use super::trust::Trust;
use crate::agents::startup::Startup;
use crate::agents::{
    Activity, BUSY_PACE, DIALOG_PACE, IDLE_PACE, Observation, Observer, Prompt, Screen, ScreenCache,
};
use crate::home::WorkerDir;
use crate::system::tail::Tail;
use fleet_model::limits::RECORD_LINE;
use fleet_model::{Conversation, Dialog, DialogKind, Meter, Spec, TurnEnding, Usage};
use fleet_process::Environment;

/// How long an idle agent's transcript is given to catch up. It usually needs about 0.1 s.
pub(super) const TRANSCRIPT_LAG: Duration = Duration::from_millis(1500);
/// How long a dialog's hook is given, before its text is read from the screen.
const HOOK_LAG: Duration = Duration::from_millis(700);
const ALERT_FOR: Duration = Duration::from_secs(3);
const STOPS_KEPT: usize = 4;

pub struct ClaudeObserver {
    hooks: Tail,
    status_line: Tail,
    usage: Usage,
    status: StatusFile,
    session: Option<String>,
    transcript: Option<Tail>,
    turns: Turns,
    /// Recent Stop hooks, newest first, and whether each was a failure.
    stops: VecDeque<(Stop, bool)>,
    asked: Option<ToolRequest>,
    dialog: Option<Dialog>,
    has_background: bool,
    last_news: Instant,
    last_written: Instant,
    startup: Startup,
    trust: Trust,
}

impl ClaudeObserver {
    pub fn new(
        spec: &Spec,
        dir: &WorkerDir,
        env: &Environment,
        resume: Option<&Conversation>,
    ) -> Self {
        Self {
            hooks: Tail::from_start(dir.hooks(), RECORD_LINE),
            status_line: Tail::from_start(dir.usage(), RECORD_LINE),
            usage: Usage::default(),
            status: StatusFile::new(&FACTS.home.locate(env)),
            session: None,
            transcript: resume.map(|it| Tail::from_end(it.record.clone(), RECORD_LINE)),
            turns: Turns::default(),
            stops: VecDeque::new(),
            asked: None,
            dialog: None,
            has_background: false,
            last_news: Instant::now(),
            last_written: Instant::now(),
            startup: Startup::new(),
            trust: Trust::new(spec),
        }
    }

    /// Returns the conversation if it has become another, and whether that has earlier turns.
    fn read_hooks(&mut self) -> Option<(Conversation, bool)> {
        let mut conversation = None;
        for hook in self.hooks.collect() {
            self.last_news = Instant::now();
            match hook {
                Hook::SessionStart { session_id, transcript_path, source } => {
                    let resumed = !matches!(source.as_str(), "startup" | "clear");
                    conversation =
                        Some((Conversation { id: session_id, record: transcript_path }, resumed));
                }
                Hook::UserPromptSubmit => self.asked = None,
                Hook::PermissionRequest(request) => self.asked = Some(request),
                Hook::Stop(stop) => self.stops.push_front((stop, false)),
                Hook::StopFailure(stop) => self.stops.push_front((stop, true)),
            }
        }
        self.stops.truncate(STOPS_KEPT);
        conversation.filter(|(it, _)| self.session.as_ref() != Some(&it.id))
    }

    fn stop_for(&self, prompt_id: Option<&str>) -> Option<&(Stop, bool)> {
        self.stops
            .iter()
            .find(|(stop, _)| prompt_id.is_some() && stop.prompt_id.as_deref() == prompt_id)
    }

    /// Each observation comes with the id of the prompt whose turn was open before it.
    fn read_transcript(&mut self) -> Vec<(Option<String>, Observation)> {
        let mut seen = Vec::new();
        if let Some(transcript) = &mut self.transcript {
            transcript.read(|record| {
                self.last_written = Instant::now();
                let prompt_id = self.turns.prompt_id().map(String::from);
                seen.extend(self.turns.read(record).into_iter().map(|it| (prompt_id.clone(), it)));
            });
        }
        seen
    }

    /// Only the Stop hook knows what a turn left running.
    fn with_background(
        &mut self,
        prompt_id: Option<&str>,
        mut observation: Observation,
    ) -> Observation {
        self.has_background = false;
        if let Observation::Ended { ending: TurnEnding::Replied(_), background } = &mut observation
        {
            let stop = self.stop_for(prompt_id).or(self.stops.front());
            *background = stop.and_then(|(stop, _)| stop.background());
            self.has_background = background.is_some();
        }
        self.last_news = Instant::now();
        observation
    }

    /// `/clear` and `/resume` move to another transcript.
    fn switch_to(
        &mut self,
        conversation: Conversation,
        resumed: bool,
        seen: &mut Vec<Observation>,
    ) {
        if self.transcript.as_ref().is_none_or(|tail| tail.path() != conversation.record) {
            let path = conversation.record.clone();
            let follow = if resumed { Tail::from_end } else { Tail::from_start };
            self.transcript = Some(follow(path, RECORD_LINE));
        }
        if self.turns.is_open() {
            seen.push(self.end_by_hook());
        }
        self.session = Some(conversation.id.clone());
        seen.push(Observation::Conversation(conversation));
    }

    /// With no Stop hook either, it was Esc before the first byte, which leaves no record.
    fn end_by_hook(&mut self) -> Observation {
        let stop = self.stop_for(self.turns.prompt_id());
        let background = stop.and_then(|(stop, _)| stop.background());
        let ending = stop.map(|(stop, failed)| {
            let text = stop.last_assistant_message.clone().unwrap_or_default();
            if *failed { TurnEnding::Error(text) } else { TurnEnding::Replied(text) }
        });
        self.turns.close(ending.is_some());
        self.has_background = background.is_some();
        Observation::Ended { ending: ending.unwrap_or(TurnEnding::Interrupted), background }
    }

    fn quiet_for(&self) -> Duration {
        self.status.unchanged_for().min(self.last_news.elapsed())
    }

    fn start_up(&mut self, screen_cache: &mut ScreenCache, seen: &mut Vec<Observation>) {
        let Some(screen) = screen_cache.every(self.startup.look_every()) else { return };
        match self.trust.next_key(screen) {
            Some(key) if self.trust.is_time_for(key, self.startup.steady_for(screen)) => {
                seen.push(Observation::Press(key));
            }
            Some(_) => {}
            None => self.dialog = self.startup.dialog(screen),
        }
    }

    fn follow_dialog(&mut self, screen_cache: &mut ScreenCache) {
        let Some(status) = self.status.current.as_ref().filter(|it| it.status == Phase::Waiting)
        else {
            // The hook can come just before the status that it belongs to.
            if self.last_news.elapsed() > HOOK_LAG {
                self.asked = None;
            }
            self.dialog = None;
            return;
        };
        let kind = match status.waiting_for.as_deref() {
            Some("input needed") => DialogKind::Question,
            Some("dialog open") => DialogKind::Menu,
            _ => DialogKind::Permission,
        };
        // Keys are safe at a question, so one must not be reported for a moment after it has gone.
        self.dialog.take_if(|dialog| dialog.kind != kind);
        let asked = self.asked.take_if(|asked| {
            kind != DialogKind::Menu && asked.is_question() == (kind == DialogKind::Question)
        });
        if let Some(asked) = asked {
            self.dialog = Some(Dialog { kind, text: asked.describe() });
        } else if self.dialog.is_none() && self.status.unchanged_for() > HOOK_LAG {
            let text = screen_cache.now().map(Screen::dialog_text).unwrap_or_default();
            self.dialog = Some(Dialog { kind, text });
        }
    }
}

impl Observer for ClaudeObserver {
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation> {
        // Read in the reverse of the order written, so each source covers the one before it.
        if let Some(session) = &self.session {
            self.status.refresh(session);
        }
        let records = self.read_transcript();
        let conversation = self.read_hooks();
        self.status_line.read(|windows| self.usage = quota::usage(&windows));

        let mut seen: Vec<_> = records
            .into_iter()
            .map(|(prompt_id, it)| self.with_background(prompt_id.as_deref(), it))
            .collect();
        if let Some((conversation, resumed)) = conversation {
            self.switch_to(conversation, resumed, &mut seen);
        }
        if self.status.is_between_turns() && self.quiet_for() > TRANSCRIPT_LAG {
            if self.turns.is_open() {
                seen.push(self.end_by_hook());
            } else if self.has_background && self.status.phase() == Some(Phase::Idle) {
                self.has_background = false;
                seen.push(Observation::BackgroundEnded);
            }
        }
        match self.session {
            None => self.start_up(screen_cache, &mut seen),
            Some(_) => self.follow_dialog(screen_cache),
        }
        seen.push(Observation::Dialog(self.dialog.clone()));
        seen
    }

    fn activity(&self) -> Activity {
        match self.status.phase() {
            None => Activity::Starting,
            Some(_) if self.status.is_between_turns() && !self.turns.is_open() => Activity::Idle,
            Some(_) => Activity::Busy,
        }
    }

    fn prompt(&self, screen: &Screen) -> Prompt {
        match screen.prompt_box('❯') {
            Some((_, footer))
                if footer.contains("search prompts") || footer.contains("Filter history") =>
            {
                screen.no_prompt()
            }
            Some((prompt, _)) => prompt,
            None => screen.no_prompt(),
        }
    }

    fn meter(&self) -> Meter {
        Meter { tokens: self.turns.tokens(), usage: self.usage.clone() }
    }

    fn last_written(&self) -> Option<Instant> {
        Some(self.last_written.max(self.last_news))
    }

    fn pace(&self) -> Option<Duration> {
        let at_rest = self.activity() == Activity::Idle || self.dialog.is_some();
        Some(match at_rest && self.quiet_for() > ALERT_FOR {
            true if self.dialog.is_some() => DIALOG_PACE,
            // A hook announces any turn, so this has only menus to find.
            true => IDLE_PACE * 2,
            false => BUSY_PACE,
        })
    }
}
