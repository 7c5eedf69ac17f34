//! Follows a Claude Code worker, by combining four files that Claude Code writes or feeds.
//!
//! The transcript has prompts and replies, and normally decides when a turn starts and ends. The
//! hooks give the transcript's path, the subject of a permission prompt, and the work that a turn
//! left running. The status file shows dialogs, and interrupts that come too early for the
//! transcript. The status line gives the account's usage.
//!
//! These files are written at slightly different moments, so when one is ahead, the observer gives
//! the others a short time to catch up. The screen is read only at start-up, and for the text of a
//! dialog that no hook has described.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fleet_model::limits::RECORD_LINE;
use fleet_model::{Conversation, Dialog, DialogKind, Meter, Spec, TurnEnding, Usage};
use fleet_process::Environment;

use super::hooks::{Hook, Stop, ToolRequest};
use super::status::{Phase, StatusFile};
use super::transcript::Turns;
use super::trust::Trust;
use super::{FACTS, quota};
use crate::agents::startup::Startup;
use crate::agents::{
    Activity, BUSY_PACE, DIALOG_PACE, IDLE_PACE, Observation, Observer, Prompt, Screen, ScreenCache,
};
use crate::home::WorkerDir;
use crate::system::tail::Tail;

/// How long to wait for the transcript to end a turn, once the status file says that the agent is
/// idle. The transcript usually needs about 0.1 s.
pub(super) const TRANSCRIPT_LAG: Duration = Duration::from_millis(1500);
/// How far apart a dialog's hook and its change of status may arrive. If no hook has come by then,
/// the dialog's text is read from the screen.
const HOOK_LAG: Duration = Duration::from_millis(700);
/// How long polling stays fast after the last change.
const POLL_FAST_FOR: Duration = Duration::from_secs(3);
/// How many Stop hooks are remembered, for matching with turns that the transcript ends later.
const STOPS_KEPT: usize = 4;

/// The [`Observer`] of one launch of Claude Code.
pub struct ClaudeObserver {
    hooks: Tail,
    status_line: Tail,
    usage: Usage,
    status: StatusFile,
    /// `None` until the first SessionStart hook, which comes after the start-up dialogs.
    session_id: Option<String>,
    /// `None` until a hook gives the path, unless the conversation is resumed.
    transcript: Option<Tail>,
    turns: Turns,
    /// The latest Stop and StopFailure hooks, newest first.
    stops: VecDeque<RecentStop>,
    /// The latest PermissionRequest hook, until it is matched with a dialog or expires.
    tool_request: Option<ToolRequest>,
    dialog: Option<Dialog>,
    /// Whether the last turn left work running whose end has not been reported yet.
    has_background: bool,
    /// When a hook last arrived, or the transcript last yielded an observation.
    last_event_at: Instant,
    transcript_written_at: Instant,
    startup: Startup,
    trust: Trust,
}

struct RecentStop {
    hook: Stop,
    /// Whether the hook was StopFailure, which means that the turn ended in an error.
    failed: bool,
}

/// A conversation that a SessionStart hook has announced.
struct NewSession {
    conversation: Conversation,
    /// Whether its transcript already has turns, which must not be reported.
    has_history: bool,
}

impl Observer for ClaudeObserver {
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation> {
        // Claude Code writes a hook, then the transcript, then the status. They are read in the
        // reverse order, so that whatever one source shows, the sources that were written before it
        // show too.
        if let Some(session_id) = &self.session_id {
            self.status.refresh(session_id);
        }
        let from_transcript = self.read_transcript();
        let new_session = self.read_hooks();
        self.status_line.read(|windows| self.usage = quota::usage(&windows));

        let mut observations: Vec<_> = from_transcript
            .into_iter()
            .map(|(prompt_id, observation)| self.with_background(prompt_id.as_deref(), observation))
            .collect();
        if let Some(session) = new_session {
            self.switch_to(session, &mut observations);
        }
        // Once the transcript has had time to catch up, the status file is believed over it.
        if self.status.is_between_turns() && self.quiet_for() > TRANSCRIPT_LAG {
            if self.turns.is_open() {
                observations.push(self.end_without_transcript());
            } else if self.has_background && self.status.phase() == Some(Phase::Idle) {
                self.has_background = false;
                observations.push(Observation::BackgroundEnded);
            }
        }
        match self.session_id {
            None => self.follow_startup(screen_cache, &mut observations),
            Some(_) => self.follow_dialog(screen_cache),
        }
        observations.push(Observation::Dialog(self.dialog.clone()));
        observations
    }

