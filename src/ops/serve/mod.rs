//! Carries out `fleet serve`, the far end of a link: it runs another machine's tasks as tasks of this one.
//!
//! Each copy is an ordinary task in an ordinary clone, with its own host, so it goes on when this process ends.
//! The main loop only reports new events. Every order, request and query has a thread of its own.

mod copies;
mod place;
mod queries;
mod requests;
mod updates;

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use fleet_model::{Cursor, Task, TaskId};

pub use self::copies::{context_for, find_copy, keep_apart};
use self::updates::Watch;
use crate::error::{IoContext, Result};
use crate::ledger::{RECHECK, Retired};
use crate::machines::protocol::{self, Address, Position, ToFar, ToHome};
use crate::machines::wire::{self, Activity, Frame};
use crate::ops::context::Context;
use crate::ops::recovery;
use crate::system::wake_pipe::WakePipe;

/// How long home may be silent before this process takes the link for cut, and ends.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// The time between two searches for dead hosts, as a multiple of the time that one takes.
const PAUSE_FACTOR: u32 = 100;

/// What the other threads tell the main loop.
enum Report {
    Received(Frame<ToFar>),
    Ended,
    /// The order has been carried out, and its task is to be watched.
    Placed(Address, Position),
}

/// How the threads reach home and the main loop.
#[derive(Clone)]
struct Outbox {
    frames: Sender<Frame<ToHome>>,
    reports: Sender<Report>,
    wake_pipe: Arc<WakePipe>,
}

impl Outbox {
    fn send(&self, frame: impl Into<Frame<ToHome>>) {
        let _ = self.frames.send(frame.into());
    }

    fn report(&self, report: Report) {
        let _ = self.reports.send(report);
        self.wake_pipe.wake();
    }
}

struct Server<'a> {
    cx: &'a Context,
    ledger_id: String,
    outbox: Outbox,
    /// The copies that home has opened, by their ids in this ledger.
    watches: HashMap<TaskId, Watch>,
    cursor: Cursor,
    recover_at: Instant,
    /// In a pod: how many processes the kernel had killed for memory when the last worker ended.
    memory_kills: Option<u64>,
}

/// Serves until home closes the link or falls silent, and then finishes the requests that are under way.
pub fn serve(
    cx: &Context,
    is_pod: bool,
    input: impl Read + Send + 'static,
    mut output: impl Write + Send + 'static,
) -> Result<()> {
    let ((frames, unsent), (reports, inbox)) = (mpsc::channel(), mpsc::channel());
    let outbox = Outbox { frames, reports, wake_pipe: Arc::new(cx.ledger.listen()?) };
    let mut server = Server {
        cx,
        ledger_id: cx.ledger.id()?,
        outbox: outbox.clone(),
        watches: HashMap::new(),
        cursor: cx.ledger.cursor()?,
        recover_at: Instant::now(),
        memory_kills: is_pod.then_some(0),
    };
    writeln!(output, "\n{}", protocol::greeting()).and_then(|()| output.flush()).cannot("greet")?;
    thread::spawn(move || wire::write_all(&unsent, output));
    let activity = Activity::start();
    let (mut input, reader) = (BufReader::new(activity.watch(input)), outbox.clone());
    thread::spawn(move || {
        while let Ok(Some(frame)) = wire::read(&mut input) {
            reader.report(Report::Received(frame));
        }
        reader.report(Report::Ended);
    });
    thread::scope(|scope| {
        while activity.silence() < LONGEST_SILENCE {
            for report in inbox.try_iter() {
                match report {
                    Report::Received(frame) => server.receive(frame, scope)?,
                    Report::Placed(address, position) => server.watch(&address, position, true)?,
                    Report::Ended => return Ok(()),
                }
            }
            server.find_dead_hosts()?;
            server.send_updates()?;
            outbox.wake_pipe.wait(Some(RECHECK));
        }
        Ok(())
    })
}

impl Server<'_> {
    fn receive<'scope>(
        &mut self,
        frame: Frame<ToFar>,
        scope: &'scope thread::Scope<'scope, '_>,
    ) -> Result<()> {
        let Frame { message, pack, files } = frame;
        let (caller, outbox) = (self.cx.caller.clone(), self.outbox.clone());
        match message {
            ToFar::Watch { task, position } => return self.watch(&task, position, false),
            ToFar::Place(order) => {
                scope.spawn(move || place::place(&caller, *order, pack, files, &outbox))
            }
            ToFar::Request(request) => {
                scope.spawn(move || requests::answer(&caller, *request, pack, &outbox))
            }
            ToFar::Query { id, query } => {
                scope.spawn(move || outbox.send(queries::reply(&caller, id, query)))
            }
        };
        Ok(())
    }

    /// Records the end of each watched worker whose host has died, which nothing else would notice.
    fn find_dead_hosts(&mut self) -> Result<()> {
        let started = Instant::now();
        if started < self.recover_at || self.watches.is_empty() {
            return Ok(());
        }
        let mut tasks: Vec<Task> = self.cx.ledger.tasks(None, Retired::Exclude)?;
        tasks.retain(|task| self.watches.contains_key(&task.id));
        recovery::recover_all(self.cx, tasks)?;
        self.recover_at = Instant::now() + (started.elapsed() * PAUSE_FACTOR).max(RECHECK);
        Ok(())
    }
}
