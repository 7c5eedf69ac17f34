//! What the ledger at home knows of a task on a far machine, and the requests that are on their way there.

use serde::{Deserialize, Serialize};

use super::{FarCopy, FarEvent, FarFault, FarRequest, Phase, State, Task};
use crate::base::{Cursor, FarKey, MachineName};

/// Where a task's copy is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub machine: MachineName,
    pub key: FarKey,
    /// The name of the far machine's clone of the repository.
    pub clone: String,
    /// Whether the copy has a pod to itself, which takes the worktree with it when it ends.
    pub is_pod: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FarState {
    /// `None` until the task is placed, and again once its copy is lost or removed.
    pub copy: Option<FarCopy>,
    /// The requests that have no answer yet, oldest first.
    pub pending: Vec<PendingRequest>,
    /// Why the copy cannot be reached.
    pub obstacle: Option<String>,
    /// Why no copy could be made, or why the copy could not take a message.
    pub fault: Option<FarFault>,
    /// Why the last copy is gone, until there is a new one.
    pub loss: Option<String>,
    pub notice: Option<String>,
    /// The refs that have what removed copies held beyond the branch.
    pub rescue_refs: Vec<String>,
}

impl FarState {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn request(&self, id: Cursor) -> Option<&PendingRequest> {
        self.pending.iter().find(|request| request.id == id)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PendingRequest {
    pub id: Cursor,
    pub kind: RequestKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    /// It only has to start a worker. A message becomes this once the copy has queued it.
    Start,
    Message,
    Verify,
    Other,
}

impl PendingRequest {
    /// Whether the request waits for a cut link to come back. Any other is withdrawn, since nobody wants a key
    /// pressed or a worker ended hours after they asked.
    pub fn is_durable(&self) -> bool {
        matches!(self.kind, RequestKind::Start | RequestKind::Message)
    }
}

impl Task {
    pub fn is_far(&self) -> bool {
        self.spec.placement.is_some()
    }

    pub fn machine(&self) -> MachineName {
        self.spec.placement.as_ref().map_or_else(MachineName::local, |it| it.machine.clone())
    }

    pub fn is_reachable(&self) -> bool {
        self.far.obstacle.is_none()
    }

    /// Whether a new worker could go on with the last one's conversation. Only the copy of a far task knows
    /// where that is.
    pub fn has_conversation(&self) -> bool {
        let is_far_built_in = self.far.copy.is_some() && self.spec.agent.kind.is_built_in();
        self.session.conversation.is_some() || (is_far_built_in && self.session.turn.is_some())
    }

    /// Whether the task keeps a pod running.
    pub fn holds_pod(&self) -> bool {
        self.far.copy.is_some() && self.spec.placement.as_ref().is_some_and(|it| it.is_pod)
    }

    /// Whether the task has a copy, or a request is waiting for one to be made.
    pub fn wants_copy(&self) -> bool {
        let is_asked_for = !self.far.pending.is_empty() && self.far.fault.is_none();
        self.retirement().is_none() && (self.far.copy.is_some() || is_asked_for)
    }

    /// Whether something may happen to the copy that the ledger at home has to learn of.
    pub fn needs_link(&self) -> bool {
        self.wants_copy()
            && (self.live_worker().is_some()
                || !self.far.pending.is_empty()
                || !self.is_reachable()
                || self.holds_pod()
                || self.spec.helper.is_some())
    }

    /// The requests that may be sent now. Nothing overtakes a message or the start of a worker.
    pub fn sendable_requests(&self) -> &[PendingRequest] {
        let pending = &self.far.pending;
        let first_durable = pending.iter().position(PendingRequest::is_durable);
        &pending[..first_durable.map_or(pending.len(), |index| index + 1)]
    }

    /// How many messages have yet to reach the copy.
    pub fn messages_on_their_way(&self) -> usize {
        self.far.pending.iter().filter(|request| request.kind == RequestKind::Message).count()
    }

