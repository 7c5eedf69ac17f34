//! The home end of one connection to a far fleet. Its threads do all that can block, and report to a callback.

use std::io::{self, BufReader};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use fleet_model::text::{Excerpt, last_lines, one_line};

use super::bootstrap::{self, Greeting};
use super::protocol::{ToFar, ToHome};
use super::wire::{self, Activity, Frame};
use super::{Obstacle, Pipe, ssh};
use crate::config::{Access, Machine};
use crate::error::{Code, Error};

/// How long an open connection may be silent. That is five heartbeats.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// How long the far side may take to greet, which includes a login shell's start.
const LONGEST_START: Duration = Duration::from_secs(30);
const COMPLAINT_KEPT: usize = 4000;
/// How long to wait for the last words of a command that has ended.
const AWAIT_COMPLAINT: Duration = Duration::from_secs(2);

/// What a connection reports. `Closed` is always the last.
pub enum Signal {
    Opened,
    Received(Frame<ToHome>),
    Closed(Obstacle),
}

/// Dropping a connection closes it.
pub struct Connection {
    frames: Sender<Frame<ToFar>>,
    activity: Activity,
    /// Dropping this tells a thread to close the pipe.
    _keeps_open: Sender<()>,
}

impl Connection {
    /// Returns at once, and calls `open` on another thread.
    pub fn start(
        open: impl FnOnce() -> Result<(Machine, Pipe), Obstacle> + Send + 'static,
        report: impl Fn(Signal) + Send + 'static,
    ) -> Self {
        let (frames, unsent) = mpsc::channel();
        let (keeps_open, dropped) = mpsc::channel();
        let activity = Activity::start();
        let watched = activity.clone();
        thread::spawn(move || {
            let obstacle = match open() {
                Ok((machine, pipe)) => converse(&machine, pipe, unsent, dropped, &watched, &report),
                Err(obstacle) => obstacle,
            };
            report(Signal::Closed(obstacle));
        });
        Self { frames, activity, _keeps_open: keeps_open }
    }

    /// Returns a handle with which any thread can queue frames. They are dropped once the connection has closed.
    pub fn sender(&self) -> Sender<Frame<ToFar>> {
        self.frames.clone()
    }

    /// The obstacle, if the far side has been silent for too long.
    pub fn timed_out(&self, is_open: bool) -> Option<Obstacle> {
        let limit = if is_open { LONGEST_SILENCE } else { LONGEST_START };
        (self.activity.silence() > limit)
            .then(|| Obstacle::Unreachable(Error::new(Code::Unreachable, "it does not answer")))
    }
}

/// Reads from the pipe until it ends, and returns why it has.
fn converse(
    machine: &Machine,
    Pipe { mut input, output, mut errors, close }: Pipe,
    unsent: Receiver<Frame<ToFar>>,
    dropped: Receiver<()>,
    activity: &Activity,
    report: &impl Fn(Signal),
) -> Obstacle {
    thread::spawn(move || {
        let _ = dropped.recv();
        close();
    });
    let (complain, complaint) = mpsc::channel();
    thread::spawn(move || {
        let mut excerpt = Excerpt::new(COMPLAINT_KEPT);
        let _ = io::copy(&mut errors, &mut excerpt);
        let _ = complain.send(last_lines(&excerpt.finish(), 2));
    });
    let complaint = || complaint.recv_timeout(AWAIT_COMPLAINT).unwrap_or_default();

    let mut output = BufReader::new(activity.watch(output));
    match bootstrap::await_greeting(machine, &mut output, &mut input, activity) {
        Ok(Greeting::Received) => report(Signal::Opened),
        Ok(Greeting::Refused(error)) => return Obstacle::Refused(error),
        Ok(Greeting::Ended { was_copied: true }) => return copy_failed(&complaint()),
        Ok(Greeting::Ended { was_copied: false }) | Err(_) => {
            return not_started(machine, &complaint());
        }
    }
    thread::spawn(move || wire::write_all(&unsent, input));
    loop {
        match wire::read(&mut output) {
            Ok(Some(frame)) => report(Signal::Received(frame)),
            Ok(None) => return ended(machine, &complaint()),
            Err(error) => {
                let problem = format!("what it has sent cannot be read: {error}");
                return Obstacle::Unreachable(Error::new(Code::Unreachable, problem));
            }
        }
    }
}

fn ended(machine: &Machine, complaint: &str) -> Obstacle {
    let problem = if complaint.is_empty() { "the connection was closed" } else { complaint };
    let error = Error::new(Code::Unreachable, problem.replace(['\r', '\n'], " ").trim());
    Obstacle::Unreachable(match &machine.access {
        Access::Ssh(destination) => error.hint(ssh::remedy(destination, complaint)),
        Access::Kubernetes(_) => error,
    })
}

/// In a pod, a complaint is the command's own. ssh's may be about the network.
fn not_started(machine: &Machine, complaint: &str) -> Obstacle {
    if complaint.is_empty() || matches!(machine.access, Access::Ssh(_)) {
        return ended(machine, complaint);
    }
    let error = Error::new(
        Code::Machine,
        format!("fleet does not start in its pod: {}", one_line(complaint, 500)),
    );
    Obstacle::Refused(
        error.hint("the worker's container needs `sh`, and a HOME that its user can write to"),
    )
}

fn copy_failed(complaint: &str) -> Obstacle {
    let problem = format!("the copy of fleet that was sent there does not start: {complaint}");
    Obstacle::Refused(
        Error::new(Code::Machine, problem)
            .hint("install fleet on that machine, or in the pod's image"),
    )
}
