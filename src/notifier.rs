//! Tells the user of events, through `on_event` and the desktop. Whoever writes to the ledger starts
//! a herald, a process of its own, so that a slow command holds nobody up. It leaves once its queue
//! is empty.

use fleet_process::Process;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::{Notifications, Notify};
use crate::error::{IoContext, Result};
use crate::home::StateDir;
use crate::ledger::{Announcer, Channel, Entry, Ledger};
use crate::system::lock::{self, Lock};
use crate::system::shell::{Program, shell};
use crate::system::{files, processes, program};
use fleet_model::text::{Excerpt, one_line, printable};
use fleet_process::Environment;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const OUTPUT_KEPT: usize = 1000;

pub struct NotifierLauncher {
    pub state: StateDir,
    pub config_file: PathBuf,
    pub env: Environment,
}

impl Announcer for NotifierLauncher {
    fn channels(&self) -> Vec<Channel> {
        let settings = Notifications::read(&self.config_file);
        let desktop = (settings.notify == Notify::Desktop).then_some(Channel::Desktop);
        let on_event =
            (settings.on_event.is_some() || settings.has_mistake).then_some(Channel::OnEvent);
        desktop.into_iter().chain(on_event).collect()
    }

    /// If this fails, the queue stays for the next writer's herald.
    fn start_notifier(&self, channel: Channel) {
        let is_at_work = lock::is_held(&self.state.notifier(channel).lock()).unwrap_or(false);
        if let (false, Ok(fleet)) = (is_at_work, program::own_path()) {
            let notifier = Process::new(fleet, &self.env)
                .args(["herald", &channel.to_string()])
                .args([&self.state.0, &self.config_file])
                .current_dir("/");
            let _ = processes::detach(notifier);
        }
    }
}

pub fn run(channel: Channel, state: StateDir, config_file: &Path, env: &Environment) -> Result<()> {
    let (dir, ledger) = (state.notifier(channel), Ledger::open(state)?);
    // An event that is queued just before the lock is released summons nobody.
    while ledger.next_announcement(channel)?.is_some() {
        let Some(_only_notifier) = Lock::try_acquire(&dir.lock())? else { break };
        while let Some(entry) = ledger.next_announcement(channel)? {
            let command = match channel {
                Channel::OnEvent => match Notifications::read(config_file) {
                    // The events stay queued until the file says whether there is such a command.
                    Notifications { on_event: None, has_mistake: true, .. } => return Ok(()),
                    settings => settings.on_event.map(|line| shell(&line, env)),
                },
                Channel::Desktop => Some(notification(&entry, env)),
            };
            match command
                .and_then(|it| tell(it, &entry).unwrap_or_else(|error| Some(error.message)))
            {
                Some(failure) => files::replace(&dir.failure(), &failure)?,
                None => files::remove_tree(&dir.failure())?,
            }
            ledger.announced(channel, entry.cursor)?;
        }
    }
    Ok(())
}

/// Returns how the command failed, if it did.
fn tell(command: Process, entry: &Entry) -> Result<Option<String>> {
    let program = command.program().to_string_lossy().into_owned();
    let input = tempfile::tempfile().and_then(|mut file| {
        writeln!(file, "{}", serde_json::json!(entry))?;
        file.rewind().map(|()| file)
    });
    let command = command.stdin(input.cannot("write a temporary file")?);
    let mut output = Excerpt::new(OUTPUT_KEPT);
    let ended = Program { command, errors: None, owner: None, timeout: TIME_LIMIT }
        .run(&mut output, &|| false);
    Ok(match ended.cannot(format_args!("run {program}"))? {
        Some(0) => None,
        Some(code) => Some(format!("it exited with code {code}: {}", output.finish().trim())),
        None => Some(format!("it was ended after {} seconds", TIME_LIMIT.as_secs())),
    })
}

fn notification(Entry { task, state, summary, .. }: &Entry, env: &Environment) -> Process {
    let (title, body) = (
        format!("fleet: {task} needs you"),
        printable(&one_line(&format!("{state}: {summary}"), 200)),
    );
    if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        Process::new("osascript", env).args(["-e", script, &title, &body])
    } else {
        // The body is markup, in which notify-send also expands backslashes.
        let body = body
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('\\', r"\\");
        Process::new("notify-send", env).args(["--app-name=fleet", "--", &title, &body])
    }
}
