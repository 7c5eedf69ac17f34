//! Replies to the questions that change nothing: how this machine stands, and what a copy shows and holds.

use std::fs::File;

use fleet_model::{MessageId, Task};
use jiff::Timestamp;
use sysinfo::System;

use super::copies::{context_for, find_copy};
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::machines::protocol::{Address, Description, Finding, Query, Reply, Snapshot, ToHome};
use crate::machines::wire::Frame;
use crate::ops::context::{Caller, Context};
use crate::ops::doctor::{self, Health};
use crate::ops::{worker, worktree};

pub(super) fn reply(caller: &Caller, id: String, query: Query) -> Frame<ToHome> {
    let (reply, pack) = match try_reply(caller, query) {
        Ok((reply, pack)) => (Ok(reply), pack),
        Err(error) => (Err(error.into()), None),
    };
    Frame { message: ToHome::Reply { id, reply }, pack, files: None }
}

fn try_reply(caller: &Caller, query: Query) -> Result<(Reply, Option<File>)> {
    let open = |address: &Address| {
        let cx = context_for(caller, address)?;
        let task = find_copy(&cx, address)?.filter(|task| task.retirement().is_none());
        Ok::<_, Error>((
            task.ok_or_else(|| Error::new(Code::NoWorker, "it has no worktree there now"))?,
            cx,
        ))
    };
    match query {
        Query::Ping => Ok((Reply::Pong, None)),
        Query::Describe => Ok((Reply::Description(describe(caller)?), None)),
        Query::Screen(address) => {
            let (task, cx) = open(&address)?;
            let capture = worker::capture(&cx, &task)?;
            Ok((Reply::Screen { styled: capture.styled, title: capture.title }, None))
        }
        Query::Snapshot { task, last } => {
            let (task, cx) = open(&task)?;
            snapshot(&cx, &task, last).map(|(snapshot, pack)| (Reply::Snapshot(snapshot), pack))
        }
    }
}

fn describe(caller: &Caller) -> Result<Description> {
    let finding = |found: doctor::Finding| Finding {
        is_fatal: found.status == Health::Problem,
        subject: found.subject,
        detail: found.detail,
        remedy: found.remedy,
    };
    let memory = System::new().map(|mut system| {
        system.refresh_memory();
        system.available_memory() >> 20
    });
    Ok(Description {
        version: format!("fleet {}", env!("CARGO_PKG_VERSION")),
        load: System::load_average().ok().map(|load| load.one),
        cores: std::thread::available_parallelism().ok().map(usize::from),
        free_memory_mb: memory.ok(),
        findings: doctor::examine_for_workers(caller)?.into_iter().map(finding).collect(),
    })
}

/// Commits the worktree's files without touching the worktree, its index or its branch.
fn snapshot(cx: &Context, task: &Task, last: Option<Snapshot>) -> Result<(Snapshot, Option<File>)> {
    let (spec, at) = (&task.spec, Timestamp::now());
    let repo = Repo::new(&spec.repo, cx.env());
    let mut found = worktree::inspect_work(cx, task)?;
    found.untracked.retain(|path| !MessageId::is_message_file(path));
    let head =
        found.head.clone().ok_or_else(|| Error::new(Code::Git, "its worktree is on no commit"))?;
    let checkout = Checkout::new(&spec.worktree, cx.env());
    let saved =
        repo.rescue_files(&checkout, &found, &format!("refs/fleet/snapshots/{}", task.id))?;
    let commit = repo.resolve(&saved)?.unwrap_or_else(|| head.clone());
    let untracked = found.untracked.iter().map(|path| path.to_string_lossy().into()).collect();
    if let Some(last) = last.clone().filter(|last| last.head == head)
        && repo.have_same_files(&last.commit, &commit).unwrap_or(false)
    {
        return Ok((Snapshot { untracked, at, ..last }, None));
    }
    let haves: Vec<_> =
        last.map(|last| last.commit).into_iter().chain([spec.first_commit().clone()]).collect();
    let pack = repo.pack(std::slice::from_ref(&commit), &haves)?;
    Ok((Snapshot { commit, head, untracked, at }, Some(pack)))
}
