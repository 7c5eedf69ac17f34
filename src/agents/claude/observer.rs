//! Follows a Claude Code worker, by combining four files that Claude Code writes or feeds.
//!
//! The transcript has prompts and replies, and normally decides when a turn starts and ends. The
//! hooks give the transcript's path, the subject of a permission prompt, and the work that a turn
//! left running. The status file shows dialogs, and interrupts that come too early for the
//! transcript. The status line gives the account's usage, the cost and the context's fill.
//!
//! These files are written at slightly different moments, so when one is ahead, the observer gives
//! the others a short time to catch up. An organization's policy can switch fleet's hooks off. The
//! status file then names the session, and the screen describes its dialogs.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleet_model::envelope::Envelope;
use fleet_model::limits::RECORD_LINE;
use fleet_model::{Conversation, Meter, Spec, TurnEnding, Usage};
use fleet_process::Environment;
use jiff::Timestamp;

use super::dialogs::Dialogs;
use super::figures::Figures;
use super::hooks::{Hook, Stop};
use super::status::{Phase, StatusFile};
use super::transcript::Turns;
use super::transcript_file::{self, TranscriptFile};
use super::trust::Trust;
use super::{FACTS, errors, keybindings, quota};
use crate::agents::startup::Startup;
use crate::agents::{
    Activity, BUSY_PACE, DIALOG_PACE, IDLE_PACE, Observation, Observer, Prompt, Screen,
    ScreenCache, SubmitKey,
};
use crate::home::WorkerDir;
use crate::system::tail::Tail;

/// How long to wait for the transcript to end a turn, once the status file says that the agent is
/// idle. The transcript usually needs about 0.1 s.
pub(super) const TRANSCRIPT_LAG: Duration = Duration::from_millis(1500);
/// The same wait if there are no hooks. It is longer, since no Stop hook has a copy of the reply.
const TRANSCRIPT_LAG_WITHOUT_HOOKS: Duration = Duration::from_secs(6);
/// If no hook has come this long after the launch, the status file is searched for a session.
const FIRST_HOOK_LAG: Duration = Duration::from_secs(4);
/// A wake-up that the agent has scheduled is waited for if it is due within this time, which is a
/// little more than the longest sleep that Claude Code offers.
const LONGEST_SLEEP: Duration = Duration::from_mins(65);
/// How long after its time a wake-up is still expected.
const WAKE_UP_LAG: Duration = Duration::from_mins(2);
/// How long polling stays fast after the last change.
const POLL_FAST_FOR: Duration = Duration::from_secs(3);
/// How many Stop hooks are remembered, for matching with turns that the transcript ends later.
const STOPS_KEPT: usize = 4;

