//! The tmux runner, which gives each pane a window of its own. The window opens in the caller's
//! session or, if the caller is outside tmux, in a detached session that is named for the pane's
//! group.

mod client;
mod private;

use std::path::PathBuf;

use client::{escape_format, failed, quoted};
use fleet_process::Environment;
pub use private::PrivateServer;

use crate::{Capture, Error, Focus, Key, Label, Pane, PaneSpec, Result, Runner, RunnerKind};

/// A tmux format that identifies one run of one pane, by its server and its process. The pane id is
/// not enough, because ids start again with each server, and an id survives `respawn-pane`.
const INCARNATION: &str = "#{pid}.#{start_time}.#{pane_pid}";
/// The line that `run_if` has tmux print, to show that it ran the commands.
const CONDITION_HELD: &str = "ours";
/// The size of a detached session. It is wide enough that agents do not wrap their dialogs before
/// anyone attaches.
const DETACHED_SIZE: [&str; 4] = ["-x", "160", "-y", "48"];
/// How often to try opening a window in a group's session. Another process may be creating the
/// session, or closing its last window, at the same moment.
const OPEN_ATTEMPTS: usize = 5;

/// A client of one tmux server.
pub struct Tmux {
    /// `None` for the user's default server.
    socket: Option<PathBuf>,
    /// The id of the pane that the caller is in, if any.
    caller_pane: Option<String>,
    env: Environment,
}

impl Tmux {
    /// A client of the server that the caller is inside, or else of the user's default server.
    pub fn from_env(env: &Environment) -> Self {
        // `TMUX` is `socket,pid,session`, and the socket's path may itself contain commas.
        let socket = env.text("TMUX").and_then(|value| value.rsplitn(3, ',').nth(2));
        let caller_pane = env.text("TMUX_PANE").filter(|id| !id.is_empty());
        Self {
            socket: socket.map(PathBuf::from),
            caller_pane: socket.and(caller_pane).map(String::from),
            env: env.clone(),
        }
    }

    fn run(&self, commands: &[&[&str]]) -> Result<String> {
        client::run(client::command(self.socket.as_deref(), &self.env), commands)
    }

    /// The id of the session that the caller is in. `None` if the caller is in no pane that still
    /// exists.
    fn caller_session(&self) -> Result<Option<String>> {
        let Some(pane) = &self.caller_pane else { return Ok(None) };
        match self.run(&[&["list-panes", "-t", pane, "-F", "#{session_id}"]]) {
            Ok(sessions) => Ok(sessions.lines().next().map(String::from)),
            Err(Error::Gone) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Opens a window in the group's session, and creates that session if needed. `window` has the
    /// arguments that describe the window. Returns what tmux prints about the new pane.
    fn open_in_group(&self, group: &str, window: &[&str]) -> Result<String> {
        let name = group.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let target = format!("={name}:");
        let add_window = [&["new-window", "-t", &target], window].concat();
        let create_session = [&["new-session", "-s", &name], &DETACHED_SIZE[..], window].concat();
        let keep_session = ["set-option", "-t", &target, "destroy-unattached", "off"];
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.run(&[&add_window]) {
                Err(Error::Gone) => {}
                result => return result,
            }
            match self.run(&[&create_session, &keep_session]) {
                Err(Error::Gone | Error::Failed { .. }) if attempts < OPEN_ATTEMPTS => {}
                Err(Error::Gone) => return Err(failed("its server will not stay up".into())),
                result => return result,
            }
        }
    }
}

/// Whether the caller, whose terminal device is `terminal`, is in a tmux popup. A popup is inside
/// tmux but is not a pane, and it would cover any pane that is focused from it.
pub fn is_in_popup(terminal: &str, env: &Environment) -> bool {
    let tmux = Tmux::from_env(env);
    let panes = || tmux.run(&[&["list-panes", "-a", "-F", "#{pane_tty}"]]);
    tmux.socket.is_some() && panes().is_ok_and(|panes| !panes.lines().any(|pane| pane == terminal))
}

impl Runner for Tmux {
    fn version(&self) -> Result<String> {
        // If no server is running, the program's version is the one that a new server will have.
        let printed = match self.run(&[&["display-message", "-p", "#{version}"]]) {
            Err(Error::Gone) => self.run(&[&["-V"]]),
            running => running,
        }?;
        let found = printed.trim().trim_start_matches("tmux ").to_owned();
        // A version that does not start with numbers, such as `next-3.7` or `master`, counts as new
        // enough.
        let mut numbers = found.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < (3, 2) => {
                Err(Error::TooOld { runner: RunnerKind::Tmux, found, needed: "3.2" })
            }
            _ => Ok(found),
        }
    }