    /// Corrects the worker's state for what has not reached the far machine yet.
    pub(super) fn with_far_state(&self, own: (State, String)) -> (State, String) {
        if let Some(FarFault { message, hint, .. }) = &self.far.fault {
            let hint = hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
            return (State::Failed, format!("{message}{hint}"));
        }
        let is_busy = matches!(own.0, State::Running | State::Waiting);
        if is_busy || !self.far.pending.iter().any(PendingRequest::is_durable) {
            return own;
        }
        match self.messages_on_their_way() {
            0 => (State::Running, "starting".into()),
            _ => (State::Running, format!("a message is on its way to {}", self.machine())),
        }
    }

    /// What goes before the summary of a task whose copy cannot be reached or is gone.
    pub(super) fn far_prefix(&self) -> String {
        match (&self.far.obstacle, &self.far.loss) {
            _ if self.retirement().is_some() => String::new(),
            (Some(why), _) if self.far.copy.is_none() => format!("{why}: "),
            (Some(why), _) => format!("unreachable ({why}): "),
            (None, Some(why)) if !self.is_merged() => format!("{why}: "),
            (None, _) => String::new(),
        }
    }

    pub(super) fn apply_far_event(&mut self, event: &FarEvent, cursor: Cursor) {
        if let FarEvent::Imported { session, messages } = event {
            if self.phase == Phase::Spawning && self.spec.copy_of.is_some() {
                (self.session, self.messages) = ((**session).clone(), (**messages).clone());
                self.phase = Phase::Active;
            }
            return;
        }
        if !self.is_far() {
            return;
        }
        let far = &mut self.far;
        match event {
            FarEvent::Requested(request) => self.add_request(request, cursor),
            FarEvent::Begun { request, .. } => {
                let is_its = |it: &&mut PendingRequest| it.id == *request;
                if let Some(begun) =
                    far.pending.iter_mut().find(is_its).filter(|it| it.is_durable())
                {
                    begun.kind = RequestKind::Start;
                }
            }
            FarEvent::Answered { request, .. } => far.pending.retain(|it| it.id != *request),
            FarEvent::Placed { agent, runner, copy } => {
                (far.copy, far.loss) = (Some(copy.clone()), None);
                self.spec.asked.agent = Some(agent.name().into());
                (self.spec.agent, self.spec.runner) = ((**agent).clone(), *runner);
                self.phase = Phase::Active;
            }
            FarEvent::NotPlaced(fault) => {
                (far.fault, far.obstacle) = (Some(fault.clone()), None);
                far.pending.retain(PendingRequest::is_durable);
            }
            FarEvent::Unreachable(why) => far.obstacle = Some(why.clone()),
            FarEvent::Reachable => far.obstacle = None,
            FarEvent::Lost(why) => {
                (far.copy, far.obstacle, far.loss) = (None, None, Some(why.clone()))
            }
            FarEvent::Removed { rescue_refs } => {
                (far.copy, far.obstacle) = (None, None);
                far.rescue_refs.extend(rescue_refs.iter().cloned());
            }
            FarEvent::Noted(text) => far.notice.clone_from(text),
            FarEvent::Imported { .. } => {}
        }
    }

    fn add_request(&mut self, request: &FarRequest, id: Cursor) {
        let kind = match request {
            FarRequest::Start => RequestKind::Start,
            FarRequest::Deliver { .. } => RequestKind::Message,
            FarRequest::Verify { .. } => RequestKind::Verify,
            _ => RequestKind::Other,
        };
        if kind == RequestKind::Message {
            self.reopen();
        }
        self.far.fault = None;
        self.far.pending.push(PendingRequest { id, kind });
    }

    /// Drops any request to verify, whose evidence would be for terms that the task no longer has.
    pub(super) fn withdraw_verification(&mut self) {
        self.far.pending.retain(|request| request.kind != RequestKind::Verify);
    }
}
