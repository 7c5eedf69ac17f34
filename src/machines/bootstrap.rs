//! Starts `fleet serve` on a far machine, and first copies this program there if that has none that fits.
//!
//! The work is done by `bootstrap.sh`, which has to pass through the user's login shell as one word. So it has
//! no comment, single quote, backslash or exclamation mark, and works as one line.

use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::{self, BufRead, Read, Write};

use fleet_process::Environment;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::protocol::{self, Job, Purpose};
use super::wire::Activity;
use crate::config::Machine;
use crate::error::{Code, Error, IoContext, Result};
use crate::system::program;

const SCRIPT: &str = include_str!("bootstrap.sh");
/// Runs the script through the login shell, which sets the `PATH` and the keys that the user has on that
/// machine. csh cannot be both a login shell and given a command.
const THROUGH_LOGIN: &str = r#"shell=${SHELL:-sh}; case $shell in *csh) shell=sh ;; esac; exec "$shell" -l -c "$FLEET_FAR_START""#;
const PREFIX: &str = "FLEET_FAR_";
const PURPOSE: &str = "FLEET_FAR_PURPOSE";
const MISSING: &str = "FLEET-MISSING ";
/// How much a shell may print before the greeting.
const LONGEST_BANNER: u64 = 1 << 20;

/// The far command. A pod has its environment from its template, so it needs no login shell.
pub fn command(machine: &Machine, purpose: &Purpose) -> Result<Vec<String>> {
    let own = program::own_path()?;
    let size = own.metadata().at("read", &own)?.len();
    let encoded = serde_json::to_string(purpose).cannot("describe the command")?;
    let installs = machine.fleet.is_none() && matches!(purpose.job, Job::Link);
    let start = r#"exec sh -c "$FLEET_FAR_SCRIPT""#;
    Ok(vec![
        "env".into(),
        format!("{PURPOSE}={}", utf8_percent_encode(&encoded, NON_ALPHANUMERIC)),
        format!("{PREFIX}PROTOCOL={}", protocol::VERSION),
        format!("{PREFIX}BUILD={}-{size}", env!("CARGO_PKG_VERSION")),
        format!("{PREFIX}PROGRAM={}", machine.fleet.as_deref().unwrap_or_default()),
        format!("{PREFIX}INSTALLS={}", if installs { "yes" } else { "" }),
        format!("{PREFIX}SCRIPT={}", SCRIPT.replace('\n', " ")),
        format!("{PREFIX}START={start}"),
        "sh".into(),
        "-c".into(),
        if purpose.pod.is_some() { start } else { THROUGH_LOGIN }.into(),
    ])
}

/// On the far machine: reads why `fleet serve` was started, and takes the script's variables out of `env`.
pub fn take_purpose(env: &mut Environment) -> Result<Purpose> {
    let encoded = percent_decode_str(env.text(PURPOSE).unwrap_or_default());
    let purpose = serde_json::from_slice(&encoded.collect::<Vec<_>>()).map_err(|error| {
        Error::new(Code::Usage, "only the fleet of another machine runs this command")
            .hint("see `fleet machines --help`")
            .caused_by(error)
    })?;
    env.retain(|name, _| !name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    Ok(purpose)
}

/// How the start of the far command has gone.
pub enum Greeting {
    Received,
    /// The command has ended. Its standard error says why.
    Ended {
        was_copied: bool,
    },
    Refused(Error),
}

/// Reads up to the far fleet's greeting, and sends this program if the script asks for it.
pub fn await_greeting(
    machine: &Machine,
    output: &mut impl BufRead,
    input: &mut impl Write,
    activity: &Activity,
) -> io::Result<Greeting> {
    let mut was_copied = false;
    for line in output.take(LONGEST_BANNER).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        if line.ends_with(&protocol::greeting()) {
            return Ok(Greeting::Received);
        }
        let Some(platform) = line.strip_prefix(MISSING).filter(|_| !was_copied) else { continue };
        if let Some(error) = why_not_copy(machine, platform) {
            return Ok(Greeting::Refused(error));
        }
        was_copied = true;
        let program = File::open(program::own_path().map_err(io::Error::other)?)?;
        writeln!(input, "{}", program.metadata()?.len())?;
        // If the far side gives up, its standard error says more than a failed write.
        let _ = io::copy(&mut activity.watch(program), input).and_then(|_| input.flush());
    }
    Ok(Greeting::Ended { was_copied })
}

/// `platform` is what `uname` prints for the far system and its processor.
fn why_not_copy(machine: &Machine, platform: &str) -> Option<Error> {
    let version = env!("CARGO_PKG_VERSION");
    let problem = match &machine.fleet {
        Some(path) => format!("{path} is missing there, or is another release than this fleet"),
        None if in_rust_terms(platform) == format!("{OS} {ARCH}") => return None,
        None => format!("it has no fleet of this release, and this one cannot run on {platform}"),
    };
    Some(Error::new(Code::Machine, problem).hint(format!(
        "install fleet {version} there; if that is not on its PATH, give its path as `fleet` in the \
         machine's table"
    )))
}

fn in_rust_terms(platform: &str) -> String {
    let renamed = [("darwin", "macos"), ("arm64", "aarch64"), ("amd64", "x86_64")];
    renamed.iter().fold(platform.trim().to_lowercase(), |text, (from, to)| text.replace(from, to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_have_nothing_that_fish_or_csh_would_read_differently_inside_single_quotes() {
        assert!(!format!("{SCRIPT}{THROUGH_LOGIN}").contains(['\'', '\\', '!']));
    }

    #[test]
    fn platforms_are_compared_by_one_spelling() {
        assert_eq!(in_rust_terms("Darwin arm64"), "macos aarch64");
        assert_eq!(in_rust_terms("Linux x86_64\r"), "linux x86_64");
    }
}
