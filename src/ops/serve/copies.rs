//! Finds the copies of another machine's tasks on this one.

use fleet_model::{FarKey, Task};
use fleet_process::Environment;

use crate::error::{Code, Error, Result};
use crate::machines::protocol::Address;
use crate::ops::context::{Caller, Context};
use crate::system::files;

/// Gives a pod's fleet a state folder and worktrees of its own. Pods may share a home folder on a volume, and
/// SQLite cannot share a database between nodes.
pub fn keep_apart(env: &mut Environment, key: &FarKey) -> Result<()> {
    let home = env.home_dir().ok_or_else(|| {
        Error::new(Code::Io, "the pod has no home folder")
            .hint("set HOME in its image or its template")
    })?;
    let own = home.join(".fleet").join(&key.0);
    env.insert("XDG_STATE_HOME".into(), own.join("state").into());
    env.insert("XDG_DATA_HOME".into(), own.join("data").into());
    // A container often has no locale, without which tmux and the agents draw only ASCII.
    env.entry("LANG".into()).or_insert("C.UTF-8".into());
    Ok(())
}

/// A context in the clone that has the task.
pub fn context_for(caller: &Caller, address: &Address) -> Result<Context> {
    let folder = files::real_path(&caller.home()?.far_clone(&address.clone));
    Context::open(Caller { folder, ..caller.clone() })
}

/// The task's copy, which may be retired. `None` if this machine has none.
pub fn find_copy(cx: &Context, address: &Address) -> Result<Option<Task>> {
    let git_dir = files::real_path(&cx.home.far_clone(&address.clone).join(".git"));
    let namesake = cx.ledger.find(&git_dir, address.name.as_str())?;
    Ok(namesake.filter(|task| task.spec.copy_of.as_ref() == Some(&address.key)))
}

/// The ref in the clone that follows the branch `base_ref` of the repository at home.
pub(super) fn home_ref(base_ref: &str) -> String {
    let name = base_ref.strip_prefix("refs/heads/").or(base_ref.strip_prefix("refs/"));
    format!("refs/remotes/home/{}", name.unwrap_or(base_ref))
}
