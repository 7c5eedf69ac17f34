//! Works out how a described agent's headless run has ended. Several agents exit with 0 after an error, so only a
//! reply counts as success.

use std::path::Path;

use fleet_model::limits::RECORD_LINE;
use fleet_model::{ErrorCause, Meter, TurnEnding};

use super::Described;
use super::event::Event;
use super::launch::{Session, Values, find_file};
use super::turns::failure;
use crate::agents::headless::{Attempt, Exit, Report};
use crate::agents::{Observation, command};
use crate::config::agent::EventKind;
use crate::system::files;
use crate::system::tail::{Tail, last_text};

/// How much of the end of an agent's log is searched for a limit.
const LOG_SEARCHED: u64 = 1 << 18;

impl Described {
    pub(super) fn report(&self, attempt: &Attempt, output: &Path, exit: &Exit) -> Report {
        let session = Session::read(attempt.dir);
        let values = self.values(&session, attempt.dir, attempt.env);
        let (ending, meter) = if self.definition.has_pane() {
            self.last_ending(&values).unwrap_or_default()
        } else {
            let printed = command::headless_reply(attempt.dir, Some(output));
            (printed.map(TurnEnding::Replied), Meter::default())
        };
        let ending = match ending {
            Some(TurnEnding::Replied(reply)) if exit.code != Some(0) || reply.trim().is_empty() => {
                None
            }
            // A refused permission ends the turn as an interrupt does.
            Some(TurnEnding::Interrupted) => None,
            other => other,
        };
        let ending = ending.or_else(|| self.limit_in_log(&session, &values)).or_else(|| {
            let told = failure(&Event::new(EventKind::Error, exit.errors), &self.definition.limits);
            (!matches!(told, TurnEnding::Failed { cause: ErrorCause::Other, .. })).then_some(told)
        });
        let is_transient =
            matches!(ending, Some(TurnEnding::Failed { cause: ErrorCause::Server, .. }));
        Report { ending, is_transient, meter }
    }

    /// How the record's last turn ended, and what the run has used. `None` if there is no record.
    fn last_ending(&self, values: &Values) -> Option<(Option<TurnEnding>, Meter)> {
        let record = Tail::from_start(find_file(self.record(), values)?, RECORD_LINE);
        let mut observations = Vec::new();
        let mut turns = self.read_whole(record, |_, more| observations.extend(more));
        let ending = match turns.end_if_replied().or(observations.pop()) {
            Some(Observation::Ended { ending, .. }) => Some(ending),
            _ => None,
        };
        Some((ending, turns.meter))
    }

    /// Looks only at what this run has added to the log.
    fn limit_in_log(&self, session: &Session, values: &Values) -> Option<TurnEnding> {
        let file = files::real_path(values.fill(self.definition.log.as_ref()?).as_ref());
        let before = session.log_before.as_ref().filter(|(earlier, _)| *earlier == file);
        let length = file.metadata().ok()?.len();
        let added = before.and_then(|(_, earlier)| length.checked_sub(*earlier)).unwrap_or(length);
        let (text, limits) = (last_text(&file, added.min(LOG_SEARCHED)), &self.definition.limits);
        let line = text.lines().rfind(|line| limits.iter().any(|it| it.0.is_match(line)))?;
        Some(failure(&Event::new(EventKind::Error, line), limits))
    }
}
