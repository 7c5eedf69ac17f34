//! Says which of git's files an agent's sandbox has to open for a commit, and which it must not.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_model::Branch;

use super::{Checkout, Repo};
use crate::error::{IoContext, Result};
use crate::system::files;

/// The files of a worktree's git directory that hold configuration, or say where it is.
const WORKTREE_SETTINGS: [&str; 3] = ["commondir", "gitdir", "config.worktree"];

/// What git needs in a sandbox, and what it must not have there.
#[derive(Default)]
pub struct SandboxAccess {
    /// The folders outside the worktree that a commit writes to.
    pub writable: Vec<PathBuf>,
    /// Those of the writable folders that other workers write to as well.
    pub shared: Vec<PathBuf>,
    /// The hooks and configuration that are inside the worktree or those folders. Through them, a
    /// command could have git run anything outside the sandbox later.
    pub read_only: Vec<PathBuf>,
    /// The configuration that git needs in order to commit from inside the sandbox.
    pub settings: Vec<(&'static str, String)>,
}

impl Repo {
    /// Returns the access for a worker that commits on `branch`, or makes no commits if there is no
    /// branch. Creates the writable folders that are missing.
    pub fn sandbox_access(
        &self,
        worktree: &Path,
        branch: Option<&Branch>,
    ) -> Result<SandboxAccess> {
        let mut access = SandboxAccess::default();
        let admin = self.admin_dir(worktree);
        if let Some(branch) = branch {
            access.writable.extend(admin.clone());
            access.shared = self.shared_dirs_for_commit(branch);
            access.writable.extend(access.shared.clone());
            access.read_only.push(self.git_dir.join("objects/info"));
        }
        // A dry run has no worktree.
        let Some(admin) = admin.filter(|_| worktree.exists()) else { return Ok(access) };
        // Packing refs removes their empty folders.
        access.writable.iter().try_for_each(|dir| fs::create_dir_all(dir).at("create", dir))?;
        if branch.is_some() {
            // A sandbox protects a missing path with a placeholder, and two of Codex's commands
            // that run at once can take that placeholder from under each other.
            let settings = admin.join("config.worktree");
            fs::File::options()
                .create(true)
                .append(true)
                .open(&settings)
                .at("create", &settings)?;
            access.read_only.extend(WORKTREE_SETTINGS.map(|name| admin.join(name)));
            access.read_only.extend(submodule_settings(&admin.join("modules")));
        }
        let hooks = Checkout::new(worktree, &self.env).git(&["rev-parse", "--git-path", "hooks"]);
        let hooks = files::real_path(&worktree.join(hooks.text()?));
        if hooks.is_dir() && hooks.parent().is_some_and(|parent| parent.starts_with(worktree)) {
            access.read_only.push(hooks);
        }
        access.read_only.retain(|path| path.exists());
        Ok(access)
    }

    fn shared_dirs_for_commit(&self, branch: &Branch) -> Vec<PathBuf> {
        let reference = PathBuf::from(branch.reference());
        let refs = reference.parent().unwrap_or(&reference);
        let mut dirs = vec![self.git_dir.join("objects")];
        if self.git_dir.join("reftable").is_dir() {
            dirs.push(self.git_dir.join("reftable"));
        } else {
            dirs.extend([self.git_dir.join(refs), self.git_dir.join("logs").join(refs)]);
        }
        dirs.extend(Some(self.git_dir.join("lfs")).filter(|lfs| lfs.is_dir()));
        dirs
    }
}

/// The configuration and hooks of each submodule whose git directory is at or below `dir`.
fn submodule_settings(dir: &Path) -> Vec<PathBuf> {
    if !dir.join("HEAD").is_file() {
        return files::children(dir).iter().flat_map(|child| submodule_settings(child)).collect();
    }
    [vec![dir.join("config"), dir.join("hooks")], submodule_settings(&dir.join("modules"))].concat()
}
