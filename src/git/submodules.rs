//! Finds submodule commits that nobody else could fetch.

use fleet_process::Environment;
use std::path::{Path, PathBuf};

use super::remote::STALL_LIMIT;
use super::{Change, Checkout, Git, Range, Repo, UserCheckout};
use crate::error::{IoContext, Result};
use fleet_model::CommitId;

impl Repo {
    /// Each submodule that `range` points at a commit which its remote and the user's clone both lack.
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
        for Change { path, new_object, .. } in
            self.changes(&fork, range.head)?.into_iter().filter(|it| it.is_submodule())
        {
            let commit = CommitId(new_object);
            let is_published = is_under(&worktree.join(&path), &commit, "refs/remotes/", &self.env)
                || is_under(&user.top.join(&path), &commit, "refs/", &self.env)
                || self
                    .submodule_url(range.head, &path, user)?
                    .map_or(Ok(false), |url| can_fetch(&url, &commit, &self.env))?;
            unpublished.extend((!is_published).then_some((path, commit)));
        }
        Ok(unpublished)
    }

    /// Where `git submodule update` would fetch from.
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

/// Whether the clone in this folder has the commit under one of these refs.
fn is_under(folder: &Path, commit: &CommitId, refs: &str, env: &Environment) -> bool {
    let containing = Checkout::new(folder, env).git(&[
        "for-each-ref",
        "--count=1",
        "--contains",
        &commit.0,
        refs,
    ]);
    folder.join(".git").exists() && containing.text().is_ok_and(|found| !found.is_empty())
}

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
    // The address may be a worker's, so only the protocols that git allows a submodule are used.
    Ok(fetch.env("GIT_PROTOCOL_FROM_USER", "0").over_network(STALL_LIMIT).is_ok())
}

/// An address in `.gitmodules` may be relative to that of the outer repository.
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
