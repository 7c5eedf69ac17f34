//! Records events.
//!
//! Each write is one transaction, which appends the events and updates the tasks' cached rows.
//! After the commit, it wakes the processes that are waiting for a change.

use std::path::PathBuf;
use std::sync::Arc;

use fleet_model::{Cursor, Event, Phase, Spec, Task, TaskId};
use jiff::Timestamp;
use rusqlite::{Transaction, TransactionBehavior, params};

use super::{Ledger, history, schema};
use crate::error::{Code, Error, Result};
use crate::system::lock::Lock;
use crate::system::wake_pipe;

/// Chooses the first port of a task's block, given the first ports of the blocks that are taken.
/// `None` gives the task no ports.
pub type PickPort = fn(&[u16]) -> Result<Option<u16>>;

/// The task that [`Ledger::register`] records events for.
pub enum TaskEntry {
    /// A task that the ledger already has.
    Known(TaskId),
    /// A task to add as planned.
    New(Box<Spec>),
}

/// An open transaction that holds the ledger's write lock. Dropping it rolls it back.
pub(super) struct WriteTransaction<'a> {
    pub transaction: Transaction<'a>,
    /// The newest event from before the transaction.
    began_at: Cursor,
}

impl Ledger {
    /// Appends the events that `decide` returns, and returns the updated task. Nobody else can
    /// write while `decide` runs, so the task that it is given stays current.
    pub fn update(
        &self,
        id: TaskId,
        decide: impl FnOnce(&Task) -> Result<Vec<Event>>,
    ) -> Result<Task> {
        let writing = self.begin_write()?;
        let task = self.task(id)?;
        let events = decide(&task)?;
        if events.is_empty() { Ok(task) } else { self.append_and_commit(writing, task, events) }
    }

    /// Appends one event, whatever the task's state, and returns the updated task.
    pub fn record(&self, id: TaskId, event: Event) -> Result<Task> {
        self.update(id, |_| Ok(vec![event]))
    }

    /// Adds a task that is about to be spawned, and returns it with its operation lock. The lock is
    /// taken before the commit, so that recovery never mistakes the spawn for an interrupted one.
    pub fn create(&self, mut spec: Spec, pick_port: PickPort) -> Result<(Task, Lock)> {
        let writing = self.begin_write()?;
        spec.port = pick_port(&self.ports()?)?;
        let task = Task::new(self.insert(&spec)?, spec.clone(), Timestamp::now());
        let lock = Lock::acquire(&self.dir.task(task.id).operation_lock())?;
        let task = self.append_and_commit(writing, task, vec![Event::Created(Box::new(spec))])?;
        Ok((task, lock))
    }

    /// Like [`Self::create`], for a task that was planned. The caller holds its operation lock.
    pub fn begin(&self, id: TaskId, mut spec: Spec, pick_port: PickPort) -> Result<Task> {
        self.update(id, |task| {
            if task.phase != Phase::Planned {
                let problem = format!("{} is {}", task.name(), task.state());
                return Err(Error::new(Code::NameInUse, problem));
            }
            spec.port = pick_port(&self.ports()?)?;
            Ok(vec![Event::Created(Box::new(spec))])
        })
    }

    /// Adds or changes several tasks in one transaction, and returns their ids in order.
    pub fn register(&self, entries: Vec<(TaskEntry, Vec<Event>)>) -> Result<Vec<TaskId>> {
        let writing = self.begin_write()?;
        let mut hosts_to_wake = Vec::new();
        let mut ids = Vec::new();
        let mut long_briefs = Vec::new();
        for (entry, mut events) in entries {
            let new_brief = share_long_brief(&mut events, &long_briefs);
            let task = match entry {
                TaskEntry::Known(id) => self.task(id)?,
                TaskEntry::New(spec) => Task::planned(self.insert(&spec)?, *spec, Timestamp::now()),
            };
            let task = self.append(task, events, &mut hosts_to_wake)?;
            long_briefs.extend(new_brief.zip(task.run.request));
            ids.push(task.id);
        }
        self.commit_and_wake(writing, &hosts_to_wake)?;
        Ok(ids)
    }

    /// Adds an empty row for a new task, which [`Self::append`] then fills in.
    fn insert(&self, spec: &Spec) -> Result<TaskId> {
        self.ensure_free(&spec.repo.git_dir, &spec.name)?;
        let insert = "INSERT INTO tasks (git_dir, name, folded) VALUES (?, ?, '')";
        let values = params![spec.repo.git_dir.to_string_lossy(), spec.name.as_str()];
        Ok(TaskId(self.connection.prepare_cached(insert)?.insert(values)?))
    }

