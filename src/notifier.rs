//! Tells the user about events, through the `on_event` command, the desktop and the phone.
//!
//! The ledger keeps a queue of events for each of those channels. A process that adds to a
//! queue starts a notifier: a separate process that works through the queue and then exits. So a
//! slow command never delays the process that wrote the event.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::text::{Excerpt, one_line, printable};
use fleet_process::{Environment, Process};

use crate::config::{Notifications, Notify, Phone};
use crate::error::{Code, Error, IoContext, Result};
use crate::home::StateDir;
use crate::ledger::{Channel, Entry, Ledger, Notifier};
use crate::phone::announce::{announce, retry_after};
use crate::system::lock::{self, Lock};
use crate::system::shell::{TimedRun, shell};
use crate::system::{files, processes, program};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a failed command's output is kept, for `fleet doctor` to show.
const OUTPUT_KEPT: usize = 1000;

/// Delivers the ledger's queues by starting notifier processes.
pub struct ProcessNotifier {
    pub state: StateDir,
    pub config_file: PathBuf,
    /// The environment that the notifier and its commands run with.
    pub env: Environment,
}

impl Notifier for ProcessNotifier {
    fn channels(&self) -> Vec<Channel> {
        let settings = Notifications::read(&self.config_file);
        let mut channels = Vec::new();
        if settings.notify == Notify::Desktop {
            channels.push(Channel::Desktop);
        }
        // A configuration with a mistake may be hiding an `on_event`, so events are queued for it.
        if settings.on_event.is_some() || settings.is_incomplete {
            channels.push(Channel::OnEvent);
        }
        if settings.phone.is_none_or(|phone| phone.needs_you && phone.destination.is_some()) {
            channels.push(Channel::Phone);
        }
        channels
    }

    /// Starts the channel's notifier, unless one is running. A failure is ignored, because the
    /// events stay queued and the next writer tries again.
    fn start_delivery(&self, channel: Channel) {
        if lock::is_held(&self.state.notifier(channel).lock()).unwrap_or(false) {
            return;
        }
        let Ok(fleet) = program::own_path() else { return };
        // The hidden subcommand keeps the name `herald`, because older releases that are still
        // running start the upgraded program by that name.
        let notifier = Process::new(fleet, &self.env)
            .args(["herald", &channel.to_string()])
            .args([&self.state.0, &self.config_file])
            .current_dir("/");
        let _ = processes::detach(notifier);
    }
}

/// The notifier process: delivers each queued event of `channel` in order, until none is left. An
/// event whose command fails is not retried, but an ntfy server that is down is. The failure is
/// kept in a file until a delivery succeeds.
pub fn run(channel: Channel, state: StateDir, config_file: &Path, env: &Environment) -> Result<()> {
    let dir = state.notifier(channel);
    let ledger = Ledger::open(state)?;
    // The queue and the settings are checked again after the lock is released. A writer that queued
    // an event just before the release saw the lock held, and so started no notifier.
    while ledger.next_notification(channel)?.is_some()
        && is_known(channel, &Notifications::read(config_file))
    {
        let Some(_only_notifier) = Lock::try_acquire(&dir.lock())? else { break };
        while let Some(entry) = ledger.next_notification(channel)? {
            let settings = Notifications::read(config_file);
            if !is_known(channel, &settings) {
                break;
            }
            let delivered = match (channel, settings) {
                (Channel::OnEvent, Notifications { on_event: Some(line), .. }) => {
                    run_command(shell(&line, env), &entry)
                }
                (Channel::Desktop, _) => run_command(desktop_command(&entry, env), &entry),
                (
                    Channel::Phone,
                    Notifications {
                        phone: Some(Phone { destination: Some(destination), needs_you: true }),
                        ..
                    },
                ) => announce(&ledger, &destination, &entry, env),
                (Channel::OnEvent | Channel::Phone, _) => Ok(()),
            };
            match delivered {
                Ok(()) => files::remove_tree(&dir.failure())?,
                Err(failure) => {
                    files::replace(&dir.failure(), &failure.message)?;
                    if let Some(pause) = retry_after(&entry, &failure) {
                        std::thread::sleep(pause);
                        continue;
                    }
                }
            }
            ledger.remove_notification(channel, entry.cursor)?;
        }
    }
    Ok(())
}

/// Whether the settings say where the channel's events go, if anywhere. Otherwise the events stay queued
/// until the configuration is mended.
fn is_known(channel: Channel, settings: &Notifications) -> bool {
    match channel {
        Channel::OnEvent => settings.on_event.is_some() || !settings.is_incomplete,
        Channel::Desktop => true,
        Channel::Phone => settings.phone.is_some(),
    }
}

/// Runs `command` with the event as JSON on its standard input. It is an error if the command
/// cannot be run, fails, or takes too long.
fn run_command(command: Process, entry: &Entry) -> Result<()> {
    let action = format!("run {}", command.program().display());
    let input = tempfile::tempfile().and_then(|mut file| {
        writeln!(file, "{}", serde_json::json!(entry))?;
        file.rewind().map(|()| file)
    });
    let command = command.stdin(input.cannot("write a temporary file")?);
    let mut output = Excerpt::new(OUTPUT_KEPT);
    let exit_code = TimedRun::new(command, COMMAND_TIMEOUT).run(&mut output).cannot(action)?;
    let failure = match exit_code {
        Some(0) => return Ok(()),
        Some(code) => format!("it exited with code {code}: {}", output.finish().trim()),
        None => format!("it was ended after {} seconds", COMMAND_TIMEOUT.as_secs()),
    };
    Err(Error::new(Code::Io, failure))
}

/// Builds the command that shows a desktop notification on this platform.
fn desktop_command(Entry { task, state, summary, .. }: &Entry, env: &Environment) -> Process {
    let title = format!("fleet: {task} needs you");
    let body = printable(&one_line(&format!("{state}: {summary}"), 200));
    if cfg!(target_os = "macos") {
        let script = "on run argv\n\
            display notification (item 2 of argv) with title (item 1 of argv)\n\
            end run";
        Process::new("osascript", env).args(["-e", script, &title, &body])
    } else {
        // notify-send reads the body as markup, and also expands backslashes in it.
        let body = body
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('\\', r"\\");
        Process::new("notify-send", env).args(["--app-name=fleet", "--", &title, &body])
    }
}
