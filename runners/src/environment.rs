//! Adapts an environment to a new pane. Some variables describe the terminal that a program runs
//! in, so a worker has to get them from its own pane and not from its caller.

use std::ffi::OsStr;

use fleet_process::Environment;

const PANE_VARIABLES: &[&str] = &[
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "HERDR_BIN_PATH",
    "HERDR_ENV",
    "HERDR_SESSION",
    "HERDR_SOCKET_PATH",
    "HERDR_TAB_ID",
    "HERDR_WORKSPACE_ID",
];

/// This variable is never passed on. If it is set, herdr's hook in Claude Code or Codex reports the
/// conversation to herdr. After a restart, herdr would then resume that conversation by itself,
/// without fleet's account or flags.
const HERDR_PANE_ID: &str = "HERDR_PANE_ID";

/// This variable names the terminal in which gpg asks for a passphrase. It is never passed on, since
/// a pane has it from whichever terminal started the runner.
const GPG_TTY: &str = "GPG_TTY";

/// Returns `env` with the variables that describe a pane replaced by those in `pane_env`.
pub fn for_pane(mut env: Environment, pane_env: &Environment) -> Environment {
    let is_pane_variable = |name: &OsStr| PANE_VARIABLES.iter().any(|listed| name == *listed);
    env.retain(|name, _| !is_pane_variable(name) && name != HERDR_PANE_ID && name != GPG_TTY);
    env.extend(
        pane_env
            .iter()
            .filter(|(name, _)| is_pane_variable(name))
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    env
}
