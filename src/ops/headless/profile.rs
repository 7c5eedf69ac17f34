//! Chooses the profile for a headless run, and waits for one if the run's options allow that.

use std::time::{Duration, Instant};

use fleet_model::Agent;
use jiff::Timestamp;

use super::exec::HeadlessOptions;
use crate::error::{Code, Error, Result};
use crate::ledger::RECHECK;
use crate::ops::accounts::{self, Router};
use crate::ops::context::Context;
use crate::system::lock::Lock;
use crate::system::time::weekday_and_time;

/// Returns the agent to run, with its profile, and the routing lock. Hold the lock until the choice
/// is recorded, so that another run does not choose the same profile as unused.
///
/// While waiting, this calls `sleep`, which can end the wait with an error. Time that is spent on
/// waiting for a usage limit to reset is taken off `options.wait_for_reset`.
pub(super) fn await_profile(
    cx: &Context,
    router: &Router,
    options: &mut HeadlessOptions,
    sleep: &dyn Fn(Duration) -> Result<()>,
) -> Result<(Agent, Lock)> {
    let started = Instant::now();
    let mut last_note = None;
    let mut say_once = |note: String| {
        if last_note.as_ref() != Some(&note) {
            last_note = Some(note.clone());
            cx.caller.say(note);
        }
    };
    let allowed_wait = options.wait_for_reset;
    loop {
        let routing_lock = accounts::lock_routing(&cx.ledger)?;
        match accounts::choose_route(cx, router, &[]) {
            Ok(route) if options.queues && route.is_in_use => {
                if options.timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
                    return Err(Error::new(Code::TimedOut, "no profile came free in time")
                        .hint("see `fleet profiles`"));
                }
                say_once("waiting for a profile that is not in use".into());
            }
            Ok(route) => {
                if let Some(warning) = &route.warning {
                    cx.caller.warn(warning.to_string());
                }
                return Ok((route.agent, routing_lock));
            }
            Err(Error { resets_at: Some(at), .. })
                if at <= Timestamp::now() + options.wait_for_reset =>
            {
                say_once(format!("waiting for the reset at {}", weekday_and_time(at)));
                options.wait_for_reset = allowed_wait.saturating_sub(started.elapsed());
            }
            Err(error) => return Err(error),
        }
        drop(routing_lock);
        sleep(RECHECK)?;
    }
}
