//! Passes the commands' queries to the far machine, and asks for the snapshots of pods by itself.

use std::fs::{self, File};
use std::thread;
use std::time::{Duration, Instant};

use fleet_model::{FarFault, Task};

use super::Link;
use super::mirror::fetch;
use super::session::Site;
use crate::error::{Code, Error, Result};
use crate::home::QueryDir;
use crate::machines::Obstacle;
use crate::machines::protocol::{Address, Query, Reply, ToFar};
use crate::ops::far;
use crate::system::{files, wake_pipe};

/// How much of a busy worker's uncommitted work a lost pod can take with it.
const SNAPSHOT_EVERY: Duration = Duration::from_mins(2);

pub(super) struct OpenQuery {
    pub site: Site,
    query: Query,
    /// `None` for a query of the link's own.
    dir: Option<QueryDir>,
    is_sent: bool,
}

impl Link<'_> {
    pub(super) fn tend_queries(&mut self) -> Result<()> {
        for dir in files::children(&self.dir.queries()).into_iter().map(QueryDir) {
            let id = dir.0.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if self.queries.contains_key(&id) {
                continue;
            }
            if dir.reply().exists() {
                remove_if_abandoned(&dir);
            } else if let Ok(Ok(query)) =
                fs::read(dir.query()).map(|it| serde_json::from_slice(&it))
            {
                self.take_on(id, query, dir)?;
            }
        }
        self.ask_for_snapshots();
        for (id, open) in self.queries.iter_mut().filter(|(_, open)| !open.is_sent) {
            if let Some(sender) = self.sessions.entry(open.site.clone()).or_default().sender() {
                let _ =
                    sender.send(ToFar::Query { id: id.clone(), query: open.query.clone() }.into());
                open.is_sent = true;
            }
        }
        Ok(())
    }

    fn take_on(&mut self, id: String, query: Query, dir: QueryDir) -> Result<()> {
        let site = match query.task() {
            Some(address) => match self.tasks.get(&address.id) {
                Some(task) => Site::of(task),
                None => {
                    return reply_in(
                        &dir,
                        Err(Error::new(Code::NoWorker, "it has no worktree there now")),
                    );
                }
            },
            // A cluster has no fleet of its own to ask.
            None => match self.connector.cluster() {
                Ok(None) => Site::Host,
                Ok(Some(cluster)) => {
                    files::remove_tree(&dir.query())?;
                    let machine = self.machine.clone();
                    thread::spawn(move || {
                        let reply = match query {
                            Query::Describe => cluster.describe().map(Reply::Description),
                            _ => {
                                cluster.owners().map(|_| Reply::Pong).map_err(Obstacle::into_error)
                            }
                        };
                        let named = |error: Error| Error {
                            message: format!("on {machine}: {error}"),
                            ..error
                        };
                        reply_in(&dir, reply.map_err(named))
                    });
                    return Ok(());
                }
                Err(error) => return reply_in(&dir, Err(error)),
            },
        };
        let session = self.sessions.entry(site.clone()).or_default();
        // The board asks about a task several times a second, and many hosts ban an address that keeps trying.
        if let Some(why) = session.obstacle.as_ref().filter(|_| query.task().is_some()) {
            let problem = format!("{} is unreachable: {why}", self.machine);
            return reply_in(&dir, Err(Error::new(Code::Unreachable, problem)));
        }
        session.hurry();
        self.queries.insert(id, OpenQuery { site, query, dir: Some(dir), is_sent: false });
        Ok(())
    }

    /// Asks each pod for a snapshot after each rest of its task, and now and then while the task has a worker.
    fn ask_for_snapshots(&mut self) {
        for (site, session) in &mut self.sessions {
            let Site::Pod(owner) = site else { continue };
            let (Some(task), Some(progress)) =
                (self.tasks.get(&owner.task), session.tasks.get_mut(&owner.task))
            else {
                continue;
            };
            let is_due = progress.snapshot.is_none_or(|(at, rest)| {
                rest != task.last_rest
                    || (task.live_worker().is_some() && at.elapsed() > SNAPSHOT_EVERY)
            });
            let id = format!("snapshot-{}", task.id);
            if let Some(address) = Address::of(task)
                && progress.is_open
                && is_due
                && task.spec.has_branch()
                && !self.queries.contains_key(&id)
            {
                progress.snapshot = Some((Instant::now(), task.last_rest));
                let last = far::stored_snapshot(&self.cx.ledger.task_dir(task));
                let query = Query::Snapshot { task: address, last };
                self.queries
                    .insert(id, OpenQuery { site: site.clone(), query, dir: None, is_sent: false });
            }
        }
    }

    pub(super) fn receive_reply(
        &mut self,
        site: &Site,
        id: &str,
        reply: Result<Reply>,
        pack: Option<File>,
    ) -> Result<()> {
        if self.queries.get(id).is_none_or(|open| open.site != *site) {
            return Ok(());
        }
        let Some(OpenQuery { query, dir, .. }) = self.queries.remove(id) else { return Ok(()) };
        let task = query.task().and_then(|address| self.tasks.get(&address.id));
        let reply = reply.and_then(|reply| self.keep_snapshot(task, &reply, pack).map(|()| reply));
        match dir {
            Some(dir) => reply_in(&dir, reply),
            None => reply.map(drop).or_else(|error| {
                tracing::warn!("no snapshot was taken: {error}");
                Ok(())
            }),
        }
    }

    fn keep_snapshot(&self, task: Option<&Task>, reply: &Reply, pack: Option<File>) -> Result<()> {
        let (Reply::Snapshot(snapshot), Some(task)) =
            (reply, task.filter(|it| it.far.copy.is_some()))
        else {
            return Ok(());
        };
        fetch(self.cx, task, pack, &[snapshot.commit.clone(), snapshot.head.clone()])?;
        far::store_snapshot(self.cx, task, snapshot)
    }

    pub(super) fn fail_queries(&mut self, site: &Site, fault: &FarFault) -> Result<()> {
        for (_, open) in self.queries.extract_if(|_, open| open.site == *site) {
            if let Some(dir) = open.dir {
                reply_in(&dir, Err(fault.clone().into()))?;
            }
        }
        Ok(())
    }
}

fn reply_in(dir: &QueryDir, reply: Result<Reply>) -> Result<()> {
    let json = serde_json::json!(reply.map_err(FarFault::from)).to_string();
    files::replace_atomically(&dir.reply(), &json)?;
    remove_if_abandoned(dir);
    Ok(())
}

/// Wakes the command that has asked, or else clears up after it.
fn remove_if_abandoned(dir: &QueryDir) {
    if wake_pipe::wake(&dir.wake_pipe()).is_err() {
        let _ = files::remove_tree(&dir.0);
    }
}
