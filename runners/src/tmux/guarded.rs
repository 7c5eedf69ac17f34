//! Acts on a pane only if it is still the pane that fleet opened. The server tests and acts in one
//! step, so the pane cannot be replaced in between.
//!
//! Each step is one command, because the user's hook for that command could hold up a second.

use super::Tmux;
use super::client::{self, ANSWER_PREFIX, answer_line};
use crate::{Capture, Pane, Result};

/// A tmux format that identifies one run of one pane, by its server and its process. The pane id is
/// not enough, because ids start again with each server, and an id survives `respawn-pane`.
pub const INCARNATION: &str = "#{pid}.#{start_time}.#{pane_pid}";

/// The line that shows that a condition held.
const CONDITION_HELD: &str = "fleet-acts";

/// A tmux format that is true only while the pane is the same pane that `open` made.
pub fn same_pane_condition(pane: &Pane) -> String {
    format!("#{{==:{INCARNATION},{}}}", pane.incarnation)
}

/// Puts before `command` another that prints [`CONDITION_HELD`]. That is `list-commands`, because
/// it has no hook. So by the time that the line arrives, the server has run `command` too.
fn announced(command: &str) -> String {
    format!("list-commands -F {CONDITION_HELD} if-shell ; {command}")
}

/// The lines that follow [`CONDITION_HELD`]. `None` if it has not been printed.
fn after_announcement(printed: &str) -> Option<impl Iterator<Item = &str>> {
    let mut lines = printed.split_inclusive('\n');
    lines.find(|line| line.trim_end() == CONDITION_HELD)?;
    Some(lines)
}

impl Tmux {
    /// Runs `command`, unless the pane has been replaced.
    pub(super) fn run_if_same_pane(&self, pane: &Pane, command: &str) -> Result<()> {
        self.run_if(pane, &same_pane_condition(pane), command)
    }

    /// Runs `command` if the format `condition` is true of the pane. Otherwise fails with
    /// [`crate::Error::Gone`].
    pub(super) fn run_if(&self, pane: &Pane, condition: &str, command: &str) -> Result<()> {
        self.run_announced(
            pane,
            &[&["if-shell", "-F", "-t", &pane.id, condition, &announced(command)]],
        )
    }

    /// Runs a `command` that sends input to the pane. The pane must be alive, because pasting into
    /// a dead pane crashes tmux 3.3a. Copy mode is ended first, because it would swallow the keys.
    pub(super) fn type_into(&self, pane: &Pane, command: &str) -> Result<()> {
        let (id, is_same) = (&pane.id, same_pane_condition(pane));
        let is_in_mode = format!("#{{?pane_in_mode,{is_same},0}}");
        let is_live = format!("#{{?pane_dead,0,{is_same}}}");
        let leave_mode =
            ["if-shell", "-F", "-t", id, &is_in_mode, &format!("copy-mode -q -t {id}")];
        let send = ["if-shell", "-F", "-t", id, &is_live, &announced(command)];
        self.run_announced(pane, &[&leave_mode, &send])
    }

    /// Reads the pane's title and rows. Its height says where the rows end, and a hook's output
    /// begins.
    pub(super) fn capture_if_same_pane(&self, pane: &Pane) -> Result<Capture> {
        let id = &pane.id;
        let commands = format!(
            "display-message -p -t {id} '{ANSWER_PREFIX}#{{pane_height}} #{{pane_title}}' ; {}",
            announced(&format!("capture-pane -p -e -t {id}"))
        );
        let read = |printed: &str| {
            let header = answer_line(printed)?;
            let (height, title) = header.split_once(' ')?;
            let height = height.parse().ok()?;
            let rows: Vec<_> = after_announcement(printed)?.take(height).collect();
            (rows.len() == height).then(|| Capture { styled: rows.concat(), title: title.into() })
        };
        let guarded = ["if-shell", "-F", "-t", id, &same_pane_condition(pane), &commands];
        client::ask(client::command(Some(&pane.socket), &self.env), &[&guarded], read)
    }

    /// Runs `commands` on the pane's server, until the last of them has been announced.
    fn run_announced(&self, pane: &Pane, commands: &[&[&str]]) -> Result<()> {
        let tmux = client::command(Some(&pane.socket), &self.env);
        client::ask(tmux, commands, |printed| after_announcement(printed).map(drop))
    }
}
