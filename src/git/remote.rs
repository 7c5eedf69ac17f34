//! What a remote is and has, and the commands that reach it.

use std::io::{Read, Seek};
use std::process::Output;
use std::time::Duration;

use super::{Checkout, Git, Repo, to_text};
use crate::error::{Code, Error, IoContext, Result};
use crate::system::processes;
use fleet_model::{Branch, CommitId};
use fleet_process::Stopwatch;

/// How long git may report no progress before its remote is given up. A large transfer reports
/// progress all the time, so it may take any time.
pub(super) const STALL_LIMIT: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(5);

impl Git {
    /// Runs a command that reaches a remote, and returns what it printed. Git stays in the caller's
    /// process group, since ssh may have to ask for a passphrase.
    pub(super) fn over_network(self, stall_limit: Duration) -> Result<String> {
        let owner = std::path::PathBuf::from(format!("/git/{}", uuid::Uuid::new_v4()));
        let verb = self.verb();
        let run = || -> std::io::Result<Option<Output>> {
            // Files, since a shared ssh connection would keep a pipe open after git has ended.
            let mut streams = [tempfile::tempfile()?, tempfile::tempfile()?];
            let process =
                self.process.stdout(streams[0].try_clone()?).stderr(streams[1].try_clone()?);
            let mut child = process.env(processes::OWNER_VARIABLE, &owner).spawn()?;
            let (mut quiet, mut printed) = (Stopwatch::start(), 0);
            let status = loop {
                if let Some(status) = child.try_wait()? {
                    break status;
                }
                let length = streams[0].metadata()?.len() + streams[1].metadata()?.len();
                if std::mem::replace(&mut printed, length) != length {
                    quiet = Stopwatch::start();
                } else if quiet.elapsed() > stall_limit {
                    processes::end_owned_by(&owner);
                    return child.kill().and_then(|()| child.wait()).map(|_| None);
                }
                std::thread::sleep(LOOK_EVERY);
            };
            let mut texts = [Vec::new(), Vec::new()];
            for (stream, text) in streams.iter_mut().zip(&mut texts) {
                stream.rewind().and_then(|()| stream.read_to_end(text))?;
            }
            let [stdout, stderr] = texts;
            Ok(Some(Output { status, stdout, stderr: without_progress(&stderr).into() }))
        };
        match run().cannot("run git")? {
            Some(output) if output.status.success() => Ok(to_text(&output.stdout)),
            Some(output) => {
                // A hook that refuses a push may say why on standard output.
                let stderr = [&output.stdout[..], &output.stderr].concat();
                Err(super::command::failure(&verb, &Output { stderr, ..output }))
            }
            None => {
                let problem = format!(
                    "git heard nothing from the remote for {} seconds",
                    stall_limit.as_secs()
                );
                Err(Error::new(Code::Unreachable, problem)
                    .hint("check the connection, then run the command again"))
            }
        }
    }
}

fn without_progress(stderr: &[u8]) -> String {
    let is_progress = |line: &str| {
        line.contains('\r')
            || line.trim_end().ends_with(", done.")
            || line.contains("(delta ")
            || line.starts_with("Delta compression")
    };
    to_text(stderr).lines().filter(|line| !is_progress(line)).collect::<Vec<_>>().join("\n")
}

impl Repo {
    /// As it is written, and as `insteadOf` rewrites it.
    pub fn remote_urls(&self, remote: &str) -> Result<Vec<String>> {
        let written = self.git(&["config", &format!("remote.{remote}.url")]).answer()?;
        Ok(written
            .into_iter()
            .chain([self.git(&["remote", "get-url", "--", remote]).text()?])
            .collect())
    }

    pub fn remote_tip(&self, remote: &str, branch: &Branch) -> Result<Option<CommitId>> {
        let listed = self
            .git(&["ls-remote", "--", remote, &branch.reference()])
            .over_network(STALL_LIMIT)?;
        let mut tips = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(tips
            .find(|(_, name)| *name == branch.reference())
            .map(|(commit, _)| CommitId(commit.into())))
    }

    /// Moves only the branch's remote-tracking reference.
    pub fn fetch(&self, remote: &str, branch: &Branch) -> Result<()> {
        let refspec = format!("+{}:{}", branch.reference(), branch.on(remote));
        let options = [
            "--progress",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-maintenance",
        ];
        self.git(&["fetch"])
            .args(options)
            .args(["--", remote, &refspec])
            .over_network(STALL_LIMIT)
            .map(drop)
    }
}

impl Checkout<'_> {
    /// Replaces only what fleet itself pushed before, so a worker may amend its commits. A
    /// `pre-push` hook may run tests in silence for `hook_limit`.
    pub fn push(
        &self,
        remote: &str,
        branch: &Branch,
        head: &CommitId,
        replaces: Option<&CommitId>,
        hook_limit: Duration,
    ) -> Result<()> {
        let reference = branch.reference();
        let limit =
            if self.has_hook("pre-push")? { hook_limit.max(STALL_LIMIT) } else { STALL_LIMIT };
        let push = |lease: Option<String>| {
            self.git(&["push", "--quiet", "--progress", "--no-follow-tags"])
                .args(lease)
                .args(["--", remote, &format!("{head}:{reference}")])
                .over_network(limit)
                .map(drop)
        };
        match (push(None), replaces) {
            (Err(error), Some(pushed)) if error.code != Code::Unreachable => {
                push(Some(format!("--force-with-lease={reference}:{pushed}")))
            }
            (result, _) => result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_remote_is_given_up_and_its_transport_is_ended() {
        let dir = tempfile::tempdir().unwrap();
        let ssh = format!("echo $$ > {}/pid; exec sleep 600 #", dir.path().display());
        let env = fleet_process::Environment::of_this_process();
        let git =
            Git::at(&env, dir.path(), &["ls-remote", "stand-in:repo"]).env("GIT_SSH_COMMAND", ssh);
        let error =
            git.env("GIT_SSH_VARIANT", "simple").over_network(Duration::from_secs(2)).unwrap_err();
        assert_eq!(error.code, Code::Unreachable);
        let pid = std::fs::read_to_string(dir.path().join("pid")).unwrap();
        let ps = fleet_process::Process::new("ps", &env)
            .args(["-o", "args=", "-p", pid.trim()])
            .output(STALL_LIMIT)
            .unwrap();
        assert!(!to_text(&ps.stdout).contains("sleep 600"));
    }
}
