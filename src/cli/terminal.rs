//! Hands the terminal to the user's own programs: their pager and their editor.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use fleet_process::{Environment, Process};

use super::render::raw;
use crate::agents::environment::calling_agent;
use crate::error::{Code, Error, IoContext, Result};

/// The exit code with which a shell reports a command that it cannot find.
const NOT_FOUND: i32 = 127;

/// Whether a person is at the terminal, as opposed to a script or an agent that waits for the exit.
pub fn has_person(env: &Environment) -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && calling_agent(env).is_none()
}

/// Shows `text` through the shell command `pager`. It is printed if there is no pager or nobody to
/// use one.
pub fn page(text: &str, pager: Option<&str>, env: &Environment) -> Result<()> {
    let Some(pager) = pager.filter(|_| has_person(env)) else {
        raw(text.as_bytes());
        return Ok(());
    };
    let mut file = tempfile::NamedTempFile::new().cannot("make a temporary file")?;
    file.write_all(text.as_bytes()).at("write", file.path())?;
    // These are the options that git gives to less: pass colours on, and quit if the text fits.
    let less = env.var("LESS").unwrap_or("FRX".as_ref());
    let script = format!("{{ {pager}\n}} <\"$0\"");
    let process = Process::new("sh", env).args(["-c", &script]).arg(file.path()).env("LESS", less);
    if process.run_interactively().cannot("run the pager")?.code() == Some(NOT_FOUND) {
        raw(text.as_bytes());
    }
    Ok(())
}

/// Lets the user edit a file, and returns when their editor has ended.
pub fn edit(file: &Path, env: &Environment) -> Result<()> {
    let editor = env.text("VISUAL").or(env.text("EDITOR")).unwrap_or("vi");
    let process = Process::new("sh", env).args(["-c", &format!("{editor} \"$0\"")]).arg(file);
    let status = process.run_interactively().cannot("run the editor")?;
    if status.success() {
        return Ok(());
    }
    Err(Error::new(Code::BadInput, format!("the editor, {editor}, ended with {status}"))
        .hint("set EDITOR to the one that you use"))
}
