//! Carries messages through `[phone] command`. docs/phone.md states the contract.

use std::io::{Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use fleet_model::phone::{Channel, Manner, Message, Reply};
use fleet_model::text::{Excerpt, last_characters};
use fleet_process::Environment;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Code, Error, IoContext, Result};
use crate::system::shell::{TimedRun, shell};

const TELL_TIMEOUT: Duration = Duration::from_secs(30);
/// The longest answer, in bytes. A longer answer has its middle cut out.
const ANSWER_LIMIT: usize = 16 << 10;
/// How many characters of a failed command's standard error are shown.
const COMPLAINT_CHARACTERS: usize = 1000;

pub struct Command {
    line: String,
    env: Environment,
}

/// An answer in its JSON form. Any other output is the answer's text.
#[derive(Deserialize)]
struct Answer {
    text: String,
    by: Option<String>,
}

impl Command {
    pub(super) fn new(line: &str, env: &Environment) -> Self {
        Self { line: line.into(), env: env.clone() }
    }

    pub(super) fn tell(&self, message: &Message) -> Result<()> {
        match self.run(message, TELL_TIMEOUT, None, &|| false)? {
            Some(_) => Ok(()),
            None => Err(failure(&format!("was ended after {} seconds", TELL_TIMEOUT.as_secs()))),
        }
    }

    /// Runs the command until it prints the answer and exits. `None` if it timed out or was
    /// cancelled. Its processes can be found again by the folder `owner`.
    pub fn ask(
        &self,
        question: &Message,
        timeout: Duration,
        owner: &Path,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<Reply>> {
        let Some(printed) = self.run(question, timeout, Some(owner), cancelled)? else {
            return Ok(None);
        };
        let parsed = printed.trim_start().starts_with('{').then(|| serde_json::from_str(&printed));
        let Answer { text, by } = match parsed {
            Some(Ok(answer)) => answer,
            _ => Answer { text: printed, by: None },
        };
        if text.trim().is_empty() {
            return Err(failure("ended without printing an answer")
                .hint("for a question, it has to wait for the answer and print it"));
        }
        Ok(Some(Reply {
            at: Timestamp::now(),
            channel: Channel::Command,
            how: Manner::Text,
            by,
            option: question.option_named(&text),
            text: Some(text.trim().into()),
            late: false,
        }))
    }

    /// Returns what the command printed. `None` if it timed out or was cancelled.
    fn run(
        &self,
        message: &Message,
        timeout: Duration,
        owner: Option<&Path>,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<String>> {
        let Message { id, kind, title, headline, options, .. } = message;
        let input = json!({
            "id": id, "kind": kind, "title": title, "headline": headline, "options": options,
        });
        let run = || {
            let (mut stdin, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
            writeln!(stdin, "{input}")?;
            stdin.rewind()?;
            let process = shell(&self.line, &self.env).current_dir("/").stdin(stdin);
            let mut run = TimedRun::new(process, timeout).stderr(stderr.try_clone()?);
            if let Some(owner) = owner {
                run = run.owned_by(owner);
            }
            let (mut output, mut complaint) = (Excerpt::new(ANSWER_LIMIT), Vec::new());
            let code = run.run_unless(cancelled, &mut output)?;
            stderr.rewind()?;
            stderr.take(1 << 20).read_to_end(&mut complaint)?;
            std::io::Result::Ok((code, output.finish(), complaint))
        };
        match run().cannot("run [phone] command")? {
            (None, ..) => Ok(None),
            (Some(0), printed, _) => Ok(Some(printed)),
            (Some(code), _, complaint) => {
                // The log keeps only an error's first line, and the command's words may be secret.
                let complaint = String::from_utf8_lossy(&complaint);
                let complaint = last_characters(complaint.trim(), COMPLAINT_CHARACTERS);
                Err(failure(format!("exited with code {code}\n{complaint}").trim_end()))
            }
        }
    }
}

fn failure(what: &str) -> Error {
    Error::new(Code::Phone, format!("[phone] command {what}")).hint("correct it in config.toml")
}
