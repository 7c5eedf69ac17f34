//! Puts a question to a far machine through its link, and waits for the reply. Neither goes into the ledger.

use std::fs;

use fleet_model::{FarFault, MachineName};
use uuid::Uuid;

use super::link_status::LinkKeeper;
use crate::error::{Error, IoContext, Result};
use crate::home::QueryDir;
use crate::ledger::RECHECK;
use crate::machines::protocol::{Query, Reply};
use crate::ops::context::Context;
use crate::system::files;
use crate::system::wake_pipe::{self, WakePipe};

/// Fails with `Code::Unreachable` once the link finds that the machine does not answer.
pub fn query(cx: &Context, machine: &MachineName, query: &Query) -> Result<Reply> {
    let dir = QueryDir(cx.ledger.dir.link(machine).queries().join(Uuid::new_v4().to_string()));
    files::make_dir(&dir.0)?;
    let reply = await_reply(cx, machine, query, &dir);
    let _ = files::remove_tree(&dir.0);
    reply
}

fn await_reply(
    cx: &Context,
    machine: &MachineName,
    query: &Query,
    dir: &QueryDir,
) -> Result<Reply> {
    let wake_pipe = WakePipe::create(dir.wake_pipe())?;
    let mut link = LinkKeeper::new(cx, machine);
    link.tend()?;
    files::replace_atomically(&dir.query(), &serde_json::json!(query).to_string())?;
    loop {
        // A link that is only starting has no pipe yet, and looks for queries by itself.
        let _ = wake_pipe::wake(&cx.ledger.dir.link_wake_pipe(machine));
        wake_pipe.wait(Some(RECHECK));
        if let Some(bytes) =
            files::none_if_missing(fs::read(dir.reply())).at("read", &dir.reply())?
        {
            let reply: std::result::Result<Reply, FarFault> =
                serde_json::from_slice(&bytes).at("read", &dir.reply())?;
            return reply.map_err(Error::from);
        }
        link.tend()?;
    }
}
