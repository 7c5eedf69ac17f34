//! Brings one update of a task's copy into the repository and the ledger at home. All of it is data: no path in it
//! is opened, and no name in it becomes a ref.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use fleet_model::{
    CheckResult, CommitId, Cursor, Event, Evidence, FarAnswer, FarEvent, FarRequest, MessageId,
    Task, WorkerEvent,
};

use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Repo, Trust};
use crate::home;
use crate::ledger::Mirrored;
use crate::machines::protocol::{Placed, Update};
use crate::ops::context::Context;
use crate::ops::{far, worktree};
use crate::system::files;
use crate::system::time::weekday_and_time;

/// Stores the update's commits and files, moves the task's branch, and then records the events. Each step before
/// the last may be repeated.
pub(super) fn mirror(
    cx: &Context,
    task: &Task,
    update: Update,
    pack: Option<File>,
    files: Option<File>,
) -> Result<Task> {
    let Update { after, position, placed, mut events, logs, .. } = update;
    let before = cx.ledger.mirrored(task.id)?;
    let placed = placed.filter(|_| task.far.copy.is_none());
    let is_same_ledger = position.ledger == before.position.ledger;
    if placed.is_none()
        && (!is_same_ledger || after > before.position.cursor || task.far.copy.is_none())
    {
        return Err(Error::new(Code::Machine, "it has left out events"));
    }
    events.retain(|(cursor, _)| !is_same_ledger || *cursor > before.position.cursor);
    let mut events: Vec<_> = events.into_iter().map(|(_, event)| event).collect();

    let new_head = position.head.iter().filter(|head| before.position.head.as_ref() != Some(head));
    let commits: Vec<_> = new_head.chain(events.iter().flat_map(saved_commits)).cloned().collect();
    fetch(cx, task, pack, &commits)?;
    let mut own_events =
        Vec::from_iter((!task.is_reachable()).then_some(Event::Far(FarEvent::Reachable)));
    own_events.extend(placed.into_iter().flat_map(|placed| events_for_placing(cx, task, placed)));
    let mut mirrored = Mirrored { position, branch_at: before.branch_at.clone() };
    own_events.extend(follow_head(cx, task, &before, &mut mirrored)?);
    let mut removal = None;
    for event in &mut events {
        let Event::Far(FarEvent::Answered { request, answer, .. }) = event else { continue };
        match answer {
            FarAnswer::Verified(evidence)
                if Some(&evidence.head) == mirrored.position.head.as_ref() =>
            {
                store_logs(cx, task, evidence, &logs)?;
            }
            FarAnswer::Verified(_) => {
                *answer = FarAnswer::Refused("HEAD moved during the checks".into())
            }
            FarAnswer::Removed(commits) => removal = Some((*request, commits.clone())),
            FarAnswer::Failed(fault) => {
                fault.message = format!("on {}: {}", task.machine(), fault.message)
            }
            _ => {}
        }
    }
    let removed =
        removal.map(|(id, commits)| keep_remains(cx, task, id, &commits, &mirrored, files));
    if own_events.is_empty() && events.is_empty() && mirrored == before {
        return Ok(task.clone());
    }
    let ends_turn =
        events.iter().any(|it| matches!(it, Event::Worker(_, WorkerEvent::TurnEnded { .. })));
    let items = (own_events.into_iter().map(Item::Own))
        .chain(events.into_iter().map(Item::Far))
        .chain(removed.transpose()?.map(Item::Own));
    let task = cx.ledger.mirror(task.id, &mirrored, items.collect(), |task, item| match item {
        Item::Own(event) => Ok(vec![event]),
        Item::Far(event) => translate(cx, task, event),
    })?;
    if let Some(turn) = task.ended_turn().filter(|_| ends_turn && task.spec.has_branch()) {
        worktree::remember_turn(cx.env(), &cx.ledger.task_dir(&task), &task, turn)?;
    }
    Ok(task)
}

/// An event that the link has made itself, or one of the copy's.
enum Item {
    Own(Event),
    Far(Event),
}

/// Stores a pack, and fails unless `commits` are then here in full.
pub(super) fn fetch(
    cx: &Context,
    task: &Task,
    pack: Option<File>,
    commits: &[CommitId],
) -> Result<()> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    if let Some(pack) = pack.filter(|_| !commits.is_empty()) {
        repo.unpack(pack, Trust::None)?;
    }
    if commits.is_empty() || repo.has_whole(commits) {
        return Ok(());
    }
    Err(Error::new(Code::Machine, "it names a commit that it has not sent in full"))
}

fn saved_commits(event: &Event) -> &[CommitId] {
    match event {
        Event::Far(FarEvent::Answered {
            answer: FarAnswer::Saved(commits) | FarAnswer::Removed(commits),
            ..
        }) => commits,
        _ => &[],
    }
}

fn events_for_placing(
    cx: &Context,
    task: &Task,
    Placed { agent, runner, copy, is_new }: Placed,
) -> Vec<Event> {
    let agent = Box::new(task.description_of(agent));
    let mut events = vec![Event::Far(FarEvent::Placed { agent, runner, copy })];
    if let Some(why) = task.far.loss.as_ref().filter(|_| is_new) {
        let source = match far::stored_snapshot(&cx.ledger.task_dir(task)) {
            Some(snapshot) => format!("its snapshot of {}", weekday_and_time(snapshot.at)),
            None => "its branch".into(),
        };
        events.push(Event::Far(FarEvent::Noted(Some(format!(
            "{why}, so it has gone on from {source}, without any later work, its ignored files or its conversation"
        )))));
    }
    events
}

