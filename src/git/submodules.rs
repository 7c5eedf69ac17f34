//! Finds submodule commits that exist only in a task's worktree. If a branch that points at such a
//! commit were merged, nobody could check the submodule out.

use std::path::{Path, PathBuf};

use fleet_model::CommitId;
use fleet_process::Environment;

use super::remote::STALL_LIMIT;
use super::{Change, Checkout, Git, Range, Repo, UserCheckout};
use crate::error::{IoContext, Result};

impl Repo {
    /// The submodules that `range` points at a commit which both the submodule's remote and the
    /// user's clone of it lack. Gives each submodule's path and that commit.
    pub fn unpublished_submodules(
        &self,
        range: Range,
        worktree: &Path,
        user: &UserCheckout,
    ) -> Result<Vec<(PathBuf, CommitId)>> {
        let Some(fork) = self.merge_base(range.excluded, range.head)? else {
            return Ok(Vec::new());
        };
        let mut unpublished = Vec::new();
        let changes = self.changes(&fork, range.head)?;
        for Change { path, new_object, .. } in changes.into_iter().filter(Change::is_submodule) {
            let commit = CommitId(new_object);
            if has_commit_under(&worktree.join(&path), &commit, "refs/remotes/", &self.env)
                || has_commit_under(&user.top.join(&path), &commit, "refs/", &self.env)
            {
                continue;
            }
            if let Some(url) = self.submodule_url(range.head, &path, user)?
                && can_fetch(&url, &commit, &self.env)?
            {
                continue;
            }
            unpublished.push((path, commit));
        }
        Ok(unpublished)
    }

    /// The URL from which `git submodule update` would fetch the submodule at `path`. The
    /// repository's configuration overrides the `.gitmodules` of `commit`. `None` if neither gives
    /// a URL.
    fn submodule_url(
        &self,
        commit: &CommitId,
        path: &Path,
        user: &UserCheckout,
    ) -> Result<Option<String>> {
        let modules = format!("--blob={commit}:.gitmodules");
        let paths = self
            .git(&["config", &modules, "-z", "--get-regexp", r"^submodule\..*\.path$"])
            .text()
            .unwrap_or_default();
        let named = paths
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'))
            .find(|(_, value)| Path::new(value) == path);
        let Some(key) =
            named.and_then(|(key, _)| key.strip_suffix("path")).map(|name| format!("{name}url"))
        else {
            return Ok(None);
        };
        if let Some(url) = self.git(&["config", &key]).answer()? {
            return Ok(Some(url));
        }
        let Some(url) = self.git(&["config", &modules, &key]).answer()? else { return Ok(None) };
        if !url.starts_with("./") && !url.starts_with("../") {
            return Ok(Some(url));
        }
        let remote_url =
            self.default_remote()?.map(|remote| self.remote_urls(&remote)).transpose()?;
        let base = remote_url.and_then(|urls| urls.into_iter().next());
        Ok(Some(resolve_relative(&base.unwrap_or(user.top.to_string_lossy().into()), &url)))
    }
}

/// Whether the clone in `folder` has the commit in a ref that starts with `refs`.
fn has_commit_under(folder: &Path, commit: &CommitId, refs: &str, env: &Environment) -> bool {
    let containing = Checkout::new(folder, env).git(&[
        "for-each-ref",
        "--count=1",
        "--contains",
        &commit.0,
        refs,
    ]);
    folder.join(".git").exists() && containing.text().is_ok_and(|found| !found.is_empty())
}

/// Whether the commit can be fetched from `url` into an empty repository.
fn can_fetch(url: &str, commit: &CommitId, env: &Environment) -> Result<bool> {
    let empty = tempfile::tempdir().cannot("create a temporary folder")?;
    let format =
        if commit.0.len() == 40 { "--object-format=sha1" } else { "--object-format=sha256" };
    Git::at(env, empty.path(), &["init", "--quiet", "--bare", format]).run()?;
    let fetch = Git::at(
        env,
        empty.path(),
        &["--git-dir=.", "fetch", "--progress", "--depth=1", "--", url, &commit.0],
    );
    // A worker may have written the URL, so allow only the protocols that git allows for a
    // submodule.
    Ok(fetch.env("GIT_PROTOCOL_FROM_USER", "0").over_network(STALL_LIMIT).is_ok())
}

/// Resolves a relative URL from `.gitmodules` against `base`, the outer repository's URL.
fn resolve_relative(base: &str, relative: &str) -> String {
    let mut url = format!("{}/", base.trim_end_matches('/'));
    for part in relative.split('/').filter(|part| *part != ".") {
        match part {
            ".." => {
                url.truncate(url.trim_end_matches('/').rfind(['/', ':']).map_or(0, |end| end + 1))
            }
            name => url += &format!("{name}/"),
        }
    }
    url.trim_end_matches('/').into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_relative_address_starts_at_the_outer_one() {
        for (base, relative, whole) in [
            ("https://example.com/org/app.git", "../lib.git", "https://example.com/org/lib.git"),
            ("git@example.com:org/app", "../../other/lib", "git@example.com:other/lib"),
            ("/src/app/", "./lib", "/src/app/lib"),
        ] {
            assert_eq!(super::resolve_relative(base, relative), whole);
        }
    }
}
