//! Carries out `fleet events`: reads the ledger's events, and can wait for new ones.

use std::time::{Duration, Instant};

use fleet_model::Cursor;

use crate::error::Result;
use crate::ledger::{Entry, RECHECK, Retired};
use crate::ops::context::Context;
use crate::ops::recovery;

/// The time between two searches for dead workers, as a multiple of the time that one takes. So following costs
/// about the same share of a core however many tasks there are.
const PAUSE_FACTOR: u32 = 400;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Calls `visit` for each event after the cursor `after`, in the caller's repository
/// or, if `global` is set, in all. With `follow`, it goes on waiting for new events,
/// and returns only on an error.
pub fn follow_events(
    cx: &Context,
    mut after: Cursor,
    global: bool,
    follow: bool,
    visit: impl Fn(&Entry),
) -> Result<()> {
    let git_dir = if global { None } else { Some(cx.scope()?) };
    let wake_pipe = cx.ledger.listen()?;
    let mut recover_at = Instant::now();
    loop {
        // A worker that has died records nothing itself. Recovery writes that event.
        let started = Instant::now();
        if started >= recover_at {
            recovery::recover_all(cx, cx.ledger.tasks(git_dir, Retired::Exclude)?)?;
            recover_at = Instant::now() + (started.elapsed() * PAUSE_FACTOR).min(LONGEST_PAUSE);
        }
        let page = cx.ledger.entries(git_dir, after)?;
        page.iter().for_each(&visit);
        match page.last() {
            Some(last) => after = last.cursor,
            None if follow => {
                wake_pipe.wait(Some(RECHECK));
            }
            None => return Ok(()),
        }
    }
}