    fn activity(&self) -> Activity {
        if self.status.phase().is_none() {
            Activity::Starting
        } else if self.status.is_between_turns() && !self.turns.is_open() {
            Activity::Idle
        } else {
            Activity::Busy
        }
    }

    fn prompt(&self, screen: &Screen) -> Prompt {
        let Some((prompt, footer)) = screen.prompt_box('❯') else { return screen.no_prompt() };
        // A history search looks like the prompt, except for its footer.
        if footer.contains("search prompts") || footer.contains("Filter history") {
            return screen.no_prompt();
        }
        prompt
    }

    fn meter(&self) -> Meter {
        Meter { tokens: self.turns.tokens(), usage: self.usage.clone() }
    }

    fn last_written(&self) -> Option<Instant> {
        Some(self.transcript_written_at.max(self.last_event_at))
    }

    fn pace(&self) -> Option<Duration> {
        let is_waiting = self.activity() == Activity::Idle || self.dialog.is_some();
        if !is_waiting || self.quiet_for() <= POLL_FAST_FOR {
            return Some(BUSY_PACE);
        }
        if self.dialog.is_some() {
            return Some(DIALOG_PACE);
        }
        // A hook wakes the host when a turn starts, so polling only has to find open menus.
        Some(IDLE_PACE * 2)
    }
}

