//! Delivers queued messages to the agent, one at a time and only between turns.
//!
//! A message is a file in the worktree, and the host types just one line that tells the agent to
//! read it. For a built-in agent, [`PromptSubmitter`] decides when to paste and when to press
//! Enter, and the message stays queued until the line appears in the transcript. A command agent
//! has no transcript, so its line is simply typed. An agent with an inbox gets the line in that
//! file, and nothing is typed.

use std::path::Path;
use std::time::{Duration, Instant};

use fleet_model::{MessageId, WorkerEvent};
use fleet_runners::Key;

use super::Host;
use super::submitter::{HoldReason, PromptSubmitter, Step};
use crate::agents::{Activity, Prompt, SubmitKey};
use crate::briefs;
use crate::error::{IoContext, Result};
use crate::system::files;

/// How often the host polls while a message is due, so that it sees the receipt promptly.
const DELIVERY_PACE: Duration = Duration::from_millis(10);
/// How often the host polls while a delivery is held up until a person acts.
const HELD_PACE: Duration = Duration::from_millis(500);

/// A message that is being typed to a built-in agent.
pub struct Delivery {
    message: MessageId,
    submitter: PromptSubmitter,
}

impl Host<'_> {
    /// Starts the delivery of a message whose line is on the agent's command line, and is not
    /// typed.
    pub(super) fn expect_receipt_for_first(&mut self, message: MessageId) -> Result<()> {
        self.record_offer(message).map(|()| self.await_receipt(message))
    }

    fn await_receipt(&mut self, message: MessageId) {
        let submitter = PromptSubmitter::already_submitted(briefs::line(message), Instant::now());
        self.delivery = Some(Delivery { message, submitter });
    }

    /// How soon to poll again for the sake of a delivery. `None` if no message is due.
    pub(super) fn delivery_pace(&self) -> Option<Duration> {
        let is_held = self.hold_reason().is_some();
        let is_due = !self.task.messages.queue.is_empty() && self.is_between_turns();
        is_due.then_some(if is_held { HELD_PACE } else { DELIVERY_PACE })
    }

    /// Captures the screen if a delivery needs it. This comes before the agent is observed, so that
    /// nothing is typed on a screen that the observer has not checked for a dialog.
    pub(super) fn capture_for_delivery(&mut self) {
        let is_typed_with_care =
            self.task.spec.agent.kind.is_built_in() && self.observer.inbox().is_none();
        if self.delivery_pace().is_none() || !is_typed_with_care {
            return;
        }
        let interval = match &self.delivery {
            Some(delivery) if self.task.messages.queue.first() == Some(&delivery.message) => {
                delivery.submitter.capture_interval(Instant::now())
            }
            _ => Duration::ZERO,
        };
        self.screen_cache.capture_if_due(interval);
    }

    /// Takes the next step in delivering the oldest queued message, if there is one.
    pub(super) fn deliver(&mut self) -> Result<()> {
        if self.owes_enter {
            self.runner.press(self.pane, Key::Enter)?;
            self.owes_enter = false;
        }
        let now = Instant::now();
        let Some(&message) = self.task.messages.queue.first() else { return Ok(()) };
        let between_turns = self.is_between_turns();
        if between_turns && !self.task.spec.agent.kind.is_built_in() {
            return self.type_to_command_agent(message);
        }
        let is_offered = self.delivery.as_ref().is_some_and(|it| it.message == message);
        if let Some(inbox) = self.observer.inbox().filter(|_| !is_offered).map(Path::to_owned) {
            return if between_turns { self.put_in_inbox(message, &inbox) } else { Ok(()) };
        }
        let pause = self.observer.pause_before_submit();
        let fresh = || Delivery {
            message,
            submitter: PromptSubmitter::new(briefs::line(message), pause, now),
        };
        let delivery = self.delivery.get_or_insert_with(fresh);
        if delivery.message != message {
            *delivery = fresh();
        }
        let submitter = &mut delivery.submitter;
        if !between_turns {
            submitter.restart_timeouts(now);
            return Ok(());
        }
        let prompt = match self.screen_cache.current() {
            // Only the receipt is awaited, whatever the pane shows.
            _ if self.observer.inbox().is_some() => Prompt::Empty,
            Some(screen) => self.observer.prompt(screen),
            None => return Ok(()),
        };
        match submitter.step(&prompt, now) {
            Step::Paste => {
                tracing::info!("typing the line for {}", message.file_name());
                self.record_offer(message)?;
                self.runner.paste(self.pane, &briefs::line(message))?;
            }
            Step::Submit => {
                tracing::info!("submitting the line for {}", message.file_name());
                match self.observer.submit_key() {
                    SubmitKey::Encoded(sequence) => {
                        self.runner.send_sequence(self.pane, &sequence)?
                    }
                    SubmitKey::Enter => self.runner.press(self.pane, Key::Enter)?,
                    SubmitKey::Unusable(setting) => {
                        let reason = HoldReason::NoSubmitKey(setting);
                        submitter.give_up(reason.clone());
                        self.hold(message, &reason);
                    }
                }
            }
            Step::Hold(reason) => self.hold(message, &reason),
            Step::Wait => {}
        }
        self.commit()
    }

    fn put_in_inbox(&mut self, message: MessageId, inbox: &Path) -> Result<()> {
        tracing::info!("putting the line for {} in the inbox", message.file_name());
        self.record_offer(message)?;
        files::replace_atomically(inbox, &briefs::line(message))?;
        self.await_receipt(message);
        Ok(())
    }

    /// Records why the message is held up, unless that is the reason on record.
    fn hold(&mut self, message: MessageId, reason: &HoldReason) {
        let record = self.task.session.conversation.as_ref().map(|it| it.record.as_path());
        let text = reason.describe(record.filter(|record| record.exists()));
        if self.hold_reason() == Some(&text) {
            return;
        }
        if *reason == HoldReason::NoReceipt {
            tracing::warn!("{} has no receipt: {}", message.file_name(), reason.cause());
            self.record(WorkerEvent::ReceiptMissing(text));
        } else {
            tracing::warn!("{} is not delivered: {}", message.file_name(), reason.cause());
            self.record(WorkerEvent::DeliveryHeld(text));
        }
    }

    /// Types a message's line to a command agent, which gives no receipt. The turn is recorded
    /// after the paste and before the Enter. So if the paste fails, the message is still queued,
    /// and if the Enter fails, `owes_enter` makes the next pass press it again.
    fn type_to_command_agent(&mut self, message: MessageId) -> Result<()> {
        tracing::info!("typing the line for {}", message.file_name());
        self.restore_file(message)?;
        self.runner.paste(self.pane, &briefs::line(message))?;
        self.owes_enter = true;
        self.record_offer(message)?;
        // This presses the Enter.
        self.deliver()
    }

    /// Commits the fact that the agent is about to be given this message. That comes before the
    /// agent can act on the line, so that a crash cannot hide a delivery. A command agent gives no
    /// receipt, so its turn starts here.
    fn record_offer(&mut self, message: MessageId) -> Result<()> {
        self.restore_file(message)?;
        self.record(if self.task.spec.agent.kind.is_built_in() {
            WorkerEvent::MessageOffered(message)
        } else {
            WorkerEvent::TurnStarted {
                turn: self.task.next_turn(),
                answers: Some(message),
                is_unprompted: false,
            }
        });
        self.commit()
    }

    /// Puts the message's file back into the worktree if it is missing, as it is after `git clean
    /// -x`.
    fn restore_file(&self, message: MessageId) -> Result<()> {
        let file = self.task.spec.folder().join(message.file_name());
        if !files::is_present(&file) {
            std::fs::copy(self.ledger.dir.task(self.task.id).message(message), &file)
                .at("write", &file)?;
        }
        Ok(())
    }

    /// Whether both the agent and the ledger say that no turn is in progress.
    fn is_between_turns(&self) -> bool {
        self.observer.activity() == Activity::Idle && self.task.is_between_turns()
    }

    /// Why the delivery is held up, as it was last recorded.
    fn hold_reason(&self) -> Option<&String> {
        self.task.live_worker()?.held.as_ref()
    }
}
