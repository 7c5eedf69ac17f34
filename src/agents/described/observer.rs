//! Follows a described agent. Its record starts and ends turns. Its screen only shows dialogs, and holds the end of
//! a turn back while the agent is still busy.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fleet_model::limits::RECORD_LINE;
use fleet_model::{Conversation, Dialog, Meter, TurnEnding};
use fleet_process::Environment;

use super::Described;
use super::event::events_in;
use super::later_record::LaterRecords;
use super::launch::{Session, Values, find_file};
use super::screen::{self, Reading};
use super::turns::Turns;
use crate::agents::startup::Startup;
use crate::agents::{
    Activity, BUSY_PACE, DIALOG_PACE, IDLE_PACE, Observation, Observer, Prompt, Screen,
    ScreenCache, SubmitKey,
};
use crate::home::WorkerDir;
use crate::system::tail::Tail;

/// How often the screen is captured just after a change, and otherwise.
const QUICK_CAPTURES: Duration = Duration::from_millis(120);
const SLOW_CAPTURES: Duration = Duration::from_millis(900);
const QUICK_FOR: Duration = Duration::from_secs(2);
/// How long the record and the screen have to stay the same before a reply counts as the last.
const REPLY_SETTLES_AFTER: Duration = Duration::from_millis(250);
/// The same, before fleet answers a dialog or takes a turn for withdrawn.
const SCREEN_SETTLES_AFTER: Duration = Duration::from_secs(1);
const MOST_PRESSES: u32 = 3;
const SEARCH_EVERY: Duration = Duration::from_millis(200);

pub struct DescribedObserver {
    agent: &'static Described,
    values: Values,
    /// The conversation's id, unless the agent names another.
    chosen_id: String,
    inbox: PathBuf,
    /// `None` until the record has been found.
    record: Option<Tail>,
    searched_at: Instant,
    later_records: LaterRecords,
    reported: Option<Conversation>,
    turns: Turns,
    written_at: Instant,
    /// `None` once the agent has started.
    startup: Option<Startup>,
    startup_dialog: Option<Dialog>,
    reading: Reading,
    /// The first capture that gave `reading` since the record last changed.
    steady_since: Option<Instant>,
    /// How often fleet has answered the dialog that is showing.
    presses: u32,
}

impl DescribedObserver {
    pub fn new(
        agent: &'static Described,
        folder: &Path,
        dir: &WorkerDir,
        env: &Environment,
        resume: Option<&Conversation>,
    ) -> Self {
        let (session, now) = (Session::read(dir), Instant::now());
        let mut turns = Turns::default();
        let mut record = resume.map(|it| Tail::from_start(it.record.clone(), RECORD_LINE));
        if let Some(earlier) = &mut record {
            // An agent may write an old line again, which its id then gives away.
            earlier.read(|line| {
                for event in events_in(line, &agent.definition.rules) {
                    turns.is_new(&event);
                }
            });
        }
        Self {
            agent,
            values: agent.values(&session, dir, env),
            chosen_id: session.id,
            inbox: dir.inbox(),
            record,
            searched_at: now,
            later_records: LaterRecords::new(folder),
            reported: resume.cloned(),
            turns,
            written_at: now,
            startup: Some(Startup::new()),
            startup_dialog: None,
            reading: Reading::default(),
            steady_since: None,
            presses: 0,
        }
    }

    fn read_record(&mut self) -> Vec<Observation> {
        let definition = &self.agent.definition;
        if self.record.is_none() && self.searched_at.elapsed() > SEARCH_EVERY {
            let found = find_file(self.agent.record(), &self.values);
            self.record = found.map(|path| Tail::from_start(path, RECORD_LINE));
            self.searched_at = Instant::now();
        }
        let mut observations = Vec::new();
        let Some(record) = &mut self.record else { return observations };
        record.read(|line| {
            (self.written_at, self.steady_since) = (Instant::now(), None);
            for event in events_in(line, &definition.rules) {
                if self.turns.is_new(&event) {
                    observations.extend(self.turns.take(event, &definition.limits));
                }
            }
        });
        // A conversation without a prompt cannot be resumed.
        let id = self.turns.session.as_ref().unwrap_or(&self.chosen_id);
        if self.turns.was_prompted && self.reported.as_ref().is_none_or(|it| it.id != *id) {
            let found = Conversation { id: id.clone(), record: record.path().into() };
            observations.insert(0, Observation::Conversation(self.reported.insert(found).clone()));
        }
        observations
    }

