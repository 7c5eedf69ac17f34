//! Carries queued messages to the agent, one at a time.

use std::time::{Duration, Instant};

use fleet_runners::Key;

use super::Host;
use super::submitter::{PromptSubmitter, Step};
use crate::agents::Activity;
use crate::briefs;
use crate::error::{IoContext, Result};
use fleet_model::{MessageId, WorkerEvent};

/// How often the agent's record is read while a receipt is due.
const AWAITING_RECEIPT: Duration = Duration::from_millis(10);

pub struct Delivery {
    message: MessageId,
    submitter: PromptSubmitter,
}

impl Host<'_> {
    pub(super) fn launched_with(&mut self, message: MessageId) -> Result<()> {
        self.offer(message)?;
        self.delivery = Some(Delivery {
            message,
            submitter: PromptSubmitter::launched(briefs::line(message), Instant::now()),
        });
        Ok(())
    }

    pub(super) fn delivery_pace(&self) -> Option<Duration> {
        let is_held = self.held().is_some();
        let is_due = !self.task.messages.queue.is_empty() && self.is_between_turns();
        is_due.then_some(if is_held { Duration::from_millis(500) } else { AWAITING_RECEIPT })
    }

    /// Comes before the agent is observed, so that nothing is typed on a screen it has not judged.
    pub(super) fn look_for_delivery(&mut self) {
        if self.delivery_pace().is_some() && self.task.spec.agent.kind.is_built_in() {
            let current = self
                .delivery
                .as_ref()
                .filter(|it| self.task.messages.queue.first() == Some(&it.message));
            self.screen_cache.every(
                current.map_or(Duration::ZERO, |it| it.submitter.look_every(Instant::now())),
            );
        }
    }

    pub(super) fn deliver(&mut self) -> Result<()> {
        if self.owes_enter {
            self.runner.press(self.pane, Key::Enter)?;
            self.owes_enter = false;
        }
        let now = Instant::now();
        let Some(&message) = self.task.messages.queue.first() else { return Ok(()) };
        let between_turns = self.is_between_turns();
        if between_turns && !self.task.spec.agent.kind.is_built_in() {
            return self.type_unconfirmed(message);
        }
        let fresh =
            || Delivery { message, submitter: PromptSubmitter::new(briefs::line(message), now) };
        let delivery = self.delivery.get_or_insert_with(fresh);
        if delivery.message != message {
            *delivery = fresh();
        }
        let submitter = &mut delivery.submitter;
        if !between_turns {
            submitter.agent_is_busy(now);
            return Ok(());
        }
        let Some(screen) = self.screen_cache.current() else { return Ok(()) };
        match submitter.step(&self.observer.prompt(screen), now) {
            Step::Paste => {
                tracing::info!("typing the line for {}", message.file_name());
                self.offer(message)?;
                self.runner.paste(self.pane, &briefs::line(message))?;
            }
            Step::Submit => {
                tracing::info!("submitting the line for {}", message.file_name());
                self.runner.press(self.pane, Key::Enter)?;
            }
            Step::Hold(reason) if self.held() != Some(&reason.describe()) => {
                tracing::warn!("{} is not delivered: {}", message.file_name(), reason.cause());
                self.note(WorkerEvent::DeliveryHeld(reason.describe()))
            }
            Step::Hold(_) | Step::Wait => {}
        }
        self.commit()
    }

    /// A command agent gives no receipt, so the Enter counts as one. Each step that fails is
    /// tried again, and until that Enter the message is still queued.
    fn type_unconfirmed(&mut self, message: MessageId) -> Result<()> {
        tracing::info!("typing the line for {}", message.file_name());
        self.restore_file(message)?;
        self.runner.paste(self.pane, &briefs::line(message))?;
        self.owes_enter = true;
        self.offer(message)?;
        self.deliver()
    }

    /// Comes before the line is given, so that a crash cannot hide a delivery.
    fn offer(&mut self, message: MessageId) -> Result<()> {
        self.restore_file(message)?;
        self.note(if self.task.spec.agent.kind.is_built_in() {
            WorkerEvent::MessageOffered(message)
        } else {
            WorkerEvent::TurnStarted { turn: self.task.next_turn(), answers: Some(message) }
        });
        self.commit()
    }

    /// The worker may have run `git clean -x` since the message was queued.
    fn restore_file(&self, message: MessageId) -> Result<()> {
        let file = self.task.spec.folder().join(message.file_name());
        if file.symlink_metadata().is_err() {
            std::fs::copy(self.ledger.dir.task(self.task.id).message(message), &file)
                .at("write", &file)?;
        }
        Ok(())
    }

    fn is_between_turns(&self) -> bool {
        self.observer.activity() == Activity::Idle && self.task.is_between_turns()
    }

    fn held(&self) -> Option<&String> {
        self.task.live_worker()?.held.as_ref()
    }
}
