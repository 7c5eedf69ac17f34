//! The check behind the hooks that tell a main agent when its context passes `rollover_at`.
//!
//! Claude Code gives its percentage only to the status line, which a plugin cannot set. So this
//! works the percentage out from the same two figures: the size of the window, which Claude Code
//! passes to some hooks, and the token count of the latest response in the transcript.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::context_percent;
use fleet_model::text::digest;

use super::list_notes;
use super::rollover::is_replaced;
use crate::agents;
use crate::error::{IoContext, Result};
use crate::ledger::Retired;
use crate::ops::context::Context;
use crate::system::files;

/// What is remembered of a session is removed after this time without a change.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// What a hook knows of the main agent's session.
pub struct Session<'a> {
    pub id: &'a str,
    pub transcript: &'a Path,
    /// The size of the context window, in tokens. The hook at a prompt is not given it.
    pub window: Option<u64>,
}

/// A context that has passed `rollover_at`.
pub struct RolloverDue {
    pub percent: u8,
    pub threshold: f64,
}

/// Returns the figures if the session is to be told now, and records that it has been. A session is
/// told again only after its context has been below the threshold, as it is after a compaction.
pub fn rollover_due(cx: &Context, session: &Session) -> Result<Option<RolloverDue>> {
    let Some(due) = measure_context(cx, session)? else { return Ok(None) };
    let told = told_file(cx, session);
    if told.exists() || !has_fleet(cx)? || is_replaced(cx, session.id)? {
        return Ok(None);
    }
    // The hooks of parallel tool calls run at the same time, and only one can create the file.
    Ok(File::create_new(told).is_ok().then_some(due))
}

/// Returns the figures if the context is past the threshold. Otherwise this prepares for the next
/// crossing.
pub fn measure_context(cx: &Context, session: &Session) -> Result<Option<RolloverDue>> {
    let Some(threshold) = cx.users_config()?.rollover_at else { return Ok(None) };
    if !cx.ledger.dir.ledger().exists() {
        return Ok(None);
    }
    let Some(window) = window_of(cx, session)? else { return Ok(None) };
    let tokens = agents::tokens_in_context(session.transcript);
    let Some(percent) = tokens.and_then(|tokens| context_percent(tokens, window)) else {
        return Ok(None);
    };
    if f64::from(percent) >= threshold {
        return Ok(Some(RolloverDue { percent, threshold }));
    }
    files::remove_tree(&told_file(cx, session)).map(|()| None)
}

/// The size of the session's window, which is remembered for the hook that is not given it.
fn window_of(cx: &Context, session: &Session) -> Result<Option<u64>> {
    let file = session_dir(cx, session).join("window");
    let remembered = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok());
    if let Some(window) = session.window.filter(|window| Some(*window) != remembered) {
        forget_old_sessions(&cx.ledger.dir.main_agents());
        files::make_parent(&file)?;
        fs::write(&file, window.to_string()).at("write", &file)?;
    }
    Ok(session.window.or(remembered))
}

fn forget_old_sessions(dir: &Path) {
    let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    for session in files::children(dir).iter().filter(|path| age(path) > Some(KEPT_FOR)) {
        let _ = files::remove_tree(session);
    }
}

/// Whether the repository has tasks or notes. The plugin also runs in sessions that have no fleet.
fn has_fleet(cx: &Context) -> Result<bool> {
    Ok(!cx.ledger.tasks(Some(cx.scope()?), Retired::Exclude)?.is_empty()
        || !list_notes(cx)?.is_empty())
}

fn session_dir(cx: &Context, session: &Session) -> PathBuf {
    cx.ledger.dir.main_agents().join(digest(session.id))
}

/// The file that exists once the session has been told of the present crossing.
fn told_file(cx: &Context, session: &Session) -> PathBuf {
    session_dir(cx, session).join("told")
}