impl ClaudeObserver {
    /// Starts to follow a worker that is about to be launched with `env`.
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
            session_id: None,
            transcript: resume.map(|earlier| Tail::from_end(earlier.record.clone(), RECORD_LINE)),
            turns: Turns::default(),
            stops: VecDeque::new(),
            tool_request: None,
            dialog: None,
            has_background: false,
            last_event_at: Instant::now(),
            transcript_written_at: Instant::now(),
            startup: Startup::new(),
            trust: Trust::new(spec),
        }
    }

    /// Reads the new hooks. Returns the session that they announce, if it is not the current one.
    fn read_hooks(&mut self) -> Option<NewSession> {
        let mut announced = None;
        for hook in self.hooks.collect() {
            self.last_event_at = Instant::now();
            match hook {
                Hook::SessionStart { session_id, transcript_path, source } => {
                    announced = Some(NewSession {
                        conversation: Conversation { id: session_id, record: transcript_path },
                        has_history: !matches!(source.as_str(), "startup" | "clear"),
                    });
                }
                Hook::UserPromptSubmit => self.tool_request = None,
                Hook::PermissionRequest(request) => self.tool_request = Some(request),
                Hook::Stop(hook) => self.stops.push_front(RecentStop { hook, failed: false }),
                Hook::StopFailure(hook) => self.stops.push_front(RecentStop { hook, failed: true }),
            }
        }
        self.stops.truncate(STOPS_KEPT);
        announced.filter(|session| self.session_id.as_ref() != Some(&session.conversation.id))
    }

    /// Finds the Stop hook of the turn that this prompt started.
    fn stop_for(&self, prompt_id: Option<&str>) -> Option<&RecentStop> {
        let prompt_id = prompt_id?;
        self.stops.iter().find(|stop| stop.hook.prompt_id.as_deref() == Some(prompt_id))
    }

    /// Reads the transcript's new lines. Each observation comes with the prompt id of the turn that
    /// was open just before it, by which the end of a turn is matched with its Stop hook.
    fn read_transcript(&mut self) -> Vec<(Option<String>, Observation)> {
        let Some(transcript) = &mut self.transcript else { return Vec::new() };
        let mut observations = Vec::new();
        transcript.read(|record| {
            self.transcript_written_at = Instant::now();
            let prompt_id = self.turns.prompt_id().map(String::from);
            for observation in self.turns.read(record) {
                observations.push((prompt_id.clone(), observation));
            }
        });
        observations
    }

    /// Takes note of an observation from the transcript. If it is a reply, this adds the work that
    /// the turn left running, which only the Stop hook knows.
    fn with_background(
        &mut self,
        prompt_id: Option<&str>,
        mut observation: Observation,
    ) -> Observation {
        self.has_background = false;
        if let Observation::Ended { ending: TurnEnding::Replied(_), background } = &mut observation
        {
            let stop = self.stop_for(prompt_id).or(self.stops.front());
            *background = stop.and_then(|stop| stop.hook.background());
            self.has_background = background.is_some();
        }
        self.last_event_at = Instant::now();
        observation
    }

    /// Starts to follow a session: the first one, or another after `/clear` or `/resume`. A turn
    /// that is still open in the old session is ended.
    fn switch_to(&mut self, session: NewSession, observations: &mut Vec<Observation>) {
        let NewSession { conversation, has_history } = session;
        if self.transcript.as_ref().is_none_or(|tail| tail.path() != conversation.record) {
            let path = conversation.record.clone();
            let follow = if has_history { Tail::from_end } else { Tail::from_start };
            self.transcript = Some(follow(path, RECORD_LINE));
        }
        if self.turns.is_open() {
            observations.push(self.end_without_transcript());
        }
        self.session_id = Some(conversation.id.clone());
        observations.push(Observation::Conversation(conversation));
    }

    /// Ends the open turn although the transcript has not, with the Stop hook's copy of the reply.
    ///
    /// If there is no Stop hook either, the turn counts as interrupted. That is what happens when
    /// someone presses Esc before the model's first byte, which Claude Code does not record.
    fn end_without_transcript(&mut self) -> Observation {
        let Some(stop) = self.stop_for(self.turns.prompt_id()) else {
            self.turns.close_tentatively();
            self.has_background = false;
            return Observation::Ended { ending: TurnEnding::Interrupted, background: None };
        };
        let background = stop.hook.background();
        let text = stop.hook.last_assistant_message.clone().unwrap_or_default();
        let ending = if stop.failed { TurnEnding::Error(text) } else { TurnEnding::Replied(text) };
        self.turns.close_ahead_of_transcript();
        self.has_background = background.is_some();
        Observation::Ended { ending, background }
    }

    /// How long it is since the status changed, a hook arrived or a turn started or ended.
    fn quiet_for(&self) -> Duration {
        self.status.unchanged_for().min(self.last_event_at.elapsed())
    }

    /// Answers the trust dialog if it names the user's repository, and notes any other start-up
    /// dialog.
    fn follow_startup(
        &mut self,
        screen_cache: &mut ScreenCache,
        observations: &mut Vec<Observation>,
    ) {
        let Some(screen) = screen_cache.capture_if_due(self.startup.capture_interval()) else {
            return;
        };
        match self.trust.next_key(screen) {
            Some(key) if self.trust.claim_press(key, self.startup.steady_for(screen)) => {
                observations.push(Observation::Press(key));
            }
            // The trust dialog is being answered, so it is not reported.
            Some(_) => {}
            None => self.dialog = self.startup.dialog(screen),
        }
    }

    /// Updates `self.dialog`. The status file says whether a dialog is open, and of which kind. Its
    /// text comes from the PermissionRequest hook, or else from the screen.
    fn follow_dialog(&mut self, screen_cache: &mut ScreenCache) {
        let current = self.status.current.as_ref();
        let Some(status) = current.filter(|status| status.phase == Phase::Waiting) else {
            // A hook can arrive just before the status says "waiting", so it is kept for a moment.
            if self.last_event_at.elapsed() > HOOK_LAG {
                self.tool_request = None;
            }
            self.dialog = None;
            return;
        };
        let kind = match status.waiting_for.as_deref() {
            Some("input needed") => DialogKind::Question,
            Some("dialog open") => DialogKind::Menu,
            _ => DialogKind::Permission,
        };
        // A dialog of another kind is dropped at once. `fleet keys` may answer a question but never
        // a permission prompt, so a stale question could let a key through to the prompt.
        self.dialog.take_if(|dialog| dialog.kind != kind);
        let matching_request = self.tool_request.take_if(|request| {
            kind != DialogKind::Menu && request.is_question() == (kind == DialogKind::Question)
        });
        if let Some(request) = matching_request {
            self.dialog = Some(Dialog { kind, text: request.describe() });
        } else if self.dialog.is_none() && self.status.unchanged_for() > HOOK_LAG {
            let text = screen_cache.get_or_capture().map(Screen::dialog_text).unwrap_or_default();
            self.dialog = Some(Dialog { kind, text });
        }
    }
}
