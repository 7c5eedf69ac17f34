//! Reads the ledger's events, and follows new ones.

use fleet_model::Cursor;

use crate::error::Result;
use crate::ledger::{Entry, RECHECK};
use crate::ops::context::Context;
use crate::ops::recovery;

/// With `follow`, returns only on an error.
pub fn follow_events(
    cx: &Context,
    mut after: Cursor,
    global: bool,
    follow: bool,
    visit: impl Fn(&Entry),
) -> Result<()> {
    let git_dir = if global { None } else { Some(cx.scope()?) };
    let wake_pipe = cx.ledger.listen()?;
    loop {
        recovery::recover_all(cx, cx.ledger.tasks(git_dir, false)?)?;
        let page = cx.ledger.entries(git_dir, after)?;
        page.iter().for_each(&visit);
        match page.last() {
            Some(last) => after = last.cursor,
            None if follow => drop(wake_pipe.wait(Some(RECHECK))),
            None => return Ok(()),
        }
    }
}
