//! Puts together what goes to the far machine: the order for a copy, or one request.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fleet_model::{CommitId, Cursor, Event, FarEvent, FarRequest, MessageId, RequestKind, Task};

use crate::config::agent::AgentDefinition;
use crate::config::{CONFIG_FILE, Config, INCLUDE_FILE};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::Repo;
use crate::machines::protocol::{
    ATTACHMENTS_FOLDER, Address, AgentSettings, CHECKOUT_FOLDER, Order, RepositorySettings,
    Request, ToFar,
};
use crate::machines::wire::Frame;
use crate::ops::context::{Caller, Context};
use crate::ops::{far, worktree};
use crate::system::files;

/// The frame for `request`, or with `None` for the task's order. With `haves`, it has a pack of what those lack.
pub(super) fn frame_for(
    caller: &Caller,
    task: &Task,
    request: Option<Cursor>,
    haves: Option<Vec<CommitId>>,
) -> Result<Frame<ToFar>> {
    let source = caller.home()?.state.task(task.id).source_checkout().canonicalize();
    let folder = source.unwrap_or_else(|_| task.spec.repo.root.clone());
    let cx = Context::open(Caller { folder, ..caller.clone() })?;
    let address = Address::of(task).expect("a link has only far tasks");
    let (mut frame, commits) = match request {
        Some(id) => {
            let request = request_at(&cx, task, address, id)?;
            let commits = request.commits();
            (Frame::from(ToFar::Request(Box::new(request))), commits)
        }
        None => {
            let (order, files) = order_for(&cx, task, address)?;
            let commits = order.commits();
            (
                Frame { message: ToFar::Place(Box::new(order)), pack: None, files: Some(files) },
                commits,
            )
        }
    };
    let repo = Repo::new(&task.spec.repo, cx.env());
    frame.pack = haves.map(|haves| repo.pack(&commits, &haves)).transpose()?;
    Ok(frame)
}

fn request_at(cx: &Context, task: &Task, address: Address, id: Cursor) -> Result<Request> {
    let request = match cx.ledger.event(id)? {
        // The copy that has queued this message may have been replaced by one that does not know the request.
        _ if task.far.request(id).is_some_and(|it| it.kind == RequestKind::Start) => {
            FarRequest::Start
        }
        Event::Far(FarEvent::Requested(request)) => request,
        _ => return Err(Error::new(Code::Ledger, format!("the event {id} is no request"))),
    };
    let needs_base = matches!(request, FarRequest::Verify { .. }) || !request.commits().is_empty();
    let base_tip = if needs_base { base_tip(cx, task)? } else { None };
    Ok(Request { task: address, id, request, terms: task.spec.terms(), base_tip })
}

fn base_tip(cx: &Context, task: &Task) -> Result<Option<CommitId>> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    Ok(task.spec.base_ref.as_ref().map(|name| repo.resolve(name)).transpose()?.flatten())
}

fn order_for(cx: &Context, task: &Task, address: Address) -> Result<(Order, File)> {
    let (spec, dir) = (&task.spec, cx.ledger.task_dir(task));
    let (repo, config) = (Repo::new(&spec.repo, cx.env()), cx.users_config()?);
    let tip = if spec.has_branch() { repo.resolve(&spec.branch.reference())? } else { None };
    let mirrored = cx.ledger.mirrored(task.id)?;
    let head =
        tip.or(mirrored.position.head.clone()).unwrap_or_else(|| spec.first_commit().clone());
    let snapshot = far::last_snapshot(cx.env(), &dir, task, &head)?;
    let private = match config.machine(&task.machine())?.sends_included {
        true => worktree::private_files(cx, spec)?,
        false => Vec::new(),
    };
    let text_of = |number| {
        let message = MessageId(number);
        Some((message, fs::read_to_string(dir.message(message)).ok()?))
    };
    let mut exclude = repo.exclude_lines();
    exclude.extend(private.iter().map(|path| exact_pattern(path)));
    let order = Order {
        task: address,
        position: mirrored.position,
        spec: spec.clone(),
        head: snapshot.as_ref().map_or(head, |snapshot| snapshot.head.clone()),
        snapshot: snapshot.map(|snapshot| snapshot.commit),
        base_tip: base_tip(cx, task)?,
        session: task.session.clone(),
        messages: task.messages.clone(),
        texts: (0..task.messages.next.0).filter_map(text_of).collect(),
        scratch: dir.scratch(),
        repository: RepositorySettings {
            identity: cx.users_checkout()?.identity()?,
            shallow: repo.shallow_commits(),
            exclude,
        },
        agent: agent_settings(cx, task, config),
    };
    Ok((order, archive(&cx.users_checkout()?.top, &private, &dir.attachments())?))
}

/// The ignore pattern that matches this path and no other.
fn exact_pattern(path: &Path) -> String {
    let escaped = |c: char| if r"\*?[ ".contains(c) { format!(r"\{c}") } else { c.into() };
    format!("/{}", path.to_string_lossy().chars().map(escaped).collect::<String>())
}

fn agent_settings(cx: &Context, task: &Task, mut config: Config) -> AgentSettings {
    let home = cx.env().home_dir().unwrap_or_default();
    let mut definition = config.agents.remove(task.spec.agent.name());
    for word in definition.iter_mut().flat_map(AgentDefinition::words_mut) {
        if let Some(rest) =
            Path::new(word).strip_prefix(&home).ok().filter(|_| home.parent().is_some())
        {
            *word = format!("~/{}", rest.display());
        }
    }
    AgentSettings {
        definition,
        mode: config.permissions.modes.remove(task.spec.agent.name()),
        claude: config.permissions.claude,
        allow: config.permissions.allow,
        codex: config.permissions.codex,
        codex_sandbox: config.permissions.codex_sandbox,
    }
}

/// An archive of the repository's settings as the user has them now, of `private` and of the attachments.
fn archive(top: &Path, private: &[PathBuf], attachments: &Path) -> Result<File> {
    let mut builder = tar::Builder::new(tempfile::tempfile().cannot("create a temporary file")?);
    let settings = [CONFIG_FILE, INCLUDE_FILE].map(PathBuf::from);
    for path in settings.iter().chain(private).filter(|path| top.join(path).is_file()) {
        let name = Path::new(CHECKOUT_FOLDER).join(path);
        builder.append_path_with_name(top.join(path), name).at("send", &top.join(path))?;
    }
    if !files::children(attachments).is_empty() {
        builder.append_dir_all(ATTACHMENTS_FOLDER, attachments).at("send", attachments)?;
    }
    builder.into_inner().cannot("write a temporary file")
}
