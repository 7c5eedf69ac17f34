//! The link: the one process that is connected to a far machine, for all commands and all repositories.
//!
//! It has no plan of its own. For each task on the machine, it sends the requests that the ledger shows as pending,
//! and records what comes back. So it may be killed at any time, and the next command starts another. It ends by
//! itself once no task has a worker there.

mod closing;
mod mirror;
mod order;
mod queries;
mod receive;
mod session;
mod survey;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use fleet_model::{Cursor, Event, FarEvent, FarRequest, MachineName, Task, TaskId};

use self::queries::OpenQuery;
use self::session::{Connector, Progress, Report, Session, Site};
pub use self::survey::{MachineReport, survey};
use crate::error::{Code, Error, Result};
use crate::home::LinkDir;
use crate::ledger::{RECHECK, Retired};
use crate::machines::protocol::{Address, ToFar};
use crate::ops::context::Context;
use crate::ops::far::LinkStatus;
use crate::ops::recovery::{self, RetireMode};
use crate::system::files;
use crate::system::lock::{self, Lock};
use crate::system::wake_pipe::{WakePipe, wake_all};

/// How long the link stays when nothing needs it, so that the next command finds it connected.
const LINGER: Duration = Duration::from_secs(30);
/// How long the link tries to reach a machine. The next command that looks at the tasks starts it again.
const LONGEST_OUTAGE: Duration = Duration::from_mins(10);

struct Link<'a> {
    cx: &'a Context,
    machine: &'a MachineName,
    dir: LinkDir,
    connector: Connector,
    reports: Receiver<Report>,
    /// The machine's tasks that have a copy or want one, as of `cursor`.
    tasks: HashMap<TaskId, Task>,
    cursor: Cursor,
    /// The tasks that may have something to be sent.
    due: HashSet<TaskId>,
    sessions: HashMap<Site, Session>,
    queries: HashMap<String, OpenQuery>,
    status: (LinkStatus, Instant),
    needed_at: Instant,
}

/// Runs the machine's link, unless another process does.
pub fn run(cx: &Context, machine: &MachineName) -> Result<()> {
    let dir = cx.ledger.dir.link(machine);
    let _only_link = loop {
        match Lock::try_acquire(&dir.lock())? {
            Some(lock) => break lock,
            None if lock::is_held(&dir.lock())? => return Ok(()),
            // A command had the lock only for a moment, to see whether a link is running.
            None => {}
        }
    };
    let pipe_path = cx.ledger.dir.link_wake_pipe(machine);
    files::remove_tree(&pipe_path.with_extension("new"))?;
    let wake_pipe = Arc::new(WakePipe::create(pipe_path)?);
    let (sender, reports) = mpsc::channel();
    let mut link = Link {
        connector: Connector::new(cx, machine, sender, wake_pipe.clone())?,
        cx,
        machine,
        dir,
        reports,
        tasks: HashMap::new(),
        cursor: cx.ledger.cursor()?,
        due: HashSet::new(),
        sessions: HashMap::new(),
        queries: HashMap::new(),
        status: (LinkStatus::Connecting, Instant::now()),
        needed_at: Instant::now(),
    };
    for task in cx.ledger.tasks(None, Retired::Exclude)? {
        link.take_note(task.id, Some(task))?;
    }
    link.connector.look_for_pods();
    // Without its lock file, as when the state folder has been deleted, no command could find this link.
    while link.dir.lock().exists() {
        link.pass()?;
        if link.is_over() {
            break;
        }
        wake_pipe.wait(Some(link.sleep_time()));
    }
    Ok(())
}

