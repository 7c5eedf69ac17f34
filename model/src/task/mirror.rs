//! Decides what an event from a far machine may change at home.
//!
//! A far machine is trusted to say what its worker did and what the checks gave, and with nothing else. So only
//! the events that are listed here get through, without any path, pane or command line.

use super::{Event, FarAnswer, FarEvent, FarRequest, RequestKind, Task};
use crate::accounts::{AccountId, Agent, AgentKind};
use crate::base::Cursor;
use crate::worker::WorkerEvent;

impl Task {
    /// The events to record at home for one event of the task's copy. `request_at` finds a pending request.
    ///
    /// The caller has to fetch the commits and the logs that an answer names.
    pub fn mirrored(
        &self,
        event: Event,
        request_at: impl FnOnce(Cursor) -> Option<FarRequest>,
    ) -> Vec<Event> {
        match event {
            Event::Worker(_, ref reported) if is_about_the_work(reported) => vec![event],
            Event::MessageQueued(message) | Event::RestartQueued(message)
                if self.is_new_message(message) && message.0 < u32::MAX =>
            {
                vec![event]
            }
            Event::Launching(worker) if worker.0 < u32::MAX => vec![event],
            Event::ReceiptFound(_)
            | Event::HandingOver(_)
            | Event::HandoverUndone
            | Event::SetUpAgain => vec![event],
            Event::Flaked(ref flake) if flake.commit.is_hash() => vec![event],
            Event::Reassigned { agent, .. } => {
                let agent = Box::new(self.description_of(*agent));
                vec![Event::Reassigned { agent, conversation: None }]
            }
            Event::Far(FarEvent::Begun { request, message: Some(message) })
                if message.0 < u32::MAX && self.awaits(request, RequestKind::Message) =>
            {
                let queued = match request_at(request) {
                    Some(FarRequest::Deliver { repair: Some(repair), .. }) => {
                        Event::SentBack { repair, message }
                    }
                    _ => Event::MessageQueued(message),
                };
                vec![event, queued]
            }
            Event::Far(FarEvent::Answered { request, answer, warnings })
                if self.far.request(request).is_some() =>
            {
                let answered =
                    |answer| Event::Far(FarEvent::Answered { request, answer, warnings });
                match answer {
                    FarAnswer::Verified(evidence) if self.awaits(request, RequestKind::Verify) => {
                        vec![Event::Verified(*evidence), answered(FarAnswer::Done)]
                    }
                    FarAnswer::Verified(_) => vec![answered(FarAnswer::Done)],
                    answer => vec![answered(answer)],
                }
            }
            _ => Vec::new(),
        }
    }

    /// What is kept at home of a far agent: enough to show it, and nothing by which to start it. Its account is
    /// told apart from those of this machine.
    pub fn description_of(&self, mut agent: Agent) -> Agent {
        match &mut agent.kind {
            AgentKind::Command { argv } => argv.clear(),
            // A described agent's settings may have its whole command line.
            AgentKind::BuiltIn(stored) => {
                stored.settings.as_object_mut().and_then(|fields| fields.remove("definition"));
            }
        }
        let profile = &mut agent.profile;
        (profile.wrapper, profile.config_dir) = (Vec::new(), None);
        profile.account = AccountId(format!("{}: {}", self.machine(), profile.account));
        Agent { extra_args: self.spec.asked.extra_args.clone(), ..agent }
    }

    fn awaits(&self, request: Cursor, kind: RequestKind) -> bool {
        self.far.request(request).is_some_and(|pending| pending.kind == kind)
    }
}

/// Whether the event says what the agent did, as opposed to where its pane or its transcript is.
fn is_about_the_work(event: &WorkerEvent) -> bool {
    match event {
        WorkerEvent::PaneOpened(_)
        | WorkerEvent::ConversationFound(_)
        | WorkerEvent::Requested(_)
        | WorkerEvent::Answered { .. } => false,
        WorkerEvent::TurnStarted { turn, .. } => turn.0 < u32::MAX,
        WorkerEvent::WorkerStarted
        | WorkerEvent::SetUp
        | WorkerEvent::MessageOffered(_)
        | WorkerEvent::DeliveryHeld(_)
        | WorkerEvent::ReceiptMissing(_)
        | WorkerEvent::TurnEnded { .. }
        | WorkerEvent::BackgroundEnded
        | WorkerEvent::BackgroundLeftRunning
        | WorkerEvent::Measured(_)
        | WorkerEvent::WentSilent { .. }
        | WorkerEvent::SilenceEnded
        | WorkerEvent::Noticed(_)
        | WorkerEvent::DialogOpened(_)
        | WorkerEvent::DialogClosed
        | WorkerEvent::WorkerEnded(_) => true,
    }
}
