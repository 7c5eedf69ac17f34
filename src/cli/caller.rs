//! Describes this process as the caller of an operation. Nothing below `cli` looks at the process itself.

use crate::home::StateDir;
use crate::log;
use crate::ops::context::Context;
use crate::system::files;
use std::path::PathBuf;
use std::sync::Arc;

use fleet_model::text::{one_line, shell_words};
use fleet_process::Environment;

use super::render::note;
use crate::error::{IoContext, Result};
use crate::ops::context::Caller;
use crate::system::interrupt::Cancellation;

/// A caller with this process's folder, environment and signals. Its progress goes to standard error.
#[expect(clippy::disallowed_methods, reason = "this is where the current folder is read")]
pub fn this_process() -> Result<Caller> {
    let words: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    Ok(Caller {
        folder: std::env::current_dir().cannot("find the current folder")?,
        env: Environment::of_this_process(),
        command: one_line(&shell_words(&words), 200),
        progress: Arc::new(|progress| note(&progress.to_string())),
        cancellation: Cancellation::BySignal,
    })
}

/// The same caller with its progress dropped, for a command whose output no other line may break into.
pub fn silent() -> Result<Caller> {
    Ok(Caller { progress: Arc::new(drop), ..this_process()? })
}

/// Opens the caller's context, and from then on keeps this process's log in the file that `log_file` names.
pub fn open_context(caller: Caller, log_file: fn(&StateDir) -> PathBuf) -> Result<Context> {
    let cx = Context::open(caller)?;
    // Without the folder there is no log, which is no reason to stop.
    let _ = files::make_dir(&cx.home.state.logs());
    log::keep_in(log_file(&cx.home.state), cx.env());
    Ok(cx)
}
