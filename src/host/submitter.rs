//! The rules for typing one line to an idle agent. This is a state machine with no I/O; `delivery`
//! shows it the screen and carries out its steps.
//!
//! The line is pasted only into an empty prompt, and Enter is pressed only once the prompt holds
//! exactly that line. So fleet never submits a person's draft, and never answers a dialog by
//! accident. Then the submitter waits for the receipt, which is the line's appearance in the
//! agent's transcript. The receipt takes the message off the queue, so the submitter never sees it.

use std::path::Path;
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
/// How often a line is pasted again once two pastes have failed to show in the prompt.
const REPEAT_LOST_PASTE_AFTER: Duration = Duration::from_mins(5);

/// What the user can do about a line that has no receipt.
const WITHOUT_RECEIPT: &str = "if the pane shows it, run `fleet doctor --probe`; if not, `fleet \
    settle` and `fleet resume` send it again";

/// What the host should do next.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    Paste,
    /// Press Enter, or the key that the user has bound in its place.
    Submit,
    /// Tell the user why the message is not delivered. Delivery goes on if the obstacle goes away.
    Hold(HoldReason),
}

/// Why a message cannot be delivered until a person acts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HoldReason {
    /// Someone has typed this into the prompt.
    Draft(String),
    /// Says what the pane shows in place of the prompt.
    NoPrompt(String),
    /// The line was pasted, but the prompt does not show it.
    PasteLost,
    /// This setting of the user's binds no key that fleet can press.
    NoSubmitKey(String),
    /// The key that should have submitted the line added a line break to it.
    LineBreak,
    /// The line was submitted, but the transcript does not show it.
    NoReceipt,
}

impl HoldReason {
    /// The reason as the task's summary gives it. This may quote the screen. `record` is the agent's
    /// transcript, if fleet has found it.
    pub fn describe(&self, record: Option<&Path>) -> String {
        match (self, record) {
            (Self::Draft(draft), _) => {
                format!("the prompt holds a draft: {}", one_line(draft, 100))
            }
            (Self::NoPrompt(shown), _) => shown.clone(),
            (Self::NoSubmitKey(setting), _) => {
                format!("fleet cannot press the key for {setting}; bind one such as ctrl+enter")
            }
            (Self::PasteLost | Self::LineBreak, _) => self.cause().into(),
            (Self::NoReceipt, None) => {
                format!(
                    "it was submitted, but fleet cannot see the agent's record; {WITHOUT_RECEIPT}"
                )
            }
            (Self::NoReceipt, Some(_)) => {
                format!(
                    "it was submitted, but fleet cannot find it in the agent's record; {WITHOUT_RECEIPT}"
                )
            }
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
            Self::PasteLost => {
                "its line was pasted, but did not appear in the prompt; the pane may be in a view \
                 that takes no text"
            }
            Self::NoSubmitKey(_) => "the user's settings bind no submit key that fleet can press",
            Self::LineBreak => {
                "the submit key only added a line break, so a setting that fleet does not read has \
                 rebound it; submit the line in the pane"
            }
            Self::NoReceipt => {
                "its line was submitted, but fleet cannot find it in the agent's record"
            }
        }
    }
}

#[derive(Debug, Clone)]
enum SubmitStage {
    Unsent,
    /// The line has been pasted `pastes` times.
    Pasted {
        pastes: u32,
    },
    /// Enter has been pressed `enters` times, on a prompt of `rows` rows. The line is never pasted
    /// again from this stage, because the agent may already have it.
    Submitted {
        enters: u32,
        rows: usize,
    },
    /// The line is in the prompt, and only a person can submit it.
    Stuck(HoldReason),
}

/// The progress of typing one line.
pub struct PromptSubmitter {
    line: String,
    stage: SubmitStage,
    /// When the last step was taken, or the agent was last busy. All timeouts count from here.
    waiting_since: Instant,
    /// How long the line has to be seen in the prompt before Enter, and since when it has been.
    pause: Duration,
    seen_since: Option<Instant>,
}

impl PromptSubmitter {
    /// Starts with a line that has yet to be pasted.
    pub fn new(line: String, pause: Duration, now: Instant) -> Self {
        Self { line, stage: SubmitStage::Unsent, waiting_since: now, pause, seen_since: None }
    }

    /// Starts with a line that the agent was given as an argument, so only the receipt is awaited.
    pub fn already_submitted(line: String, now: Instant) -> Self {
        Self {
            stage: SubmitStage::Submitted { enters: 0, rows: 0 },
            ..Self::new(line, Duration::ZERO, now)
        }
    }

