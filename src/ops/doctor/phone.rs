//! Checks `[phone]`, without sending anything that the user would see.

use std::fs;

use super::Finding;
use crate::config::{self, Destination};
use crate::error::Result;
use crate::home::StateDir;
use crate::ledger::Channel;
use crate::ops::context::{Caller, refuse_workers};
use crate::phone::ntfy::BUTTONS_REMEDY;
use crate::phone::{Phone, Transport};

const SUBJECT: &str = "phone";

/// A phone that does not work is only a warning, since tasks run without it.
pub fn examine(caller: &Caller, state: &StateDir, settings: &config::Phone) -> Vec<Finding> {
    let Some(destination) = &settings.destination else {
        let remedy = "set ntfy or command under [phone] in config.toml";
        return vec![if settings.needs_you {
            Finding::warning(SUBJECT, "needs_you is set, but there is nowhere to send to", remedy)
        } else {
            Finding::ok(SUBJECT, "off")
        }];
    };
    // The check would run the token's command.
    if refuse_workers(caller, "use the phone").is_err() {
        return vec![Finding::ok(SUBJECT, "not checked for a worker")];
    }
    let finding = check(caller, destination, settings.needs_you).unwrap_or_else(|error| {
        Finding::warning(SUBJECT, error.message, error.hint.unwrap_or_default())
    });
    let failure = fs::read_to_string(state.notifier(Channel::Phone).failure()).ok();
    let failure = failure.filter(|_| settings.needs_you).map(|failure| {
        let detail = format!("the last announcement failed: {failure}");
        Finding::warning(SUBJECT, detail, "try `fleet notify tell test`")
            .shared_as("the last announcement failed")
    });
    [finding].into_iter().chain(failure).collect()
}

fn check(caller: &Caller, destination: &Destination, needs_you: bool) -> Result<Finding> {
    let announcing = format!("needs_you is {}", if needs_you { "on" } else { "off" });
    let phone = Phone::open(destination, &caller.portable_environment())?;
    let (Transport::Ntfy(ntfy), Destination::Ntfy { topic, .. }) = (&phone.transport, destination)
    else {
        return Ok(Finding::ok(SUBJECT, format!("runs your command; {announcing}")));
    };
    ntfy.check_access()?;
    let server = format!("ntfy at {}", topic.host);
    Ok(if ntfy.can_use_buttons()? {
        Finding::ok(SUBJECT, format!("{server}; {announcing}"))
    } else {
        Finding::warning(SUBJECT, format!("{server} would refuse the buttons"), BUTTONS_REMEDY)
    })
}
