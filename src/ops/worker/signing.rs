//! Signs the commits of a worker whose sandbox keeps it from the user's key.
//!
//! A key's agent listens on a Unix socket, and a sandbox on Linux can only open all such sockets or
//! none. That would include tmux's. So the worker's git is given `fleet sign` as its signing
//! program, which leaves the commit in a folder. `fleet signer` runs beside the agent, outside the
//! sandbox, and leaves the signature there.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::text::shell_words;
use fleet_model::{Spec, limits};
use fleet_process::{Environment, Stopwatch};

use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Repo, SIGNING_TIME_LIMIT, SandboxAccess};
use crate::home::WorkerDir;
use crate::system::files;
use crate::system::program::own_path;
use crate::system::wake_pipe::{self, WakePipe};

const REQUEST: &str = "request";
const SIGNATURE: &str = "signature";
const REFUSAL: &str = "refusal";

/// How often `fleet sign` looks for its answer.
const POLL: Duration = Duration::from_millis(10);

/// The folder through which commits and signatures pass. The worker can write to it.
fn exchange(dir: &WorkerDir) -> PathBuf {
    dir.0.join("signing")
}

fn wake_pipe_of(dir: &WorkerDir) -> PathBuf {
    exchange(dir).join("wake")
}

/// Adds to `access` what a sandboxed worker needs in order to sign, if the user signs commits.
pub(super) fn prepare(repo: &Repo, dir: &WorkerDir, access: &mut SandboxAccess) -> Result<()> {
    if !repo.signs_commits()? {
        return Ok(());
    }
    let program = dir.0.join("gpg");
    access.writable.push(exchange(dir));
    // Git stores whatever its OpenPGP program prints, so this one format serves for them all.
    access.settings.push(("gpg.format", "openpgp".into()));
    access.settings.push(("gpg.program", program.to_string_lossy().into()));
    // A dry run has no worker's folder.
    if !dir.0.exists() {
        return Ok(());
    }
    let sign =
        shell_words(&[own_path()?.to_string_lossy(), "sign".into(), dir.0.to_string_lossy()]);
    let gpg = shell_words(&[repo.gpg_program()?]);
    let script = format!("#!/bin/sh\n[ \"$2\" = -bsau ] && exec {sign}\nexec {gpg} \"$@\"\n");
    files::replace(&program, &script)?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).at("write", &program)?;
    files::make_dir(&exchange(dir))
}

/// Whether the worker in `dir` has its commits signed by `fleet signer`.
pub fn has_signer(dir: &WorkerDir) -> bool {
    exchange(dir).exists()
}

/// The command line of the worker's signer. `None` if the worker needs no signer.
pub(super) fn signer_argv(spec: &Spec, dir: &WorkerDir) -> Result<Option<Vec<String>>> {
    let words = [&own_path()?, Path::new("signer"), &dir.0, &spec.repo.git_dir];
    Ok(has_signer(dir).then(|| words.map(|word| word.to_string_lossy().into()).into()))
}

/// Fails if the user signs commits, and git cannot sign one now without asking in a terminal.
pub fn ensure_can_sign(repo: &Repo) -> Result<()> {
    if !repo.signs_commits()? {
        return Ok(());
    }
    repo.try_signing().map_err(|error| {
        let problem = format!(
            "commit.gpgSign is on, and a worker's commit cannot be signed without you: {error}"
        );
        Error::new(Code::Git, problem).hint(
            "unlock the key for as long as the work will take, with ssh-add or in gpg-agent; \
             or turn signing off here with `git config commit.gpgSign false`",
        )
    })
}

/// Has the signer sign `commit`, and returns the signature. This runs inside the sandbox.
pub fn request_signature(dir: &WorkerDir, mut commit: impl Read) -> Result<Vec<u8>> {
    let folder = exchange(dir);
    let mut draft =
        tempfile::Builder::new().prefix("").tempfile_in(&folder).at("write in", &folder)?;
    std::io::copy(&mut commit, &mut draft).cannot("read the commit")?;
    let request = draft.path().with_extension(REQUEST);
    draft.persist(&request).at("write", &request)?;
    let take = |kind| {
        let path = request.with_extension(kind);
        fs::read(&path).ok().inspect(|_| drop(fs::remove_file(&path)))
    };
    let mut stopwatch = Stopwatch::start();
    while stopwatch.elapsed() < SIGNING_TIME_LIMIT * 2 {
        wake_pipe::wake(&wake_pipe_of(dir)).cannot("reach fleet's signer")?;
        std::thread::sleep(POLL);
        if let Some(signature) = take(SIGNATURE) {
            return Ok(signature);
        }
        if let Some(why) = take(REFUSAL) {
            return Err(Error::new(Code::Git, String::from_utf8_lossy(&why)));
        }
    }
    Err(Error::new(Code::TimedOut, "fleet's signer did not answer"))
}

/// Answers the worker's requests until this process is ended, with the worker's other processes.
pub fn serve_signatures(dir: &WorkerDir, git_dir: PathBuf, env: &Environment) -> Result<()> {
    let mut env = env.clone();
    if env.var("FLEET_UNATTENDED").is_some() {
        // A prompt for a passphrase would hold the pane until it timed out.
        env.remove(std::ffi::OsStr::new("GPG_TTY"));
    }
    let repo = Repo::at(git_dir, &env);
    let wake_pipe = WakePipe::create(wake_pipe_of(dir))?;
    loop {
        wake_pipe.wait(None);
        let mut requests = files::children(&exchange(dir));
        requests.retain(|path| path.extension().is_some_and(|kind| kind == REQUEST));
        for request in requests {
            // A request that cannot be answered must not end the signer. Its sender times out.
            drop(answer(&repo, &request));
        }
    }
}

/// Replaces a request with its answer. The worker may have put links in the folder, so none is
/// followed.
fn answer(repo: &Repo, request: &Path) -> Result<()> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let opened = File::options().read(true).custom_flags(flags).open(request);
    fs::remove_file(request).at("remove", request)?;
    let mut commit = Vec::new();
    opened
        .and_then(|file| file.take(limits::RECORD_LINE as u64).read_to_end(&mut commit))
        .at("read", request)?;
    let (kind, text) = match repo.signature_for(&commit) {
        Ok(signature) => (SIGNATURE, signature),
        Err(error) => (REFUSAL, format!("fleet could not sign this: {error}").into()),
    };
    let folder = request.parent().unwrap_or(request);
    let mut draft = tempfile::NamedTempFile::new_in(folder).at("write in", folder)?;
    draft.write_all(&text).at("write in", folder)?;
    draft.persist(request.with_extension(kind)).map(drop).at("write in", folder)
}
