//! A task in JSON. Scripts depend on every name here.

use std::path::PathBuf;

use fleet_runners::RunnerKind;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::display;
use crate::ops::context::View;
use crate::ops::review::end_of_output;
use crate::ops::worker::Reply;
use fleet_model::{
    Branch, CheckOutcome, CheckResult, CommitId, Flake, Landing, MergeStage, ProfileName, State,
    Task, TaskName, TurnId, Verdict,
};

#[derive(Serialize)]
pub struct Row {
    name: TaskName,
    repo: PathBuf,
    state: State,
    verdict: Option<Verdict>,
    checks_run: usize,
    summary: String,
    alive: bool,
    silent: bool,
    turn: TurnId,
    queued: usize,
    agent: String,
    profile: ProfileName,
    model: Option<String>,
    permission_mode: Option<String>,
    runner: Option<RunnerKind>,
    pane: Option<String>,
    worktree: Option<PathBuf>,
    port: Option<u16>,
    branch: Option<Branch>,
    base: Option<CommitId>,
    head: Option<CommitId>,
    since: Timestamp,
    resets_at: Option<Timestamp>,
    flakes: Vec<Flake>,
    ticket: Option<fleet_model::Number>,
    pull_request: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dir: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merge: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<fleet_model::goal::Pause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(flatten)]
    extra: Map<String, Value>,
}

impl Row {
    pub fn of(view: &View) -> Self {
        let (task, spec) = (&view.task, &view.task.spec);
        let in_pane = Some(spec).filter(|spec| spec.headless.is_none());
        Self {
            name: spec.name.clone(),
            repo: spec.repo.root.clone(),
            state: task.state(),
            verdict: view.verdict(),
            checks_run: view.evidence().map_or(0, |evidence| evidence.checks.len()),
            summary: task.summary(),
            alive: task.live_worker().is_some(),
            silent: task.silence().is_some(),
            turn: task.session.turn.as_ref().map(|turn| turn.id).unwrap_or_default(),
            queued: task.messages.queue.len(),
            agent: spec.agent.name().into(),
            profile: spec.agent.profile.name.clone(),
            model: spec.agent.model.clone(),
            permission_mode: crate::agents::permission_mode(&spec.agent),
            runner: in_pane.map(|spec| spec.runner),
            pane: task.live_worker().and_then(|worker| Some(worker.pane.as_ref()?.id.clone())),
            worktree: Some(spec.headless.as_ref().map_or(&spec.worktree, |run| &run.folder).clone()).filter(|path: &PathBuf| path.is_absolute()),
            port: spec.port,
            branch: spec.has_branch().then(|| spec.branch.clone()),
            base: spec.has_branch().then(|| spec.base.clone()),
            head: view.head.clone(),
            since: task.since,
            resets_at: task.resets_at(),
            reason: display::reason(view),
            flakes: task.verification.flakes.clone(),
pause: task.goal.as_ref().and_then(|goal| goal.pauses.first().cloned()),
            ticket: task.ticket().map(|ticket| ticket.number),
            pull_request: task.remote.pr.as_ref().map(|pull| {
                json!({ "number": pull.number, "url": pull.url, "head": pull.shipped, "state": <&str>::from(&pull.status), "ci": <&str>::from(&pull.ci) })
            }),
            dir: spec.dir.clone(),
merge: task.merging.landing.as_ref().map(|landing| merge(task, landing)),
extra: Map::new(),
        }
    }

    pub fn planned(self) -> Self {
        Self { state: State::Planned, summary: "not started".into(), ..self }
    }

    pub fn with(mut self, field: &str, value: impl Serialize) -> Self {
        self.extra.insert(field.into(), json!(value));
        self
    }

    pub fn with_reply(self, reply: &Reply) -> Self {
        let review = reply.review.as_ref().map(|(review, _)| {
            let summary = review.end.as_ref().map(|end| &end.summary);
            json!({ "outcome": review.judgement(), "summary": summary, "head": review.head, "agent": review.agent, "profile": review.profile })
        });
        let row = reply.silent_screen.iter().fold(self, |row, screen| row.with("screen", screen));
        row.with("reply", reply.text.as_ref().ok())
            .with("why", reply.text.as_ref().err())
            .with("reply_to", reply.answers.map(|message| message.file_name()))
            .with("review", review)
            .with("findings", reply.review.as_ref().and_then(|(_, findings)| findings.as_ref()))
    }

    pub fn with_reason(self, reason: &str) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    pub fn with_checks(self, view: &View) -> Self {
        self.with("checks", checks(view.evidence().map_or(&[], |evidence| &evidence.checks)))
    }

    /// The commands that merge print `merge` even if there has been none.
    pub fn with_landing(self) -> Self {
        Self { merge: Some(self.merge.unwrap_or_default()), ..self }
    }

    pub fn with_run_settings(self, task: &Task) -> Self {
        let Some(settings) = &task.run.settings else { return self };
        self.with("after", &settings.after).with("into", &settings.into)
    }
}

fn merge(task: &Task, landing: &Landing) -> Value {
    let (files, with, results): (&[_], &[_], &[_]) = match &landing.stage {
        MergeStage::Conflicted { files, with } => (files, with, &[]),
        MergeStage::MergeFailed { checks, with } => (&[], with, checks),
        _ => Default::default(),
    };
    let stage = if task.is_merge_undone() { "merge_undone" } else { <&str>::from(&landing.stage) };
    json!({ "stage": stage, "into": landing.into, "commit": task.merged_commit(), "conflicts": files, "with": with, "checks": checks(results) })
}

pub fn checks(results: &[CheckResult]) -> Vec<Value> {
    let check = |result: &CheckResult| {
        let exit_code = match result.outcome {
            CheckOutcome::Exited(code) => Some(code),
            CheckOutcome::TimedOut => None,
        };
        json!({
            "command": result.command,
            "passed": result.passed(),
            "exit_code": exit_code,
            "timed_out": exit_code.is_none(),
            "seconds": result.millis as f64 / 1000.0,
            "output": end_of_output(result),
            "log": result.log,
            "dir": result.dir,
        })
    };
    results.iter().map(check).collect()
}
