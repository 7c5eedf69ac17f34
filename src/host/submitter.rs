//! The rules for typing one line to an idle agent. This is a state machine with no I/O; `delivery`
//! shows it the screen and carries out its steps.
//!
//! The line is pasted only into an empty prompt, and Enter is pressed only once the prompt holds
//! exactly that line. So fleet never submits a person's draft, and never answers a dialog by
//! accident. Then the submitter waits for the receipt, which is the line's appearance in the
//! agent's transcript. The receipt takes the message off the queue, so the submitter never sees it.

use std::time::{Duration, Instant};

use fleet_model::text::one_line;

use crate::agents::Prompt;

/// How long the prompt may be occupied or hidden before the delivery is reported as held.
const HOLD_AFTER: Duration = Duration::from_secs(4);
/// How long a submitted line may take to appear in the transcript.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(20);
/// If the line is still in the prompt this long after Enter, the agent has missed the key.
const REPEAT_ENTER_AFTER: Duration = Duration::from_secs(2);
const MAX_ENTERS: u32 = 3;

/// What the host should do next.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    Paste,
    /// Press Enter.
    Submit,
    /// Tell the user why the message is not delivered. Delivery goes on if the obstacle goes away.
    Hold(HoldReason),
}

/// Why a message cannot be delivered until a person acts.
#[derive(Debug, PartialEq, Eq)]
pub enum HoldReason {
    /// Someone has typed this into the prompt.
    Draft(String),
    /// Says what the pane shows in place of the prompt.
    NoPrompt(String),
    /// The line was submitted, but the transcript does not show it.
    NoReceipt,
}

impl HoldReason {
    /// The reason as the task's summary gives it. This may quote the screen.
    pub fn describe(&self) -> String {
        match self {
            Self::Draft(draft) => format!("the prompt holds a draft: {}", one_line(draft, 100)),
            Self::NoPrompt(shown) => shown.clone(),
            Self::NoReceipt => "it was typed, but the agent's record does not show it; if the \
                pane does not either, `fleet settle` and then `fleet resume` send it again"
                .into(),
        }
    }

    /// The reason as the log gives it. This never quotes the screen.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::Draft(_) => {
                "someone has left a draft in the agent's prompt, and fleet does not type over it; \
                 delivery goes on once the draft is sent or cleared"
            }
            Self::NoPrompt(_) => {
                "the pane does not show the agent's prompt: it is in another mode or view, \
                 or too small; delivery goes on once the prompt is back"
            }
            Self::NoReceipt => {
                "its line was typed and submitted, but the agent's record does not show it; \
                 `fleet settle` and then `fleet resume` send it again"
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum SubmitStage {
    Unsent,
    Pasted,
    /// Enter has been pressed `enters` times. The line is never pasted again from this stage,
    /// because the agent may already have it.
    Submitted {
        enters: u32,
    },
}

/// The progress of typing one line.
pub struct PromptSubmitter {
    line: String,
    stage: SubmitStage,
    /// When the last step was taken, or the agent was last busy. All timeouts count from here.
    waiting_since: Instant,
}

impl PromptSubmitter {
    /// Starts with a line that has yet to be pasted.
    pub fn new(line: String, now: Instant) -> Self {
        Self { line, stage: SubmitStage::Unsent, waiting_since: now }
    }

    /// Starts with a line that the agent was given as an argument, so only the receipt is awaited.
    pub fn already_submitted(line: String, now: Instant) -> Self {
        Self { line, stage: SubmitStage::Submitted { enters: 0 }, waiting_since: now }
    }

    /// Call this while the agent is busy, so that the time does not count towards any timeout.
    pub fn restart_timeouts(&mut self, now: Instant) {
        self.waiting_since = now;
    }

    /// How often to capture the screen: often just after a step, and less often as the wait goes
    /// on.
    pub fn capture_interval(&self, now: Instant) -> Duration {
        let shortest = match self.stage {
            SubmitStage::Submitted { .. } => Duration::from_millis(500),
            SubmitStage::Unsent | SubmitStage::Pasted => Duration::from_millis(10),
        };
        ((now - self.waiting_since) / 4).clamp(shortest, Duration::from_secs(1))
    }

    /// Decides what to do, given the state of the prompt. It assumes that the step is then carried
    /// out.
    pub fn step(&mut self, prompt: &Prompt, now: Instant) -> Step {
        let waited = now - self.waiting_since;
        let holds_line = self.is_alone_in(prompt);
        let (stage, step) = match (self.stage, prompt) {
            (SubmitStage::Unsent, Prompt::Empty) => (SubmitStage::Pasted, Step::Paste),
            (SubmitStage::Unsent | SubmitStage::Pasted, _) if holds_line => {
                (SubmitStage::Submitted { enters: 1 }, Step::Submit)
            }
            // Someone has deleted the pasted line. If they had submitted it, there would be a
            // receipt by now.
            (SubmitStage::Pasted, Prompt::Empty) if waited > RECEIPT_TIMEOUT => {
                (SubmitStage::Pasted, Step::Paste)
            }
            (SubmitStage::Submitted { enters }, _)
                if holds_line && enters < MAX_ENTERS && waited > REPEAT_ENTER_AFTER =>
            {
                (SubmitStage::Submitted { enters: enters + 1 }, Step::Submit)
            }
            (SubmitStage::Submitted { .. }, _) if waited > RECEIPT_TIMEOUT => {
                return Step::Hold(HoldReason::NoReceipt);
            }
            (SubmitStage::Unsent | SubmitStage::Pasted, Prompt::Draft(draft))
                if waited > HOLD_AFTER =>
            {
                return Step::Hold(HoldReason::Draft(draft.clone()));
            }
            (SubmitStage::Unsent | SubmitStage::Pasted, Prompt::Unavailable(why))
                if waited > HOLD_AFTER =>
            {
                return Step::Hold(HoldReason::NoPrompt(why.clone()));
            }
            _ => return Step::Wait,
        };
        self.stage = stage;
        self.waiting_since = now;
        step
    }

    /// Whether the prompt holds the line and nothing else. Whitespace is ignored, because a narrow
    /// pane wraps the line.
    fn is_alone_in(&self, prompt: &Prompt) -> bool {
        let Prompt::Draft(draft) = prompt else { return false };
        let without_whitespace = |text: &str| text.replace(char::is_whitespace, "");
        without_whitespace(draft) == without_whitespace(&self.line)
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
