//! Builds tasks for tests, one event at a time.

use std::time::Duration;

use jiff::Timestamp;

use crate::accounts::{
    Agent, AgentKind, BuiltInSettings, Choices, OnLimit, Profile, ProfileSource,
};
use crate::base::{Branch, CommitId, Cursor, MessageId, RunnerKind, TaskId, TurnId, WorkerId};
use crate::review::Acceptance;
use crate::task::{Event, RepoPaths, Spec, Task};
use crate::worker::{Dialog, DialogKind, TurnEnding, WorkerEvent};

pub fn spec(name: &str) -> Spec {
    Spec {
        name: name.parse().unwrap(),
        repo: RepoPaths { git_dir: "/app/.git".into(), root: "/app".into() },
        base: CommitId("base".into()),
        base_ref: None,
        branch: Branch(format!("fleet/{name}")),
        worktree: format!("/trees/{name}").into(),
        acceptance: Acceptance {
            needs_commit: true,
            scope: Vec::new(),
            checks: Vec::new(),
            configured_checks: Some(Vec::new()),
            check_timeout: Duration::from_secs(60),
        },
        push_to: None,
        setup: Vec::new(),
        port: None,
        silent_after: None,
        asked: Choices::default(),
        agent: Agent {
            kind: AgentKind::BuiltIn(BuiltInSettings {
                agent: "claude".into(),
                settings: serde_json::json!({ "mode": "acceptEdits", "allow": [] }),
            }),
            profile: profile("default"),
            model: None,
            effort: None,
            mcp: false,
            extra_args: Vec::new(),
            is_read_only: false,
        },
        on_limit: OnLimit::Handover,
        runner: RunnerKind::Tmux,
        headless: None,
        helper: None,
        dir: None,
        spawned_by: None,
    }
}

pub fn profile(name: &str) -> Profile {
    Profile {
        name: name.into(),
        agent: "claude".into(),
        is_built_in: true,
        account: name.into(),
        source: ProfileSource::Config,
        config_dir: None,
        wrapper: Vec::new(),
        model: None,
    }
}

pub fn permission(text: &str) -> WorkerEvent {
    WorkerEvent::DialogOpened(Dialog { kind: DialogKind::Permission, text: text.into() })
}

#[derive(Debug, Clone)]
pub struct TaskBuilder {
    pub task: Task,
    pub cursor: Cursor,
}

impl TaskBuilder {
    pub fn started() -> Self {
        let task = Task::new(TaskId(1), spec("t"), Timestamp::UNIX_EPOCH);
        Self { task, cursor: Cursor(1) }
            .record(Event::Launching(WorkerId(1)))
            .then(WorkerEvent::WorkerStarted)
    }

    pub fn working() -> Self {
        Self::started()
            .then(WorkerEvent::TurnStarted { turn: TurnId(1), answers: Some(MessageId::BRIEF) })
    }

    pub fn record(mut self, event: Event) -> Self {
        self.cursor.0 += 1;
        self.task.apply(&event, self.cursor, Timestamp::UNIX_EPOCH);
        self
    }

    pub fn then(self, event: WorkerEvent) -> Self {
        let worker = self.task.session.worker.as_ref().unwrap().id;
        self.record(Event::Worker(worker, event))
    }

    pub fn reply(self, text: &str) -> Self {
        let turn = self.task.session.turn.as_ref().unwrap().id;
        self.then(WorkerEvent::TurnEnded {
            turn,
            ending: TurnEnding::Replied(text.into()),
            background: None,
        })
    }

    pub fn send(self) -> Self {
        let message = self.task.messages.next;
        self.record(Event::MessageQueued(message))
    }
}
