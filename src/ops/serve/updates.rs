//! Tells home of each watched copy's new events, with the commits, logs and files that they name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use fleet_model::{
    CommitId, Cursor, Event, FarAnswer, FarCopy, FarEvent, Task, TaskId, WorkerEvent, WorkerExit,
    limits,
};

use super::Server;
use super::copies::find_copy;
use crate::error::{IoContext, Result};
use crate::git::Repo;
use crate::machines::protocol::{Address, Placed, Position, ToHome, Update};
use crate::machines::wire::Frame;
use crate::ops::context::{Context, view_of};
use crate::ops::{recovery, worktree};
use crate::system::{files, tail};

/// The files in which cgroup versions 2 and 1 count the processes that were killed for memory.
const MEMORY_EVENTS: [&str; 2] =
    ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

pub(super) struct Watch {
    /// The task's id at home.
    home_id: TaskId,
    /// What home has, or has on its way.
    position: Position,
}

impl Server<'_> {
    /// Begins to watch a copy, and sends at least one update, which tells home that the copy is there.
    pub(super) fn watch(
        &mut self,
        address: &Address,
        mut position: Position,
        is_placing: bool,
    ) -> Result<()> {
        let found = find_copy(self.cx, address)?.map(|task| recovery::recover(self.cx, task));
        let Some(task) = found.transpose()?.flatten() else {
            self.outbox.send(ToHome::Unknown(address.id));
            return Ok(());
        };
        let mut placed = None;
        if is_placing {
            let events = self.cx.ledger.events_after(task.id, Cursor::default())?;
            let imported =
                events.iter().find(|(_, it)| matches!(it, Event::Far(FarEvent::Imported { .. })));
            let begins_at = imported.map(|(cursor, _)| *cursor).unwrap_or_default();
            let is_new = position.ledger != self.ledger_id || position.cursor < begins_at;
            if is_new {
                position =
                    Position { ledger: self.ledger_id.clone(), cursor: begins_at, head: None };
            }
            let spec = &task.spec;
            let copy = FarCopy { worktree: spec.worktree.clone(), port: spec.port };
            placed = Some(Placed { agent: spec.agent.clone(), runner: spec.runner, copy, is_new });
        }
        self.watches.insert(task.id, Watch { home_id: address.id, position });
        self.send_update(task.id, placed, true)
    }

    pub(super) fn send_updates(&mut self) -> Result<()> {
        let cursor = self.cx.ledger.cursor()?;
        for id in self.cx.ledger.changed_since(self.cursor)? {
            self.send_update(id, None, false)?;
        }
        self.cursor = cursor;
        Ok(())
    }

    fn send_update(&mut self, id: TaskId, placed: Option<Placed>, is_first: bool) -> Result<()> {
        let (cx, Some(watch)) = (self.cx, self.watches.get_mut(&id)) else { return Ok(()) };
        let after = watch.position.cursor;
        let read = || Ok((cx.ledger.task(id)?, cx.ledger.events_after(id, after)?));
        let ((task, mut events), _) = cx.ledger.read_snapshot(read)?;
        if events.is_empty() && !is_first {
            return Ok(());
        }
        let mut position = watch.position.clone();
        position.cursor = events.last().map_or(after, |(cursor, _)| *cursor);
        let answers: Vec<_> = events.iter().filter_map(|(_, event)| answer_in(event)).collect();
        let ends_turn = |(_, event): &(_, Event)| {
            matches!(event, Event::Worker(_, WorkerEvent::TurnEnded { .. }))
        };
        let has_paused = !events.is_empty() && (task.is_at_rest() || events.iter().any(ends_turn));
        if task.spec.has_branch() && (has_paused || !answers.is_empty() || placed.is_some()) {
            position.head = view_of(cx, task.clone())?.head.or(position.head);
        }
        let pack = pack_for(cx, &task, &watch.position, &position, &answers);
        let is_removed = answers.iter().any(|answer| matches!(answer, FarAnswer::Removed(_)));
        let files = if is_removed { archive_of(cx, &task)? } else { None };
        let logs = logs_in(&answers);
        if let Some(known) = &mut self.memory_kills {
            events.iter_mut().for_each(|(_, event)| blame_memory(event, known));
        }
        watch.position = position.clone();
        let update = Update { task: watch.home_id, after, position, placed, events, logs };
        self.outbox.send(Frame { message: ToHome::Update(Box::new(update)), pack, files });
        if is_removed {
            self.watches.remove(&id);
        }
        Ok(())
    }
}

fn answer_in(event: &Event) -> Option<&FarAnswer> {
    match event {
        Event::Far(FarEvent::Answered { answer, .. }) => Some(answer),
        _ => None,
    }
}

/// The commits that home lacks. If git cannot pack them, home refuses the update of this one task.
fn pack_for(
    cx: &Context,
    task: &Task,
    before: &Position,
    now: &Position,
    answers: &[&FarAnswer],
) -> Option<File> {
    let saved = answers.iter().flat_map(|answer| match answer {
        FarAnswer::Saved(commits) | FarAnswer::Removed(commits) => &commits[..],
        _ => &[],
    });
    let haves: Vec<CommitId> =
        before.head.iter().chain([task.spec.first_commit()]).cloned().collect();
    let wants: Vec<_> =
        now.head.iter().chain(saved).filter(|it| !haves.contains(it)).cloned().collect();
    if wants.is_empty() {
        return None;
    }
    let repo = Repo::new(&task.spec.repo, cx.env());
    let pack = repo.pack_beyond(&wants, &haves).or_else(|_| repo.pack(&wants, &haves));
    pack.inspect_err(
        |error| tracing::warn!(task = %task.name(), "cannot pack its commits: {error}"),
    )
    .ok()
}

/// The files that retiring has moved out of the worktree. `None` if there are none.
fn archive_of(cx: &Context, task: &Task) -> Result<Option<File>> {
    let folder = worktree::archive_of(&cx.ledger, task);
    if files::children(&folder).is_empty() {
        return Ok(None);
    }
    let mut builder = tar::Builder::new(tempfile::tempfile().cannot("create a temporary file")?);
    builder.follow_symlinks(false);
    builder
        .append_dir_all(".", &folder)
        .and_then(|()| builder.into_inner())
        .at("send", &folder)
        .map(Some)
}

fn logs_in(answers: &[&FarAnswer]) -> BTreeMap<PathBuf, String> {
    let mut logs = BTreeMap::new();
    for answer in answers {
        let FarAnswer::Verified(evidence) = answer else { continue };
        let runs = evidence.old_tests.iter().chain(&evidence.proof).flat_map(|run| &run.checks);
        for check in evidence.checks.iter().chain(runs) {
            logs.insert(check.log.clone(), tail::last_text(&check.log, limits::OUTPUT as u64));
        }
    }
    logs
}

/// Adds the cause to a worker's end, if the kernel has killed a process of the pod for memory since the last one.
/// Kubernetes says nothing of that while the pod's first process lives.
fn blame_memory(event: &mut Event, known: &mut u64) {
    let Event::Worker(_, WorkerEvent::WorkerEnded(WorkerExit::Quit { how, .. })) = event else {
        return;
    };
    let counters: String =
        MEMORY_EVENTS.iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
    let kills =
        counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0);
    if std::mem::replace(known, kills) < kills {
        *how += " when its pod ran out of memory (OOMKilled)";
    }
}