    /// Takes in a new capture, and returns what follows from a screen that has stayed the same.
    fn read_screen(&mut self, screen: &Screen) -> Option<Observation> {
        let definition = &self.agent.definition;
        let reading = screen::read(&definition.screen, screen, !self.turns.was_prompted);
        if reading != self.reading {
            (self.reading, self.steady_since, self.presses) = (reading, None, 0);
        }
        if self.reading.draft.is_some() && !self.agent.says_when_ready() {
            self.startup = None;
        }
        // Some agents show nothing for a long time while they install their plugins.
        let shows_something = self.reading.dialog.is_none() && !screen.text().trim().is_empty();
        self.startup_dialog =
            self.startup.as_mut().filter(|_| shows_something).and_then(|it| it.dialog(screen));

        let steady_for = self.steady_since.get_or_insert_with(Instant::now).elapsed();
        let Reading { is_busy, dialog, answer, draft } = &self.reading;
        if let Some(key) =
            answer.filter(|_| self.presses <= MOST_PRESSES && steady_for > SCREEN_SETTLES_AFTER)
        {
            (self.presses, self.steady_since) = (self.presses + 1, None);
            return (self.presses <= MOST_PRESSES).then_some(Observation::Press(key));
        }
        if *is_busy || dialog.is_some() || definition.screen.busy.is_none() {
            return None;
        }
        if definition.ends_when_idle && self.turns.has_reply() && steady_for > REPLY_SETTLES_AFTER {
            return self.turns.end_if_replied();
        }
        // An agent that is interrupted before its first output may record nothing, and hand the prompt back.
        let compact = |text: &String| text.replace(char::is_whitespace, "");
        let handed_back = draft.as_ref().map(compact).filter(|draft| !draft.is_empty());
        let is_withdrawn =
            handed_back.is_some() && handed_back == self.turns.open.as_ref().map(compact);
        (is_withdrawn && steady_for > SCREEN_SETTLES_AFTER)
            .then(|| self.turns.end(TurnEnding::Interrupted))?
    }

    /// Whether the screen can tell anything that the record does not.
    fn needs_screen(&self, screen_cache: &ScreenCache) -> bool {
        let patterns = &self.agent.definition.screen;
        let has_patterns = patterns.busy.is_some()
            || patterns
                .dialogs
                .iter()
                .any(|it| !it.kind.is_for_start() || !self.turns.was_prompted);
        let may_change = || self.activity() != Activity::Idle || screen_cache.may_have_changed();
        self.startup.is_some() || (has_patterns && may_change())
    }

    fn dialog(&self) -> Option<Dialog> {
        let is_being_answered = self.reading.answer.is_some() && self.presses <= MOST_PRESSES;
        let shown = self.reading.dialog.clone().filter(|_| !is_being_answered);
        self.turns.dialog().or(shown).or(self.startup_dialog.clone())
    }
}

impl Observer for DescribedObserver {
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation> {
        if self.turns.open.is_some() {
            self.later_records.note_turn();
        } else if let Some(current) =
            self.record.as_ref().filter(|_| screen_cache.may_have_changed())
            && let Some(later) =
                self.later_records.find(&self.agent.definition, &self.values, current.path())
        {
            self.record = Some(Tail::from_start(later, RECORD_LINE));
            self.later_records.note_turn();
        }
        let mut observations = self.read_record();
        if self.turns.is_ready {
            (self.startup, self.startup_dialog) = (None, None);
        }
        let interval = match &self.startup {
            Some(startup) => startup.capture_interval(),
            None if self.written_at.elapsed() < QUICK_FOR => QUICK_CAPTURES,
            None => SLOW_CAPTURES,
        };
        if self.needs_screen(screen_cache)
            && let Some(screen) = screen_cache.capture_if_due(interval)
        {
            observations.extend(self.read_screen(screen));
        } else if observations
            .iter()
            .any(|it| matches!(it, Observation::Ended { .. } | Observation::Prompted { .. }))
        {
            // The start or the end of a turn closes a dialog, whatever the last capture showed.
            self.reading.dialog = None;
        }
        observations.push(Observation::Dialog(self.dialog()));
        observations
    }

    fn activity(&self) -> Activity {
        if self.startup.is_some() {
            Activity::Starting
        } else if self.turns.open.is_some() || self.reading.is_busy || self.reading.answer.is_some()
        {
            Activity::Busy
        } else {
            Activity::Idle
        }
    }

    fn prompt(&self, screen: &Screen) -> Prompt {
        screen::prompt(&self.agent.definition.screen, screen)
    }

    fn submit_key(&self) -> SubmitKey {
        SubmitKey::Enter
    }

    fn pause_before_submit(&self) -> Duration {
        Duration::from_millis(self.agent.definition.screen.pause_ms)
    }

    fn inbox(&self) -> Option<&Path> {
        self.agent.has_inbox().then_some(&self.inbox)
    }

    fn meter(&self) -> Meter {
        self.turns.meter.clone()
    }

    fn last_written(&self) -> Option<Instant> {
        Some(self.written_at)
    }

    fn pace(&self) -> Option<Duration> {
        let is_quiet = self.written_at.elapsed() > QUICK_FOR;
        Some(match self.activity() {
            _ if is_quiet && self.dialog().is_some() => DIALOG_PACE,
            Activity::Idle if is_quiet => IDLE_PACE,
            _ => BUSY_PACE,
        })
    }
}
