//! Feeds a running program its input and collects its output, within a time limit.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus, Output};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal};

use crate::Stopwatch;

/// The longest wait between two readings of the stopwatch.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
/// How long a program has to tidy up after SIGTERM. Git uses the time to remove its lock files.
const GRACE: Duration = Duration::from_secs(2);

/// Tells when a program has printed all that is wanted, although it may go on running.
pub struct Answer<'a> {
    /// Is given the program's standard output so far.
    pub is_complete: &'a dyn Fn(&[u8]) -> bool,
    /// How long the program then has to exit by itself, before it is ended.
    pub linger: Duration,
}

pub(crate) fn collect(
    child: &mut Child,
    mut input: &[u8],
    mut limit: Duration,
    answer: Option<Answer>,
) -> io::Result<Output> {
    let mut stdin = child.stdin.take().map(non_blocking).transpose()?;
    let mut outputs = [
        child.stdout.take().map(non_blocking).transpose()?,
        child.stderr.take().map(non_blocking).transpose()?,
    ];
    let mut collected = [Vec::new(), Vec::new()];
    let mut stopwatch = Stopwatch::start();
    let mut has_answered = false;
    while outputs.iter().any(Option::is_some) && stopwatch.elapsed() < limit {
        let readable = outputs.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let writable = stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        // A signal only cuts the wait short.
        let _ = rustix::event::poll(&mut readable.chain(writable).collect::<Vec<_>>(), Some(&TICK));
        write_some(&mut stdin, &mut input);
        for (pipe, bytes) in outputs.iter_mut().zip(&mut collected) {
            read_some(pipe, bytes)?;
        }
        if let Some(answer) = &answer
            && !has_answered
            && (answer.is_complete)(&collected[0])
        {
            (has_answered, limit) = (true, stopwatch.elapsed() + answer.linger);
        }
    }
    drop(stdin);
    let has_closed_output = outputs.iter().all(Option::is_none);
    let [stdout, stderr] = collected;
    if has_closed_output && let Some(status) = wait_for_exit(child, &mut stopwatch, limit)? {
        return Ok(Output { status, stdout, stderr });
    }
    end(child)?;
    if has_answered {
        return Ok(Output { status: child.wait()?, stdout, stderr });
    }
    let problem = format!("it did not end within {} seconds", limit.as_secs());
    Err(io::Error::new(io::ErrorKind::TimedOut, problem))
}

fn non_blocking(pipe: impl Into<OwnedFd>) -> io::Result<File> {
    let pipe = File::from(pipe.into());
    rustix::io::ioctl_fionbio(&pipe, true)?;
    Ok(pipe)
}

/// Closes the pipe once all the input is written, or the program has stopped reading it.
fn write_some(pipe: &mut Option<File>, input: &mut &[u8]) {
    let Some(file) = pipe else { return };
    match file.write(input) {
        Ok(count) if count < input.len() => *input = &input[count..],
        Err(error) if is_temporary(&error) => {}
        Ok(_) | Err(_) => *pipe = None,
    }
}

/// Closes the pipe at its end.
fn read_some(pipe: &mut Option<File>, bytes: &mut Vec<u8>) -> io::Result<()> {
    let Some(file) = pipe else { return Ok(()) };
    let mut buffer = [0; 1 << 16];
    match file.read(&mut buffer) {
        Ok(0) => *pipe = None,
        Ok(count) => bytes.extend(&buffer[..count]),
        Err(error) if is_temporary(&error) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

fn is_temporary(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// `None` if the program still runs when the stopwatch reaches `limit`.
fn wait_for_exit(
    child: &mut Child,
    stopwatch: &mut Stopwatch,
    limit: Duration,
) -> io::Result<Option<ExitStatus>> {
    // Most programs exit within microseconds of closing their output.
    let mut pause = Duration::from_micros(20);
    loop {
        let status = child.try_wait()?;
        if status.is_some() || stopwatch.elapsed() >= limit {
            return Ok(status);
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

fn end(child: &mut Child) -> io::Result<()> {
    if child.try_wait()?.is_some() {
        return Ok(());
    }
    rustix::process::kill_process(Pid::from_child(child), Signal::TERM)?;
    if wait_for_exit(child, &mut Stopwatch::start(), GRACE)?.is_none() {
        child.kill()?;
        child.wait()?;
    }
    Ok(())
}