    /// Takes the write lock. Fails if a newer fleet has upgraded the ledger since it was opened.
    pub(super) fn begin_write(&self) -> Result<WriteTransaction<'_>> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        schema::check_format(&transaction)?;
        Ok(WriteTransaction { transaction, began_at: self.cursor()? })
    }

    fn append_and_commit(
        &self,
        writing: WriteTransaction,
        task: Task,
        events: Vec<Event>,
    ) -> Result<Task> {
        let mut hosts_to_wake = Vec::new();
        let task = self.append(task, events, &mut hosts_to_wake)?;
        self.commit_and_wake(writing, &hosts_to_wake)?;
        Ok(task)
    }

    /// Appends events inside the caller's transaction, and returns the updated task. Adds the wake
    /// pipe of each affected host to `hosts_to_wake`.
    ///
    /// A helper (a reviewer or planner) is a task of its own. What these events mean for the task's
    /// helper, or for the task that it serves, is recorded too, so that the two never disagree.
    pub(super) fn append(
        &self,
        mut task: Task,
        events: Vec<Event>,
        hosts_to_wake: &mut Vec<PathBuf>,
    ) -> Result<Task> {
        let at = Timestamp::now();
        let helper_before = running_helper_id(&task);
        self.apply_and_log(&mut task, &events, at)?;
        if events.contains(&Event::SpawnUndone) && task.phase == Phase::Spawning {
            self.connection.execute("DELETE FROM tasks WHERE id = ?", [task.id.0])?;
        } else {
            self.store(&task)?;
        }
        if let Some(worker) = task.live_worker() {
            hosts_to_wake.push(self.dir.task(task.id).worker(worker.id).wake_pipe());
        }

        // Dismiss a helper that the task no longer waits for.
        if let Some(helper_id) = helper_before
            && running_helper_id(&task) != helper_before
            && let Some(helper) = self.try_task(helper_id)?
        {
            self.append(helper, vec![Event::Dismissed], hosts_to_wake)?;
        }
        // If this task is a helper, report to the task that it serves. That may dismiss the helper,
        // so its row is read again.
        if let Some(helper) = &task.spec.helper
            && let Some(served) = self.try_task(helper.serves)?
            && let Some(report) = task.event_for_served(&served, &events, at)
        {
            self.append(served, vec![report], hosts_to_wake)?;
            return Ok(self.try_task(task.id)?.unwrap_or(task));
        }
        Ok(task)
    }

    /// Applies each event to `task`, and adds it to the log with the state that it leaves.
    fn apply_and_log(&self, task: &mut Task, events: &[Event], at: Timestamp) -> Result<()> {
        let mut cursor = self.cursor()?;
        for event in events {
            cursor.0 += 1;
            let earlier_alert = task.alert();
            task.apply(event, cursor, at);
            // A helper raises no alert itself, since its question alerts on the task that it
            // serves.
            // A task with no worker is stopped for a moment after it is given a message, until the
            // same command launches one.
            let precedes_launch = task.live_worker().is_none()
                && matches!(
                    event,
                    Event::MessageQueued(_) | Event::RestartQueued(_) | Event::SentBack { .. }
                );
            let needs_you = task.spec.helper.is_none()
                && !precedes_launch
                && task.has_new_alert(earlier_alert, cursor)
                && !history::repeats_obstruction(&self.connection, task, event)?;
            self.update_account(&task.spec.agent, event, at)?;
            let state = task.state();
            tracing::debug!(task = %task.name(), "recording {}; the task is {state}", event.name());
            history::append(&self.connection, task, event, cursor, at, needs_you)?;
        }
        Ok(())
    }

    /// Commits, and then wakes the waiting commands, the given hosts and the notifiers.
    pub(super) fn commit_and_wake(
        &self,
        writing: WriteTransaction,
        hosts: &[PathBuf],
    ) -> Result<()> {
        let channels = self.queue_notifications(writing.began_at)?;
        writing.transaction.commit()?;
        wake_pipe::wake_all(&self.dir.waiters());
        for host in hosts {
            // A host that is not listening yet reads the ledger when it starts.
            let _ = wake_pipe::wake(host);
        }
        if let Some(notifier) = &self.notifier {
            for channel in channels {
                notifier.start_delivery(channel);
            }
        }
        Ok(())
    }
}

/// If `events` plan a task with a long brief that is among those `stored`, makes them refer to the event that
/// has it. If the brief is long and new, returns it.
fn share_long_brief(events: &mut [Event], stored: &[(Arc<str>, Cursor)]) -> Option<Arc<str>> {
    const LONG: usize = 64 << 10;
    let request = events.iter_mut().find_map(|event| match event {
        Event::Planned { request, .. } if request.text.len() >= LONG => Some(request),
        _ => None,
    })?;
    let Some((_, cursor)) = stored.iter().find(|(text, _)| Arc::ptr_eq(text, &request.text)) else {
        return Some(request.text.clone());
    };
    (request.text, request.text_at) = (Arc::default(), Some(*cursor));
    None
}

fn running_helper_id(task: &Task) -> Option<TaskId> {
    task.running_helper().map(|job| job.helper)
}
