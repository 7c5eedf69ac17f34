//! `fleet acp`: a client of the Agent Client Protocol, which makes any such server look like an agent that writes
//! fleet's own record and reads its inbox.
//!
//! `server` carries the messages, `conversation` keeps the state and writes the record, and `pane` is the terminal.

mod conversation;
mod pane;
mod server;

use std::io::Read;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fleet_process::Environment;

use self::conversation::Conversation;
use self::pane::{Pane, Typed};
use self::server::{Incoming, Server};
use crate::agents::described::event::{EVENTS_VARIABLE, INBOX_VARIABLE, SESSION_VARIABLE};
use crate::error::{Code, Error, IoContext, Result};

const INBOX_PACE: Duration = Duration::from_millis(100);

/// What the other threads tell the main loop.
enum Input {
    Server(Incoming),
    Terminal(crossterm::event::Event),
}

/// Runs the server `argv` in `folder`. If `is_headless`, this sends it the text on standard input, refuses whatever it
/// asks, and ends with the turn.
pub fn run(
    argv: &[String],
    is_headless: bool,
    folder: PathBuf,
    mut env: Environment,
) -> Result<()> {
    let mut take = |name: &str| env.remove(std::ffi::OsStr::new(name));
    let (Some(events), Some(inbox), earlier) =
        (take(EVENTS_VARIABLE), take(INBOX_VARIABLE), take(SESSION_VARIABLE))
    else {
        return Err(Error::new(Code::Usage, "only fleet itself runs this command")
            .hint("set `acp` under [agents.NAME] in config.toml, and use --agent NAME"));
    };
    let (sender, inputs) = mpsc::channel();
    let server = Server::start(argv, &env, sender.clone())?;
    let pane = if is_headless { Pane::absent() } else { Pane::open(sender)? };
    let earlier = earlier.map(|id| id.to_string_lossy().into_owned());
    let mut conversation = Conversation::start(server, pane, events.as_ref(), folder, earlier)?;
    if is_headless {
        let mut prompt = String::new();
        std::io::stdin().read_to_string(&mut prompt).cannot("read the prompt")?;
        conversation.queue(prompt)?;
    }
    while !(is_headless && conversation.is_idle()) {
        match inputs.recv_timeout(INBOX_PACE) {
            Ok(Input::Server(message)) => conversation.receive(message)?,
            Ok(Input::Terminal(event)) => match conversation.pane.take(event) {
                Some(Typed::Message(text)) => conversation.queue(text)?,
                Some(Typed::Choice(index)) => conversation.choose(index)?,
                Some(Typed::Interrupt) => conversation.interrupt()?,
                Some(Typed::Quit) => break,
                None => {}
            },
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
        }
        if let Ok(text) = std::fs::read_to_string(&inbox) {
            std::fs::remove_file(&inbox).at("remove", inbox.as_ref())?;
            conversation.queue(text)?;
        }
        conversation.draw();
    }
    Ok(())
}