    fn open(&self, spec: &PaneSpec) -> Result<Pane> {
        let name = window_name(&spec.label);
        let format = format!("#{{pane_id}} {INCARNATION} #{{socket_path}}");
        let mut window = vec!["-d", "-P", "-F", &format, "-n", &name, "--"];
        window.extend(spec.argv.iter().map(String::as_str));
        let printed = match self.caller_session()? {
            Some(session) => {
                self.run(&[&[&["new-window", "-t", &format!("{session}:")], &window[..]].concat()])?
            }
            None => self.open_in_group(&spec.group, &window)?,
        };
        match printed.trim_end_matches('\n').splitn(3, ' ').collect::<Vec<_>>()[..] {
            [id, incarnation, socket] => {
                Ok(Pane { socket: socket.into(), id: id.into(), incarnation: incarnation.into() })
            }
            _ => Err(failed(format!("it described the new pane as {printed:?}"))),
        }
    }

    fn label(&self, pane: &Pane, label: &Label) -> Result<()> {
        let rename = format!("rename-window -t {} -- {}", pane.id, quoted(&window_name(label)));
        self.run_if_same_pane(pane, &rename).map(drop)
    }

    fn paste(&self, pane: &Pane, text: &str) -> Result<()> {
        let Pane { id, incarnation, .. } = pane;
        // Control characters are replaced, so that an `ESC[201~` in the text cannot end the paste
        // early.
        let text = quoted(&text.replace(char::is_control, " "));
        let buffer = format!("fleet-{incarnation}");
        let paste =
            format!("set-buffer -b {buffer} -- {text} ; paste-buffer -p -d -b {buffer} -t {id}");
        self.type_into(pane, &paste)
    }

    fn press(&self, pane: &Pane, key: Key) -> Result<()> {
        let literally = if matches!(key, Key::Char(_)) { "-l" } else { "" };
        let key = quoted(&key.to_string());
        self.type_into(pane, &format!("send-keys -t {} {literally} -- {key}", pane.id))
    }

    fn send_sequence(&self, pane: &Pane, sequence: &str) -> Result<()> {
        let bytes: Vec<_> = sequence.bytes().map(|byte| format!("{byte:02x}")).collect();
        self.type_into(pane, &format!("send-keys -t {} -H {}", pane.id, bytes.join(" ")))
    }

    fn capture(&self, pane: &Pane) -> Result<Capture> {
        let id = &pane.id;
        let printed = self.run_if_same_pane(
            pane,
            &format!("display-message -p -t {id} '#{{pane_title}}' ; capture-pane -p -e -t {id}"),
        )?;
        let (title, styled) = printed.split_once('\n').unwrap_or_default();
        Ok(Capture { styled: styled.into(), title: title.into() })
    }

    fn focus(&self, pane: &Pane) -> Result<Focus> {
        let id = &pane.id;
        self.run_if_same_pane(pane, &format!("select-window -t {id} ; select-pane -t {id}"))?;
        let inside = self.socket.as_ref() == Some(&pane.socket);
        // `switch-client` fails when no client is attached.
        if inside && self.run(&[&["switch-client", "-t", id]]).is_ok() {
            return Ok(Focus::Shown);
        }
        let socket = pane.socket.to_string_lossy();
        let argv = ["env", "-u", "TMUX", "tmux", "-S", &socket, "attach-session", "-t", id];
        Ok(Focus::NeedsClient(argv.map(String::from).into()))
    }

    fn close(&self, pane: &Pane) -> Result<()> {
        match self.run_if_same_pane(pane, &format!("kill-pane -t {}", pane.id)) {
            Ok(_) | Err(Error::Gone) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// The label as a window's name, such as `api · work [running]`.
fn window_name(label: &Label) -> String {
    let account =
        if label.account_matters { format!(" · {}", label.account) } else { String::new() };
    escape_format(&format!("{}{account} [{}]", label.name, label.state))
}

/// A tmux format that is true only while the pane is the same pane that `open` made.
fn same_pane_condition(pane: &Pane) -> String {
    format!("#{{==:{INCARNATION},{}}}", pane.incarnation)
}

impl Tmux {
    /// Runs `commands`, unless the pane has been replaced.
    fn run_if_same_pane(&self, pane: &Pane, commands: &str) -> Result<String> {
        self.run_if(pane, &same_pane_condition(pane), commands)
    }

    /// Runs `commands` that send input to the pane. The pane must be alive, because pasting into a
    /// dead pane crashes tmux 3.3a. Copy mode is ended first, because it would swallow the keys.
    fn type_into(&self, pane: &Pane, commands: &str) -> Result<()> {
        let is_live = format!("#{{?pane_dead,0,{}}}", same_pane_condition(pane));
        self.run_if(pane, &is_live, &format!("copy-mode -q -t {} ; {commands}", pane.id)).map(drop)
    }

    /// Runs `commands` if the format `condition` is true of the pane, and returns what they print.
    /// Otherwise fails with [`Error::Gone`]. The server tests and acts in one step, so the pane
    /// cannot be replaced in between.
    fn run_if(&self, pane: &Pane, condition: &str, commands: &str) -> Result<String> {
        let then = format!("display-message -p {CONDITION_HELD} ; {commands}");
        let guarded = ["if-shell", "-F", "-t", &pane.id, condition, &then];
        let printed = client::run(client::command(Some(&pane.socket), &self.env), &[&guarded])?;
        match printed.split_once('\n') {
            Some((CONDITION_HELD, rest)) => Ok(rest.into()),
            _ => Err(Error::Gone),
        }
    }
}