/// The [`Observer`] of one launch of Claude Code.
pub struct ClaudeObserver {
    home: PathBuf,
    launched_at: Instant,
    hooks: Tail,
    /// Whether any hook has arrived.
    has_hooks: bool,
    status_line: Tail,
    usage: Usage,
    session_figures: Tail,
    figures: Figures,
    status: StatusFile,
    /// `None` until the agent is past its start-up dialogs.
    session_id: Option<String>,
    /// When the status file last named that session. Another session's records count from then.
    in_session_at: Timestamp,
    /// `None` until the first session has been found, unless the conversation is resumed.
    transcript: Option<TranscriptFile>,
    turns: Turns,
    /// The latest Stop and StopFailure hooks, newest first.
    stops: VecDeque<RecentStop>,
    dialogs: Dialogs,
    /// Whether the last turn left work running whose end has not been reported yet.
    has_background: bool,
    /// When the agent is going to wake itself, if its last turn ended in a sleep.
    wakes_at: Option<Timestamp>,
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

/// A conversation that the agent has started or moved to.
struct NewSession {
    conversation: Conversation,
    transcript: TranscriptFile,
}

impl Observer for ClaudeObserver {
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation> {
        // Claude Code writes a hook, then the transcript, then the status. They are read in the
        // reverse order, so that whatever one source shows, the sources that were written before it
        // show too.
        if self.session_id.is_some() || self.lacks_hooks() {
            self.status.refresh(self.session_id.as_deref());
        }
        let moved = self.follow_moved_transcript();
        let from_transcript = self.read_transcript();
        let new_session = self.read_hooks().or_else(|| self.session_from_status());
        self.status_line.read(|windows| self.usage = quota::usage(&windows));
        self.session_figures.read(|figures| self.figures.read_status_line(figures));

        let mut observations = Vec::from_iter(moved);
        for (prompt_id, observation) in from_transcript {
            observations.push(self.with_background(prompt_id.as_deref(), observation));
        }
        if let Some(session) = new_session {
            self.switch_to(session, &mut observations);
        }
        // Once the transcript has had time to catch up, the status file is believed over it.
        let lag = if self.has_hooks { TRANSCRIPT_LAG } else { TRANSCRIPT_LAG_WITHOUT_HOOKS };
        if self.status.is_between_turns() && self.quiet_for() > lag {
            if self.turns.is_open() {
                observations.push(self.end_without_transcript());
            } else if self.has_background
                && self.status.phase() == Some(Phase::Idle)
                && !self.is_asleep()
            {
                self.has_background = false;
                observations.push(Observation::BackgroundEnded);
            }
        }
        match self.status.dialog_kind() {
            _ if self.status.phase().is_none() && self.session_id.is_none() => {
                self.follow_startup(screen_cache, &mut observations)
            }
            Some(kind) => self.dialogs.follow(kind, self.status.unchanged_for(), screen_cache),
            None => self.dialogs.close(),
        }
        observations.push(Observation::Dialog(self.dialogs.current.clone()));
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
        let found = screen.prompt_box().or_else(|| screen.unframed_prompt());
        let Some((prompt, hints)) = found else { return screen.no_prompt() };
        // A history search looks like the prompt, except for its hints.
        if hints.contains("search prompts") || hints.contains("Filter history") {
            return screen.no_prompt();
        }
        prompt
    }

    fn submit_key(&self) -> SubmitKey {
        keybindings::submit_key(&self.home)
    }

    fn meter(&self) -> Meter {
        Meter {
            tokens: self.turns.tokens(),
            usage: self.usage.clone(),
            context_percent: self.figures.context_percent,
            cost_usd: self.figures.cost_usd(),
        }
    }

    fn last_written(&self) -> Option<Instant> {
        if self.is_asleep() {
            return Some(Instant::now());
        }
        Some(self.transcript_written_at.max(self.last_event_at))
    }

