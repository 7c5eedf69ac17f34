//! The link's connections: one to an SSH host for all of its tasks, or one to each task's pod.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use fleet_model::{CommitId, Cursor, MachineName, Task, TaskId};

use super::order;
use crate::agents;
use crate::config::{Access, Config, Kubernetes, Machine};
use crate::error::{Code, Error, Result};
use crate::machines::kubernetes::{Cluster, PodOwner};
use crate::machines::protocol::{Job, Purpose, ToFar};
use crate::machines::wire::Frame;
use crate::machines::{Connection, Obstacle, Signal, bootstrap, changed_kind_error, ssh};
use crate::ops::context::{Caller, Context};
use crate::system::wake_pipe::WakePipe;

const DELETE_TRIES: u32 = 20;
const DELETE_PAUSE: Duration = Duration::from_secs(5);

/// What one connection leads to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Site {
    Host,
    Pod(PodOwner),
}

impl Site {
    pub fn of(task: &Task) -> Self {
        PodOwner::of(task).map_or(Self::Host, Self::Pod)
    }
}

/// What the link's other threads tell it.
pub(super) enum Report {
    /// The number tells a site's present connection from earlier ones.
    Signal(Site, u64, Signal),
    /// The order, or this request, could not be put together.
    NotSent {
        task: TaskId,
        request: Option<Cursor>,
        error: Error,
    },
    Deleted(PodOwner),
    /// The cluster has these pods of this ledger's.
    Pods(Vec<PodOwner>),
}

#[derive(Default)]
pub(super) enum Stage {
    #[default]
    New,
    Connecting(Connection),
    Open(Connection),
    RetryAt(Instant),
    Deleting,
}

#[derive(Default)]
pub(super) struct Session {
    pub stage: Stage,
    pub number: u64,
    /// The tasks that have been placed or watched on the present connection.
    pub tasks: HashMap<TaskId, Progress>,
    /// Why the last connection has failed, until one is open again.
    pub obstacle: Option<String>,
    /// Since when nothing has answered. A pod that is merely starting does not count.
    pub down_since: Option<Instant>,
    /// When an open connection last closed.
    pub closed_at: Option<Instant>,
    /// Why the site's last pod has ended.
    pub loss: Option<String>,
    /// The newest request for whose sake the link has tried to connect.
    newest_request: Cursor,
}

/// How far one task has got on one connection.
#[derive(Default)]
pub(super) struct Progress {
    /// Whether the far side has confirmed its copy, so that requests may follow.
    pub is_open: bool,
    pub sent: HashSet<Cursor>,
    /// The ledger's cursor when an update had to be refused. A later request has the task opened again.
    pub refused_at: Option<Cursor>,
    pub is_being_removed: bool,
    /// When the last snapshot was asked for, and the task's last rest at that time.
    pub snapshot: Option<(Instant, Cursor)>,
}

impl Session {
    pub fn sender(&self) -> Option<Sender<Frame<ToFar>>> {
        match &self.stage {
            Stage::Open(connection) => Some(connection.sender()),
            _ => None,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open(_))
    }

    pub fn is_down(&self) -> bool {
        self.down_since.is_some()
    }

    pub fn is_deleting(&self) -> bool {
        matches!(self.stage, Stage::Deleting)
    }

    pub fn outage(&self) -> Duration {
        self.down_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    pub fn has_caught_up(&self) -> bool {
        self.obstacle.is_some()
            || self.is_deleting()
            || (self.is_open() && self.tasks.values().all(|progress| progress.is_open))
    }

    pub fn time_to_retry(&self) -> Option<Duration> {
        match self.stage {
            Stage::New => Some(Duration::ZERO),
            Stage::RetryAt(at) => Some(at.saturating_duration_since(Instant::now())),
            _ => None,
        }
    }

    pub fn is_due(&self) -> bool {
        self.time_to_retry() == Some(Duration::ZERO)
    }

    pub fn timed_out(&self) -> Option<Obstacle> {
        match &self.stage {
            Stage::Connecting(connection) => connection.timed_out(false),
            Stage::Open(connection) => connection.timed_out(true),
            _ => None,
        }
    }

    /// Skips the pause before the next try, because somebody is waiting.
    pub fn hurry(&mut self) {
        if let Stage::RetryAt(at) = &mut self.stage {
            *at = Instant::now();
        }
    }

    pub fn note_requests(&mut self, task: &Task) {
        if let Some(request) = task.far.pending.last().filter(|it| it.id > self.newest_request) {
            self.newest_request = request.id;
            self.hurry();
        }
    }
}

/// Does the link's slow work on other threads. It reads the configuration anew each time, so that a correction
/// there needs no restart.
#[derive(Clone)]
pub(super) struct Connector {
    caller: Caller,
    machine: MachineName,
    home_id: String,
    reports: Sender<Report>,
    wake_pipe: Arc<WakePipe>,
    connections: u64,
}

impl Connector {
    pub fn new(
        cx: &Context,
        machine: &MachineName,
        reports: Sender<Report>,
        wake_pipe: Arc<WakePipe>,
    ) -> Result<Self> {
        let (caller, machine, home_id) = (cx.caller.clone(), machine.clone(), cx.ledger.id()?);
        Ok(Self { caller, machine, home_id, reports, wake_pipe, connections: 0 })
    }

