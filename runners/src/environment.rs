//! The variables that describe a pane, and so cannot be carried from one to another.

use std::ffi::OsStr;

use fleet_process::Environment;

const OF_THE_PANE: &[&str] = &[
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

/// With it, herdr's hook in Claude Code or Codex reports the conversation, and after a restart
/// herdr resumes that by itself, without the account or the flags.
const WITHHELD: &str = "HERDR_PANE_ID";

/// The caller's environment, for a program in the pane whose own environment is `panes`.
pub fn for_pane(mut callers: Environment, panes: &Environment) -> Environment {
    let is_of_the_pane = |name: &OsStr| OF_THE_PANE.iter().any(|listed| name == *listed);
    callers.retain(|name, _| !is_of_the_pane(name) && name != WITHHELD);
    callers.extend(
        panes
            .iter()
            .filter(|(name, _)| is_of_the_pane(name))
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    callers
}