    /// Call this while the agent is busy, so that the time does not count towards any timeout.
    pub fn restart_timeouts(&mut self, now: Instant) {
        self.waiting_since = now;
    }

    /// How often to capture the screen: often just after a step, and less often as the wait goes
    /// on.
    pub fn capture_interval(&self, now: Instant) -> Duration {
        let shortest = match self.stage {
            SubmitStage::Submitted { .. } | SubmitStage::Stuck(_) => Duration::from_millis(500),
            SubmitStage::Unsent | SubmitStage::Pasted { .. } => Duration::from_millis(10),
        };
        ((now - self.waiting_since) / 4).clamp(shortest, Duration::from_secs(1))
    }

    /// Decides what to do, given the state of the prompt. It assumes that the step is then carried
    /// out.
    pub fn step(&mut self, prompt: &Prompt, now: Instant) -> Step {
        let waited = now - self.waiting_since;
        let holds_line = self.is_alone_in(prompt);
        self.seen_since = holds_line.then(|| self.seen_since.unwrap_or(now));
        if self.seen_since.is_some_and(|since| now - since < self.pause) {
            return Step::Wait;
        }
        let rows = match prompt {
            Prompt::Draft(draft) => draft.split('\n').count(),
            _ => 0,
        };
        let (stage, step) = match (&self.stage, prompt) {
            // A person has cleared the prompt, perhaps after mending their settings. If they had
            // submitted the line, there would be a receipt by now.
            (SubmitStage::Stuck(_), Prompt::Empty) if waited > RECEIPT_TIMEOUT => {
                (SubmitStage::Unsent, Step::Wait)
            }
            (SubmitStage::Stuck(_), Prompt::Empty) => return Step::Wait,
            (SubmitStage::Stuck(reason), _) => (self.stage.clone(), Step::Hold(reason.clone())),
            (SubmitStage::Unsent, Prompt::Empty) => {
                (SubmitStage::Pasted { pastes: 1 }, Step::Paste)
            }
            (SubmitStage::Unsent | SubmitStage::Pasted { .. }, _) if holds_line => {
                (SubmitStage::Submitted { enters: 1, rows }, Step::Submit)
            }
            // Someone has deleted the pasted line, or the pane has not taken it.
            (&SubmitStage::Pasted { pastes }, Prompt::Empty) if waited > RECEIPT_TIMEOUT => {
                if pastes > 1 && waited < REPEAT_LOST_PASTE_AFTER {
                    return Step::Hold(HoldReason::PasteLost);
                }
                (SubmitStage::Pasted { pastes: pastes + 1 }, Step::Paste)
            }
            (&SubmitStage::Submitted { enters, rows: earlier }, _)
                if holds_line && enters < MAX_ENTERS && waited > REPEAT_ENTER_AFTER =>
            {
                if enters > 0 && rows > earlier {
                    (SubmitStage::Stuck(HoldReason::LineBreak), Step::Hold(HoldReason::LineBreak))
                } else {
                    (SubmitStage::Submitted { enters: enters + 1, rows }, Step::Submit)
                }
            }
            (SubmitStage::Submitted { .. }, _) if waited > RECEIPT_TIMEOUT => {
                return Step::Hold(HoldReason::NoReceipt);
            }
            (SubmitStage::Unsent | SubmitStage::Pasted { .. }, Prompt::Draft(draft))
                if waited > HOLD_AFTER =>
            {
                return Step::Hold(HoldReason::Draft(draft.clone()));
            }
            (SubmitStage::Unsent | SubmitStage::Pasted { .. }, Prompt::Unavailable(why))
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

    /// Call this if [`Step::Submit`] could not be carried out. The line then stays in the prompt.
    pub fn give_up(&mut self, reason: HoldReason) {
        self.stage = SubmitStage::Stuck(reason);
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
        let mut submitter = PromptSubmitter::new(LINE.into(), Duration::ZERO, start);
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
    fn a_key_that_only_adds_a_line_break_is_pressed_once() {
        let broken = draft("Read the file.\n");
        let steps =
            steps(&[(0, Prompt::Empty), (0, draft(LINE)), (3, broken.clone()), (60, broken)]);
        assert_eq!(steps[2..], [(); 2].map(|()| Step::Hold(HoldReason::LineBreak)));
    }

    #[test]
    fn a_view_that_takes_no_paste_is_reported() {
        let steps = steps(&[0, 21, 42, 400].map(|at| (at, Prompt::Empty)));
        assert_eq!(
            steps,
            [Step::Paste, Step::Paste, Step::Hold(HoldReason::PasteLost), Step::Paste]
        );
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
