//! Moves the target to a tested commit.
//!
//! A separate process, the hidden command `fleet advance`, does the move. Killing the user's
//! command therefore cannot leave the user's checkout locked or half updated. [`advance`] starts
//! that process, and [`run_advance`] runs in it.

use std::path::PathBuf;
use std::time::Duration;

use fleet_model::MergeStage;
use fleet_model::text::one_line;
use fleet_process::{Environment, Process};
use serde::{Deserialize, Serialize};

use super::target::tip_of;
use crate::error::{IoContext, Result};
use crate::git::{Advance, Advanced, Repo, UserCheckout};
use crate::ops::context::Context;
use crate::system::lock::Lock;
use crate::system::program::own_path;

/// How many times to look for the target's checkout, if the user keeps switching branch.
const TRIES: usize = 3;

/// The JSON argument of `fleet advance`. Keep its form: a driver that was started before an upgrade
/// sends it to the new program.
#[derive(Serialize, Deserialize)]
struct Job {
    advance: Advance,
    git_dir: PathBuf,
    main: UserCheckout,
    repo_lock: PathBuf,
}

/// Moves a branch in a child process, which shares `lock` and so holds it until the move is over.
///
/// Returns `Merged` if the branch has moved, and `MergeObstructed` if something prevented that.
/// Returns `None` if the branch is no longer at `advance.from`, so that the merge is out of date.
pub fn advance(cx: &Context, advance: Advance, lock: &Lock) -> Result<Option<MergeStage>> {
    let (repo, main) = (cx.repo()?, cx.main_checkout()?.clone());
    let repo_lock = cx.ledger.dir.repo_lock(&cx.repo_paths()?);
    let job = Job { advance, git_dir: repo.git_dir.clone(), main, repo_lock };
    let argument = serde_json::to_string(&job).cannot("describe the merge")?;
    // The child needs no time limit, because each git command that it runs has one.
    let output = Process::new(own_path()?, cx.env())
        .args(["advance", &argument])
        .current_dir("/")
        .own_group()
        .stdin(lock.share()?)
        .output(Duration::MAX)
        .cannot("run fleet")?;
    let Advance { branch, from, to } = &job.advance;
    let has_moved = output.status.success() || repo.has_been_at(branch, to)?;
    // A signal killed the child, which may have left a checkout half updated.
    if output.status.code().is_none() {
        let keep_in = cx.ledger.dir.0.join("interrupted-merges").join(to.short());
        for checkout in repo.linked_checkouts().into_iter().chain([job.main.clone()]) {
            job.advance.recover(&checkout, has_moved, &keep_in)?;
        }
    }
    if has_moved {
        return Ok(Some(MergeStage::Merged(to.clone())));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    let why = if printed.is_empty() {
        format!("fleet ended while moving it, with {}", output.status)
    } else {
        one_line(&printed, 800)
    };
    Ok((tip_of(cx, branch)? == *from).then_some(MergeStage::MergeObstructed(why)))
}

/// Carries out `fleet advance`: moves the branch, and updates the checkout that is on it, if any.
/// The `Err` says why the branch has not moved.
pub fn run_advance(job: &str, env: &Environment) -> std::result::Result<(), String> {
    let Job { advance, git_dir, main, repo_lock } =
        serde_json::from_str(job).map_err(|error| error.to_string())?;
    let (repo, branch) = (Repo::at(git_dir, env), &advance.branch);
    let main = UserCheckout { env: env.clone(), ..main };
    let find_checkout = || {
        let found = Lock::acquire(&repo_lock).and_then(|_lock| repo.checkout_of(branch, &main));
        found.map_err(|error| {
            [error.message].into_iter().chain(error.hint).collect::<Vec<_>>().join("; ")
        })
    };
    for _ in 0..TRIES {
        if repo.is_being_rebased(branch) {
            return Err("it is being rebased".into());
        }
        let Some(checkout) = find_checkout()? else {
            advance.move_branch(&repo).map_err(|error| error.message)?;
            // A checkout that was switched to the branch just now still has the old files.
            if let Ok(Some(checkout)) = find_checkout() {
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