    fn pace(&self) -> Option<Duration> {
        let is_waiting = self.activity() == Activity::Idle || self.dialogs.current.is_some();
        if !is_waiting || self.quiet_for() <= POLL_FAST_FOR {
            return Some(BUSY_PACE);
        }
        if self.dialogs.current.is_some() {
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
        let home = FACTS.home.locate(env);
        Self {
            launched_at: Instant::now(),
            hooks: Tail::from_start(dir.hooks(), RECORD_LINE),
            has_hooks: false,
            status_line: Tail::from_start(dir.usage(), RECORD_LINE),
            usage: Usage::default(),
            session_figures: Tail::from_start(dir.session_figures(), RECORD_LINE),
            figures: Figures::new(resume),
            status: StatusFile::new(&home, &spec.folder()),
            home,
            session_id: None,
            in_session_at: Timestamp::now(),
            transcript: resume.map(|earlier| TranscriptFile::from_end(earlier.record.clone())),
            turns: Turns::default(),
            stops: VecDeque::new(),
            dialogs: Dialogs::new(),
            has_background: false,
            wakes_at: None,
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
            self.has_hooks = true;
            match hook {
                Hook::SessionStart { session_id, transcript_path, source } => {
                    let transcript = match source.as_str() {
                        "startup" | "clear" => TranscriptFile::since(transcript_path.clone(), None),
                        _ => TranscriptFile::from_end(transcript_path.clone()),
                    };
                    let conversation = Conversation { id: session_id, record: transcript_path };
                    announced = Some(NewSession { conversation, transcript });
                }
                Hook::PermissionRequest(request) => self.dialogs.add_request(request),
                Hook::UserPromptSubmit => {}
                Hook::Stop(hook) | Hook::StopFailure(hook) if hook.agent_id.is_some() => {}
                Hook::Stop(hook) => self.stops.push_front(RecentStop { hook, failed: false }),
                Hook::StopFailure(hook) => self.stops.push_front(RecentStop { hook, failed: true }),
            }
        }
        self.stops.truncate(STOPS_KEPT);
        announced.filter(|session| self.session_id.as_ref() != Some(&session.conversation.id))
    }

    fn lacks_hooks(&self) -> bool {
        !self.has_hooks && self.launched_at.elapsed() > FIRST_HOOK_LAG
    }

    /// If there are no hooks, returns the session that the status file names, once it has a
    /// transcript and unless it is the current one.
    fn session_from_status(&mut self) -> Option<NewSession> {
        let id = &self.status.current.as_ref().filter(|_| !self.has_hooks)?.session_id;
        if self.session_id.as_ref() == Some(id) {
            self.in_session_at = Timestamp::now() - Duration::from_secs(1);
            return None;
        }
        let record = transcript_file::find(&self.home, id)?;
        let transcript = TranscriptFile::since(record.clone(), Some(self.in_session_at));
        Some(NewSession { conversation: Conversation { id: id.clone(), record }, transcript })
    }

    /// Reports the transcript's new path, if the transcript has moved.
    fn follow_moved_transcript(&mut self) -> Option<Observation> {
        let (id, transcript) = (self.session_id.as_ref()?, self.transcript.as_mut()?);
        transcript.follow_move(&self.home, id).then(|| {
            Observation::Conversation(Conversation {
                id: id.clone(),
                record: transcript.path().into(),
            })
        })
    }

    /// Whether the agent has ended its turn in order to wake itself later, and is still expected to.
    fn is_asleep(&self) -> bool {
        self.wakes_at.is_some_and(|at| Timestamp::now() < at + WAKE_UP_LAG)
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
            self.figures.read_record(&record);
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
        (self.has_background, self.wakes_at) = (false, None);
        if let Observation::Ended { ending: TurnEnding::Replied(reply), background } =
            &mut observation
        {
            *background = self.note_background(prompt_id, reply);
        }
        self.last_event_at = Instant::now();
        observation
    }

    /// Takes note of what a turn that ended with `reply` has left running, and describes that. A
    /// scheduled wake-up counts too, unless the reply says how the task stands.
    fn note_background(&mut self, prompt_id: Option<&str>, reply: &str) -> Option<String> {
        let stop = self.stop_for(prompt_id).or(self.stops.front()).map(|stop| &stop.hook);
        let running = match stop {
            Some(stop) => stop.background(),
            None => (self.status.phase() == Some(Phase::Shell)).then(|| "a shell command".into()),
        };
        self.wakes_at = stop
            .and_then(Stop::next_wake_up)
            .filter(|at| Envelope::of(reply).is_none() && *at < Timestamp::now() + LONGEST_SLEEP);
        let background = running.or(self.wakes_at.map(|at| format!("a sleep until {at:.0}")));
        self.has_background = background.is_some();
        background
    }

    /// Starts to follow a session: the first one, or another after `/clear` or `/resume`. A turn
    /// that is still open in the old session is ended.
    fn switch_to(&mut self, session: NewSession, observations: &mut Vec<Observation>) {
        let NewSession { conversation, transcript } = session;
        if self.transcript.as_ref().is_none_or(|current| current.path() != conversation.record) {
            self.transcript = Some(transcript);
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
        let text = stop.hook.last_assistant_message.clone().unwrap_or_default();
        let (ending, background) = if stop.failed {
            (errors::failure(text, &stop.hook.error, None), None)
        } else {
            let prompt_id = stop.hook.prompt_id.clone();
            let background = self.note_background(prompt_id.as_deref(), &text);
            (TurnEnding::Replied(text), background)
        };
        self.turns.close_ahead_of_transcript();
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
            None => self.dialogs.current = self.startup.dialog(screen),
        }
    }
}
