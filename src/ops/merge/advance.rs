//! Moves the target to a tested commit. That is done by a process of its own, so that killing the
//! command cannot leave the user's checkout locked or half updated.

use fleet_process::Environment;
use fleet_process::Process;
use std::path::PathBuf;

use fleet_model::MergeStage;
use fleet_model::text::one_line;
use serde::{Deserialize, Serialize};

use super::target::tip_of;
use crate::error::{IoContext, Result};
use crate::git::{Advance, Advanced, Repo, UserCheckout};
use crate::ops::context::Context;
use crate::system::lock::Lock;
use crate::system::program::own_path;

/// How often the checkout is looked for again because the user switched branch.
const TRIES: usize = 3;

/// The argument of `fleet advance`. After an upgrade, a running driver still sends it in this form.
#[derive(Serialize, Deserialize)]
struct Job {
    advance: Advance,
    git_dir: PathBuf,
    main: UserCheckout,
    repo_lock: PathBuf,
}

/// `None` if the branch is no longer where the merge was made from. The process holds `lock` until it is done.
pub fn advance(cx: &Context, advance: Advance, lock: &Lock) -> Result<Option<MergeStage>> {
    let (repo, main) = (cx.repo()?, cx.main_checkout()?.clone());
    let repo_lock = cx.ledger.dir.repo_lock(&cx.repo_paths()?);
    let job = Job { advance, git_dir: repo.git_dir.clone(), main, repo_lock };
    let described = serde_json::to_string(&job).cannot("describe the merge")?;
    // Each git command that it runs has a time limit of its own.
    let ended = Process::new(own_path()?, cx.env())
        .args(["advance", &described])
        .current_dir("/")
        .own_group()
        .stdin(lock.share()?)
        .output(std::time::Duration::MAX)
        .cannot("run fleet")?;
    let Advance { branch, from, to } = &job.advance;
    let has_moved = ended.status.success() || repo.has_been_at(branch, to)?;
    if ended.status.code().is_none() {
        let keep_in = cx.ledger.dir.0.join("interrupted-merges").join(to.short());
        for checkout in repo.linked_checkouts().into_iter().chain([job.main.clone()]) {
            job.advance.recover(&checkout, has_moved, &keep_in)?;
        }
    }
    if has_moved {
        return Ok(Some(MergeStage::Merged(to.clone())));
    }
    let said = String::from_utf8_lossy(&ended.stdout);
    let why = if said.is_empty() {
        format!("fleet ended while moving it, with {}", ended.status)
    } else {
        one_line(&said, 800)
    };
    Ok((tip_of(cx, branch)? == *from).then_some(MergeStage::MergeObstructed(why)))
}

/// All that `fleet advance` does. An error says why the branch has not moved.
pub fn run_advance(job: &str, env: &Environment) -> std::result::Result<(), String> {
    let Job { advance, git_dir, main, repo_lock } =
        serde_json::from_str(job).map_err(|error| error.to_string())?;
    let (repo, branch) = (Repo::at(git_dir, env), &advance.branch);
    let main = UserCheckout { env: env.clone(), ..main };
    let find = || {
        let found = Lock::acquire(&repo_lock).and_then(|_lock| repo.checkout_of(branch, &main));
        found.map_err(|error| {
            [error.message].into_iter().chain(error.hint).collect::<Vec<_>>().join("; ")
        })
    };
    for _ in 0..TRIES {
        if repo.is_being_rebased(branch) {
            return Err("it is being rebased".into());
        }
        let Some(checkout) = find()? else {
            advance.move_branch(&repo).map_err(|error| error.message)?;
            // Whoever switched to the branch in this instant has its old files.
            if let Ok(Some(checkout)) = find() {
                let _ = advance.catch_up(&checkout);
            }
            return Ok(());
        };
        match advance.fast_forward(&checkout) {
            Ok(Advanced::Moved) => return Ok(()),
            Ok(Advanced::Switched) => {}
            Err(error) => return Err(format!("in {}, {error}", checkout.top.display())),
        }
    }
    Err("its checkout keeps being switched".into())
}