/// Moves the task's branch to the far worktree's commit, unless the user is using the branch. Returns a note if so.
fn follow_head(
    cx: &Context,
    task: &Task,
    before: &Mirrored,
    now: &mut Mirrored,
) -> Result<Option<Event>> {
    let Some(head) = now.position.head.clone().filter(|_| task.spec.has_branch()) else {
        return Ok(None);
    };
    if before.branch_at.as_ref() == Some(&head) {
        return Ok(None);
    }
    if far::stored_snapshot(&cx.ledger.task_dir(task)).is_some_and(|snapshot| snapshot.head != head)
    {
        far::forget_snapshot(cx, task)?;
    }
    let (repo, branch) = (Repo::new(&task.spec.repo, cx.env()), &task.spec.branch);
    let found = repo.branch_use(branch)?;
    let obstacle = match &found {
        Some(found) if found.tip == head => None,
        Some(found) if found.is_checked_out => Some("is checked out here"),
        Some(found)
            if Some(&found.tip) != before.branch_at.as_ref()
                && !repo.is_ancestor(&found.tip, &head)? =>
        {
            Some("has been changed here")
        }
        _ => {
            let reason = format!("fleet: from {}", task.machine());
            repo.move_unused_branch(branch, found.as_ref().map(|it| &it.tip), &head, &reason)?;
            None
        }
    };
    let kept = format!("refs/fleet/far/{}/head", task.id);
    let Some(obstacle) = obstacle else {
        now.branch_at = Some(head);
        if task.far.notice.as_ref().is_none_or(|note| !note.ends_with(&kept)) {
            return Ok(None);
        }
        return repo.forget(&kept).map(|()| Some(Event::Far(FarEvent::Noted(None))));
    };
    repo.keep(&kept, &head)?;
    let note = format!("{branch} {obstacle}, so the worker's commits are on {kept}");
    Ok((task.far.notice.as_ref() != Some(&note)).then_some(Event::Far(FarEvent::Noted(Some(note)))))
}

/// Writes each check's output to a file of this machine's choosing, and points the result at that.
fn store_logs(
    cx: &Context,
    task: &Task,
    evidence: &mut Evidence,
    logs: &BTreeMap<PathBuf, String>,
) -> Result<()> {
    let checks = cx.ledger.task_dir(task).checks();
    let runs =
        evidence.old_tests.iter_mut().chain(&mut evidence.proof).flat_map(|run| &mut run.checks);
    for CheckResult { log, is_hidden, .. } in evidence.checks.iter_mut().chain(runs) {
        let folder = if *is_hidden { home::hidden_logs(&checks) } else { checks.clone() };
        let path = folder.join(format!("{}.log", files::children(&folder).len() + 1));
        files::write_durably(&path, logs.get(log).map_or("", String::as_str))?;
        *log = path;
    }
    Ok(())
}

/// Keeps all that a removed copy has left, so that its pod may go. The archive is stored as it is, and never unpacked.
fn keep_remains(
    cx: &Context,
    task: &Task,
    request: Cursor,
    commits: &[CommitId],
    mirrored: &Mirrored,
    archive: Option<File>,
) -> Result<Event> {
    let (repo, prefix) = (Repo::new(&task.spec.repo, cx.env()), worktree::rescue_prefix(task));
    let beyond_branch =
        commits.iter().filter(|commit| Some(*commit) != mirrored.branch_at.as_ref());
    let keep = |(commit, nth): (&CommitId, u32)| match nth {
        1 => repo.keep(&format!("{prefix}/work"), commit),
        _ => repo.keep(&format!("{prefix}/stray-{}", commit.short()), commit),
    };
    let rescue_refs = beyond_branch.zip(1..).map(keep).collect::<Result<_>>()?;
    if let Some(mut archive) = archive {
        let name = format!("from-{}-{request}.tar", task.machine());
        let path = worktree::archive_of(&cx.ledger, task).join(name);
        files::make_parent(&path)?;
        let mut copy = File::create(&path).at("write", &path)?;
        io::copy(&mut archive, &mut copy).and_then(|_| copy.sync_all()).at("write", &path)?;
    }
    far::forget_snapshot(cx, task)?;
    Ok(Event::Far(FarEvent::Removed { rescue_refs }))
}

/// Applies the model's rules to one event of the copy's, and keeps the text of a message that the copy has numbered.
fn translate(cx: &Context, task: &Task, event: Event) -> Result<Vec<Event>> {
    let request_at = |id| match cx.ledger.event(id) {
        Ok(Event::Far(FarEvent::Requested(request))) => Some(request),
        _ => None,
    };
    let write = |message: MessageId, text: &str| {
        files::write_durably(&cx.ledger.task_dir(task).message(message), text)
    };
    let mut events = task.mirrored(event, request_at);
    match &events[..] {
        [Event::Far(FarEvent::Begun { request, message: Some(message) }), ..] => {
            if let Some(FarRequest::Deliver { text, .. }) = request_at(*request) {
                write(*message, &text)?;
            }
        }
        [Event::MessageQueued(message)] => {
            write(
                *message,
                &format!("This message was sent on {}, and is kept there.\n", task.machine()),
            )?;
        }
        // The command that asked may have gone long ago.
        [Event::Far(FarEvent::Answered { request, answer: FarAnswer::Refused(why), .. })]
            if task.far.request(*request).is_some_and(|it| it.is_durable()) =>
        {
            events.push(Event::Far(FarEvent::Noted(Some(format!(
                "a message was not delivered, since {why}"
            )))));
        }
        _ => {}
    }
    Ok(events)
}
