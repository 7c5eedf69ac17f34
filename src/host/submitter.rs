//! The rules for typing one line to an idle agent: paste into an empty prompt, see it land, press
//! Enter, and await the receipt. No I/O.

use std::time::{Duration, Instant};

use crate::agents::Prompt;
use fleet_model::text::one_line;

/// How long the prompt may be in use before the task comes to rest.
const PATIENCE: Duration = Duration::from_secs(4);
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(20);
const BETWEEN_ENTERS: Duration = Duration::from_secs(2);
const MAX_ENTERS: u32 = 3;

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    Paste,
    Submit,
    Hold(HoldReason),
}

/// Why a message cannot be delivered until a person acts.
#[derive(Debug, PartialEq, Eq)]
pub enum HoldReason {
    /// Someone has typed this into the prompt.
    Draft(String),
    /// Says what the pane shows in place of the prompt.
    NoPrompt(String),
    NoReceipt,
}

impl HoldReason {
    /// For the task's summary. It may quote the screen.
    pub fn describe(&self) -> String {
        match self {
Self::Draft(draft) => format!("the prompt holds a draft: {}", one_line(draft, 100)),
Self::NoPrompt(shown) => shown.clone(),
Self::NoReceipt => "it was typed, but the agent's record does not show it; if the pane does not either, `fleet settle` and then `fleet resume` send it again".into(),
}
    }

    /// For the log, which never quotes the screen.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::Draft(_) => {
                "someone has left a draft in the agent's prompt, and fleet does not type over it"
            }
            Self::NoPrompt(_) => {
                "the pane does not show the agent's prompt: it is in another mode or view, or too small"
            }
            Self::NoReceipt => {
                "its line was typed and submitted, but the agent's record does not show it"
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum SubmitStage {
    Unsent,
    Pasted,
    /// From here it is never pasted again: the agent may have it.
    Submitted {
        enters: u32,
    },
}

pub struct PromptSubmitter {
    line: String,
    stage: SubmitStage,
    /// Since the last step, or the last time that the agent was busy.
    since: Instant,
}

impl PromptSubmitter {
    pub fn new(line: String, now: Instant) -> Self {
        Self { line, stage: SubmitStage::Unsent, since: now }
    }

    /// For a line that was given on the command line.
    pub fn launched(line: String, now: Instant) -> Self {
        Self { line, stage: SubmitStage::Submitted { enters: 0 }, since: now }
    }

    pub fn agent_is_busy(&mut self, now: Instant) {
        self.since = now;
    }

    pub fn look_every(&self, now: Instant) -> Duration {
        let soonest = match self.stage {
            SubmitStage::Submitted { .. } => Duration::from_millis(500),
            SubmitStage::Unsent | SubmitStage::Pasted => Duration::from_millis(10),
        };
        ((now - self.since) / 4).clamp(soonest, Duration::from_secs(1))
    }

    pub fn step(&mut self, prompt: &Prompt, now: Instant) -> Step {
        let waited = now - self.since;
        // A narrow pane wraps the line.
        let squeeze = |text: &str| text.replace(char::is_whitespace, "");
        let holds_line =
            matches!(prompt, Prompt::Draft(draft) if squeeze(draft) == squeeze(&self.line));
        let (stage, step) = match (self.stage, prompt) {
            (SubmitStage::Unsent, Prompt::Empty) => (SubmitStage::Pasted, Step::Paste),
            (SubmitStage::Unsent | SubmitStage::Pasted, _) if holds_line => {
                (SubmitStage::Submitted { enters: 1 }, Step::Submit)
            }
            // Someone has cleared it away; had they sent it, there would be a receipt by now.
            (SubmitStage::Pasted, Prompt::Empty) if waited > RECEIPT_TIMEOUT => {
                (SubmitStage::Pasted, Step::Paste)
            }
            (SubmitStage::Submitted { enters }, _)
                if holds_line && enters < MAX_ENTERS && waited > BETWEEN_ENTERS =>
            {
                (SubmitStage::Submitted { enters: enters + 1 }, Step::Submit)
            }
            (SubmitStage::Submitted { .. }, _) if waited > RECEIPT_TIMEOUT => {
                return Step::Hold(HoldReason::NoReceipt);
            }
            (SubmitStage::Unsent | SubmitStage::Pasted, Prompt::Draft(draft))
                if waited > PATIENCE =>
            {
                return Step::Hold(HoldReason::Draft(draft.clone()));
            }
            (SubmitStage::Unsent | SubmitStage::Pasted, Prompt::Unavailable(why))
                if waited > PATIENCE =>
            {
                return Step::Hold(HoldReason::NoPrompt(why.clone()));
            }
            _ => return Step::Wait,
        };
        (self.stage, self.since) = (stage, now);
        step
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "Read the file.";

    fn steps(script: &[(u64, Prompt)]) -> Vec<Step> {
        let start = Instant::now();
        let mut submitter = PromptSubmitter::new(LINE.into(), start);
        script
            .iter()
            .map(|(at, prompt)| submitter.step(prompt, start + Duration::from_secs(*at)))
            .collect()
    }

    fn draft(text: &str) -> Prompt {
        Prompt::Draft(text.into())
    }

    #[test]
    fn enter_waits_until_the_line_is_seen_alone_in_the_prompt() {
        let script = [
            (0, Prompt::Empty),
            (0, Prompt::Empty),
            (1, draft("xRead the file.")),
            (1, draft("Read the\nfile.")),
        ];
        assert_eq!(steps(&script), [Step::Paste, Step::Wait, Step::Wait, Step::Submit]);
    }

    #[test]
    fn a_draft_holds_the_message_until_it_is_gone() {
        let held = Step::Hold(HoldReason::Draft("mine".into()));
        let script = [(0, draft("mine")), (5, draft("mine")), (900, Prompt::Empty)];
        assert_eq!(steps(&script), [Step::Wait, held, Step::Paste]);
    }

    #[test]
    fn a_submitted_line_is_not_pasted_again_and_a_dialog_gets_no_enter() {
        let dialog = Prompt::Unavailable("a dialog".into());
        let steps = steps(&[
            (0, Prompt::Empty),
            (0, draft(LINE)),
            (3, dialog),
            (3, draft(LINE)),
            (60, Prompt::Empty),
        ]);
        assert_eq!(steps[..4], [Step::Paste, Step::Submit, Step::Wait, Step::Submit]);
        assert!(matches!(steps[4], Step::Hold(_)));
    }
}
