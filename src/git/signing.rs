//! Signs a commit for a git that cannot reach the user's key.
//!
//! Git itself makes the signature, so every format and key setting works as it does for the user.

use std::time::Duration;

use fleet_model::text::last_lines;

use super::{Git, Repo, to_text};
use crate::error::{Code, Error, IoContext, Result};

/// Long enough for a person to type a passphrase or to touch a key.
pub const SIGNING_TIME_LIMIT: Duration = Duration::from_secs(120);

/// The start of the header that holds a commit's signature, for either hash function.
const SIGNATURE_HEADER: &[u8] = b"gpgsig";

impl Repo {
    /// Whether the user has git sign every commit.
    pub fn signs_commits(&self) -> Result<bool> {
        let setting = self.git(&["config", "--bool", "commit.gpgSign"]).answer()?;
        Ok(setting.as_deref() == Some("true"))
    }

    /// The program with which git checks an OpenPGP signature.
    pub fn gpg_program(&self) -> Result<String> {
        let listed =
            self.git(&["config", "--get-regexp", r"^gpg\.(openpgp\.)?program$"]).answer()?;
        let last = listed.as_deref().and_then(|lines| lines.lines().last()?.split_once(' '));
        Ok(last.map_or("gpg", |(_, program)| program).into())
    }

    /// Fails, with git's own words, unless git can sign now without a terminal. This leaves nothing
    /// in the repository.
    pub fn try_signing(&self) -> Result<()> {
        let objects = tempfile::tempdir().cannot("create a temporary folder")?;
        let git = |args: &[&str]| self.git(args).env("GIT_OBJECT_DIRECTORY", objects.path());
        let tree = git(&["mktree"]).text()?;
        let mut commit = git(&["commit-tree", "--gpg-sign", "-m", "A trial", &tree]);
        commit.process = commit.process.without_env(&["GPG_TTY"]);
        run_without_terminal(commit).map(drop)
    }

    /// Returns the signature for `unsigned`, the text of a commit object in this repository. Fails
    /// for any other text, so nothing but a commit can be signed this way.
    pub fn signature_for(&self, unsigned: &[u8]) -> Result<Vec<u8>> {
        let not_a_commit = || Error::new(Code::BadInput, "fleet signs only ordinary commits");
        let end = unsigned.windows(2).position(|pair| pair == b"\n\n").ok_or_else(not_a_commit)?;
        let mut commit = self.git(&["commit-tree", "--gpg-sign"]).input(&unsigned[end + 2..]);
        for line in to_text(&unsigned[..end]).lines() {
            let is_id = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit());
            commit = match line.split_once(' ').ok_or_else(not_a_commit)? {
                ("tree", id) if is_id(id) => commit.args([id]),
                ("parent", id) if is_id(id) => commit.args(["-p", id]),
                ("author", who) => with_person(commit, "AUTHOR", who).ok_or_else(not_a_commit)?,
                ("committer", who) => {
                    with_person(commit, "COMMITTER", who).ok_or_else(not_a_commit)?
                }
                ("encoding", _) => commit,
                _ => return Err(not_a_commit()),
            };
        }
        let signed = self.git(&["cat-file", "commit", &run_without_terminal(commit)?]).bytes()?;
        let (remade, signature) = split_signature(&signed);
        if remade == unsigned { Ok(signature) } else { Err(not_a_commit()) }
    }
}

/// Sets the author or the committer from a header's value, such as `A <a@b.c> 1700000000 +0100`.
fn with_person(git: Git, role: &str, header: &str) -> Option<Git> {
    let (name, rest) = header.split_once(" <")?;
    let (email, date) = rest.split_once("> ")?;
    Some(
        git.env(&format!("GIT_{role}_NAME"), name)
            .env(&format!("GIT_{role}_EMAIL"), email)
            .env(&format!("GIT_{role}_DATE"), format!("@{date}")),
    )
}

/// Runs a command that signs, and returns what it prints. It has no controlling terminal, so that
/// `ssh-keygen` fails at once where it would wait for a passphrase.
fn run_without_terminal(git: Git) -> Result<String> {
    // SAFETY: setsid is async-signal-safe.
    let process = unsafe { git.process.before_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let output = process.output(SIGNING_TIME_LIMIT).cannot("sign a commit")?;
    if output.status.success() {
        return Ok(to_text(&output.stdout));
    }
    let stderr = to_text(&output.stderr);
    let prose: Vec<_> =
        stderr.lines().filter(|line| !line.is_empty() && !line.starts_with("[GNUPG:]")).collect();
    Err(Error::new(Code::Git, last_lines(&prose.join("\n"), 4).replace('\n', "; ")))
}

/// Divides a commit object into the text that was signed and the signature.
fn split_signature(commit: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut text, mut signature) = (Vec::new(), Vec::new());
    let (mut in_headers, mut in_signature) = (true, false);
    for line in commit.split_inclusive(|byte| *byte == b'\n') {
        in_headers &= line != b"\n";
        // A header goes on over the lines that start with a space.
        in_signature = in_headers
            && (line.starts_with(SIGNATURE_HEADER) || (in_signature && line.starts_with(b" ")));
        match line.iter().position(|byte| *byte == b' ') {
            Some(space) if in_signature => signature.extend(&line[space + 1..]),
            _ => text.extend(line),
        }
    }
    (text, signature)
}