    fn report(&self, report: Report) {
        let _ = self.reports.send(report);
        self.wake_pipe.wake();
    }

    fn settings(&self) -> Result<Machine> {
        let file = self.caller.home()?.config_file;
        Config::load(&file, &self.caller.env, &agents::built_in_names())?
            .machine(&self.machine)
            .cloned()
    }

    fn cluster_with(&self, settings: &Kubernetes) -> Result<Cluster> {
        Cluster::new(settings, self.home_id.clone(), &self.caller.env)
    }

    /// `None` if the machine is an SSH host.
    pub fn cluster(&self) -> Result<Option<Cluster>> {
        match self.settings()?.access {
            Access::Kubernetes(settings) => self.cluster_with(&settings).map(Some),
            Access::Ssh(_) => Ok(None),
        }
    }

    /// Begins a connection. A task that has a copy gets a new pod only once the loss of its last one is known.
    pub fn connect(&mut self, site: &Site, session: &mut Session, has_copy: bool) {
        self.connections += 1;
        session.number = self.connections;
        let may_create = !has_copy || session.loss.is_some();
        let (opener, place) = (self.clone(), site.clone());
        let open = move || {
            let machine = opener.settings().map_err(Obstacle::Refused)?;
            let pod = match &place {
                Site::Pod(owner) => Some(owner.key.clone()),
                Site::Host => None,
            };
            let command = bootstrap::command(&machine, &Purpose { pod, job: Job::Link });
            let command = command.map_err(Obstacle::Refused)?;
            let pipe = match (&machine.access, &place) {
                (Access::Ssh(destination), Site::Host) => {
                    ssh::open(destination, &command, &opener.caller.env)
                }
                (Access::Kubernetes(settings), Site::Pod(owner)) => opener
                    .cluster_with(settings)
                    .map_err(Obstacle::Refused)?
                    .open(owner, may_create, command),
                _ => Err(Obstacle::Refused(changed_kind_error(&opener.machine))),
            };
            Ok((machine, pipe?))
        };
        let (reporter, site, number) = (self.clone(), site.clone(), session.number);
        let report = move |signal| reporter.report(Report::Signal(site.clone(), number, signal));
        session.stage = Stage::Connecting(Connection::start(open, report));
    }

    /// Sends the task's order, or else this request. With `haves`, a pack goes along.
    pub fn send(
        &self,
        task: &Task,
        request: Option<Cursor>,
        haves: Option<Vec<CommitId>>,
        sender: Sender<Frame<ToFar>>,
    ) {
        let (this, task) = (self.clone(), task.clone());
        thread::spawn(move || match order::frame_for(&this.caller, &task, request, haves) {
            Ok(frame) => drop(sender.send(frame)),
            Err(error) => this.report(Report::NotSent { task: task.id, request, error }),
        });
    }

    pub fn delete_pod(&self, owner: PodOwner, session: &mut Session) {
        *session = Session { stage: Stage::Deleting, ..Session::default() };
        let this = self.clone();
        thread::spawn(move || {
            let delete = || match this.cluster()? {
                Some(cluster) => cluster.delete(&owner).map_err(Obstacle::into_error),
                None => Ok(()),
            };
            // A pod that stays is found again by the next link.
            for _ in 0..DELETE_TRIES {
                let Err(error) = delete() else { break };
                tracing::warn!("cannot delete the pod {}: {error}", owner.name);
                if error.code != Code::Unreachable {
                    break;
                }
                thread::sleep(DELETE_PAUSE);
            }
            this.report(Report::Deleted(owner));
        });
    }

    /// Lists the pods that an earlier link may have left.
    pub fn look_for_pods(&self) {
        let this = self.clone();
        thread::spawn(move || {
            if let Ok(Some(cluster)) = this.cluster()
                && let Ok(owners) = cluster.owners()
            {
                this.report(Report::Pods(owners));
            }
        });
    }
}
