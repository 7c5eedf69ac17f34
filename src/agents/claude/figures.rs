//! Follows what Claude Code says of a session's cost, and of how full its context is.
//!
//! The cost is a running total for the session. Claude Code saves it in the transcript when it
//! exits, restores it when the session is resumed, and starts again from nothing after `/clear`. So
//! a worker's own cost is what each session's total has grown by while the worker ran.

use std::collections::BTreeMap;
use std::path::Path;

use fleet_model::limits::RECORD_LINE;
use fleet_model::{Conversation, total_cost};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::transcript::Record;
use crate::system::tail::{Tail, last_text};

/// How much of a transcript's end is searched for the latest response: first a little, and then more.
const SEARCH_SIZES: [u64; 3] = [1 << 17, 1 << 21, 2 * RECORD_LINE as u64];

/// The figures of one call of the status line.
#[derive(Debug, Serialize, Deserialize)]
pub struct SessionFigures {
    session_id: String,
    cost_usd: Option<f64>,
    context_percent: Option<u8>,
}

impl SessionFigures {
    /// Picks the figures out of the JSON that Claude Code passes to its status line.
    pub fn of_status_line(input: &Value) -> Self {
        let used = input["context_window"]["used_percentage"].as_f64();
        Self {
            session_id: input["session_id"].as_str().unwrap_or_default().into(),
            cost_usd: input["cost"]["total_cost_usd"].as_f64(),
            context_percent: used.map(|percent| percent.round().min(100.0) as u8),
        }
    }
}

/// The figures of one launch, across its sessions.
pub struct Figures {
    pub context_percent: Option<u8>,
    /// The cost that the launch's first session starts from. `None` if that is unknown.
    starting_cost: Option<f64>,
    costs: BTreeMap<String, SessionCost>,
}

struct SessionCost {
    at_start: f64,
    now: f64,
}

impl Figures {
    /// Call this before the agent starts. `resume` is the conversation that it continues.
    pub fn new(resume: Option<&Conversation>) -> Self {
        let starting_cost = resume.map_or(Some(0.0), |earlier| saved_cost(&earlier.record));
        Self { context_percent: None, starting_cost, costs: BTreeMap::new() }
    }

    pub fn read_status_line(&mut self, figures: SessionFigures) {
        self.context_percent = figures.context_percent;
        if let Some(cost) = figures.cost_usd {
            self.note_cost(&figures.session_id, cost);
        }
    }

    /// Takes in the cost that a session saves as it ends, which the status line may not have shown.
    pub fn read_record(&mut self, record: &Record) {
        if let Some((session, cost)) = record.saved_cost()
            && (self.costs.is_empty() || self.costs.contains_key(session))
        {
            self.note_cost(session, cost);
        }
    }

    /// What this launch has cost. `None` until Claude Code has given a figure.
    pub fn cost_usd(&self) -> Option<f64> {
        total_cost(self.costs.values().map(|cost| cost.now - cost.at_start))
    }

    /// A session whose starting cost is unknown counts from its first figure, which Claude Code
    /// gives as soon as it shows the session.
    fn note_cost(&mut self, session: &str, cost: f64) {
        let at_start = self.starting_cost.take().unwrap_or(cost).min(cost);
        let known = self.costs.entry(session.into()).or_insert(SessionCost { at_start, now: cost });
        known.now = known.now.max(cost);
    }
}

/// The cost that Claude Code last saved in a transcript.
fn saved_cost(transcript: &Path) -> Option<f64> {
    let mut saved = None;
    Tail::from_start(transcript.into(), RECORD_LINE)
        .read(|record: Record| saved = record.saved_cost().map(|(_, cost)| cost).or(saved));
    saved
}

/// The tokens in a session's context, counted as its status line counts them. Only the end of the
/// transcript is read. `None` if the model has not responded yet.
pub fn tokens_in_context(transcript: &Path) -> Option<u64> {
    SEARCH_SIZES.into_iter().find_map(|bytes| {
        let end = last_text(transcript, bytes);
        end.lines()
            .rev()
            .find_map(|line| serde_json::from_str::<Record>(line).ok()?.tokens_in_context())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_costs_what_its_sessions_have_grown_by() {
        let saved = |cost: f64| serde_json::json!({ "type": "cost-state", "sessionId": "a", "totalCostUSD": cost });
        let transcript = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&transcript, format!("{}\n{}\n", saved(1.0), saved(2.0))).unwrap();
        let resumed = Conversation { id: "a".into(), record: transcript.path().into() };
        let mut figures = Figures::new(Some(&resumed));
        assert_eq!(figures.cost_usd(), None);
        // The session `b` follows a `/clear`, and `c` is an old session that a person resumes.
        for (session, cost) in [("a", 2.1), ("b", 0.0), ("b", 0.2), ("c", 9.0), ("c", 9.4)] {
            let (session_id, cost_usd) = (session.into(), Some(cost));
            figures.read_status_line(SessionFigures {
                session_id,
                cost_usd,
                context_percent: None,
            });
        }
        assert_eq!(figures.cost_usd(), Some(0.7));
        figures.read_record(&serde_json::from_value(saved(2.3)).unwrap());
        assert_eq!(figures.cost_usd(), Some(0.9));
    }
}