impl Link<'_> {
    fn pass(&mut self) -> Result<()> {
        while let Ok(report) = self.reports.try_recv() {
            self.read_changes()?;
            self.handle(report)?;
        }
        self.read_changes()?;
        for id in std::mem::take(&mut self.due) {
            self.advance(id)?;
        }
        self.tend_queries()?;
        self.tend_sessions()?;
        self.write_status()
    }

    fn read_changes(&mut self) -> Result<()> {
        let cursor = self.cx.ledger.cursor()?;
        for id in self.cx.ledger.changed_since(self.cursor)? {
            // A task that cannot be read is left as it was, and above all keeps its pod.
            if let Ok(task) = self.cx.ledger.try_task(id) {
                self.take_note(id, task)?;
            }
        }
        self.cursor = cursor;
        Ok(())
    }

    /// Takes in a task as the ledger has it now. `None` means that its spawn has been undone.
    fn take_note(&mut self, id: TaskId, task: Option<Task>) -> Result<()> {
        let task = task.filter(|task| task.machine() == *self.machine);
        if let Some(helper) = &task
            && helper.helpers.is_dismissed
            && helper.far.copy.is_none()
            && helper.retirement().is_none()
        {
            recovery::mark_retired(&self.cx.ledger, helper, RetireMode::IfSafe)?;
        }
        let task = task.filter(Task::wants_copy);
        if let Some(earlier) = self.tasks.remove(&id)
            && task.as_ref().is_none_or(|task| task.spec.placement != earlier.spec.placement)
        {
            self.let_go(&earlier)?;
        }
        if let Some(task) = task {
            self.tasks.insert(id, task);
            self.due.insert(id);
        }
        Ok(())
    }

    /// Stops following a task that wants no copy any more. Whatever its pod had is at home by now.
    fn let_go(&mut self, task: &Task) -> Result<()> {
        let site = Site::of(task);
        let Some(session) = self.sessions.get_mut(&site) else { return Ok(()) };
        session.tasks.remove(&task.id);
        if let Site::Pod(owner) = &site {
            self.connector.delete_pod(owner.clone(), session);
            self.fail_queries(
                &site,
                &Error::new(Code::NoWorker, "its pod has been given back").into(),
            )?;
        }
        Ok(())
    }

    /// Takes the next step for one task: to connect, to open it on the far side, or to send its requests.
    fn advance(&mut self, id: TaskId) -> Result<()> {
        let Some(task) = self.tasks.get(&id).filter(|task| task.needs_link()) else {
            return Ok(());
        };
        let ledger = &self.cx.ledger;
        let session = self.sessions.entry(Site::of(task)).or_default();
        let Some(sender) = session.sender() else {
            session.note_requests(task);
            if let Some(why) = session.obstacle.clone().filter(|_| task.is_reachable()) {
                ledger.record(id, Event::Far(FarEvent::Unreachable(why)))?;
            }
            return Ok(());
        };
        let newest_request = task.far.pending.last().map(|request| request.id);
        if session
            .tasks
            .get(&id)
            .is_some_and(|it| it.refused_at.is_some_and(|at| Some(at) < newest_request))
        {
            session.tasks.remove(&id);
        }
        let Some(progress) = session.tasks.get_mut(&id) else {
            session.tasks.insert(id, Progress::default());
            match Address::of(task).filter(|_| task.far.copy.is_some()) {
                Some(task) => {
                    let position = ledger.mirrored(id)?.position;
                    let _ = sender.send(ToFar::Watch { task, position }.into());
                }
                None => self.connector.send(task, None, None, sender),
            }
            return Ok(());
        };
        if !progress.is_open {
            return Ok(());
        }
        if task.helpers.is_dismissed && task.far.pending.is_empty() && !progress.is_being_removed {
            progress.is_being_removed = true;
            ledger
                .record(id, Event::Far(FarEvent::Requested(FarRequest::Remove { head: None })))?;
        }
        if task.far.fault.is_some() {
            progress.sent.clear();
            return Ok(());
        }
        for request in task.sendable_requests() {
            if progress.sent.insert(request.id) {
                self.connector.send(task, Some(request.id), None, sender.clone());
            }
        }
        Ok(())
    }

    /// Closes the connections that have gone silent, and tries again those whose time has come.
    fn tend_sessions(&mut self) -> Result<()> {
        let silent: Vec<_> = self
            .sessions
            .iter()
            .filter_map(|(site, it)| Some((site.clone(), it.timed_out()?)))
            .collect();
        for (site, obstacle) in silent {
            self.handle_close(&site, obstacle)?;
        }
        let due: Vec<_> = self
            .sessions
            .iter()
            .filter(|(_, it)| it.is_due())
            .map(|(site, _)| site.clone())
            .collect();
        for site in due {
            let is_wanted = self.tasks_at(&site).next().is_some()
                || self.queries.values().any(|query| query.site == site);
            let has_copy = self.tasks_at(&site).any(|task| task.far.copy.is_some());
            match self.sessions.get_mut(&site).filter(|_| is_wanted) {
                Some(session) => self.connector.connect(&site, session, has_copy),
                None => drop(self.sessions.remove(&site)),
            }
        }
        Ok(())
    }

    /// The tasks that need the connection to `site`.
    fn tasks_at(&self, site: &Site) -> Box<dyn Iterator<Item = &Task> + '_> {
        let (site, needs_it) = (site.clone(), |task: &&Task| task.needs_link());
        let is_there = {
            let site = site.clone();
            move |task: &&Task| Site::of(task) == site
        };
        match site {
            Site::Host => Box::new(self.tasks.values().filter(needs_it).filter(is_there)),
            Site::Pod(owner) => Box::new(self.tasks.get(&owner.task).into_iter().filter(is_there)),
        }
    }

    fn write_status(&mut self) -> Result<()> {
        let (last, written_at) = self.status;
        let sessions = || self.sessions.values();
        let status = if sessions().any(Session::is_down) && !sessions().any(Session::is_open) {
            LinkStatus::Unreachable
        } else if last == LinkStatus::Connecting && !sessions().all(Session::has_caught_up) {
            LinkStatus::Connecting
        } else if last == LinkStatus::Unreachable && self.sessions.is_empty() {
            // Nothing has shown that the machine is back, and the old status ages by itself.
            return Ok(());
        } else {
            LinkStatus::CaughtUp
        };
        // A command that raced with this link's start may have overwritten the status, so it is renewed.
        if status != LinkStatus::Connecting
            && (status != last || written_at.elapsed() > RECHECK * 2)
        {
            status.write(&self.dir)?;
            self.status = (status, Instant::now());
            if status != last {
                wake_all(&self.cx.ledger.dir.waiters());
            }
        }
        Ok(())
    }

    fn sleep_time(&self) -> Duration {
        self.sessions.values().filter_map(Session::time_to_retry).fold(RECHECK, Duration::min)
    }

    fn is_over(&mut self) -> bool {
        let has_given_up = !self.sessions.is_empty()
            && self.sessions.values().all(|session| session.outage() > LONGEST_OUTAGE);
        let is_needed = !self.queries.is_empty()
            || self.sessions.values().any(Session::is_deleting)
            || (!has_given_up && self.tasks.values().any(Task::needs_link));
        if is_needed {
            self.needed_at = Instant::now();
        }
        self.needed_at.elapsed() > LINGER
    }
}
