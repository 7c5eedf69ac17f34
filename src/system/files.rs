use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_process::{Environment, Process};

use crate::error::{Code, Error, IoContext, Result};

/// Long enough to copy a large folder of dependencies to another disk.
const TOOL_LIMIT: Duration = Duration::from_hours(1);

/// A missing file is `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Nothing, for a folder that cannot be read.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub fn is_full(dir: &Path) -> bool {
    free_bytes(dir).is_some_and(|free| free < 1 << 16)
}

/// On the disk where `dir` is, or will be.
pub fn free_bytes(dir: &Path) -> Option<u64> {
    dir.ancestors()
        .find_map(|dir| rustix::fs::statvfs(dir).ok())
        .map(|disk| disk.f_bavail * disk.f_frsize)
}

/// Git and the agents report real paths. The end of this one may not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.into(),
    })
}

/// Whether anything is there, a broken link included.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether it is a folder, and not a link to one.
pub fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

/// What git would store of a file or a link, as a short text that changes when any of that does.
/// `None` if there is neither.
pub fn fingerprint(path: &Path) -> Option<String> {
    use sha2::Digest;
    use std::io::BufRead;
    use std::os::unix::fs::PermissionsExt;
    if let Ok(target) = fs::read_link(path) {
        return Some(format!("link {}", target.display()));
    }
    let metadata = fs::metadata(path).ok().filter(|it| it.is_file())?;
    let (mut reader, mut hash) = (io::BufReader::new(File::open(path).ok()?), sha2::Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf().ok()? {
        let length = chunk.len();
        hash.update(chunk);
        reader.consume(length);
    }
    let kind = if metadata.permissions().mode() & 0o100 == 0 { "file" } else { "program" };
    Some(format!("{kind} {}", fleet_model::text::digest(hash.finalize())))
}

/// Copies a file with its permissions, or a link as a link, in place of whatever is at `to`.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    remove_tree(to)?;
    to.parent().map_or(Ok(()), fs::create_dir_all).at("create", to)?;
    let copied = match fs::read_link(from) {
        Ok(target) => std::os::unix::fs::symlink(target, to),
        Err(_) => fs::copy(from, to).map(drop),
    };
    copied.at("copy", from)
}

/// Private to the user.
pub fn make_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).at("create", path)
}

pub fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_dir)
}

/// Replaces a link instead of writing through it.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    optional(fs::remove_file(path)).at("replace", path)?;
    File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).at("write", path)
}

/// On disk when this returns.
pub fn write_durably(path: &Path, text: &str) -> Result<()> {
    make_parent(path)?;
    let mut file = File::create(path).at("write", path)?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_data()).at("write", path)
}

/// Reads text as people save it: UTF-8, or UTF-16 with a byte-order mark, with either line ending.
/// The path `-` is standard input.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).at("read", path)?),
    };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).at("read", path)?;
    let refuse = |why: String| Error::new(Code::BadInput, format!("{} {why}", path.display()));
    if bytes.len() > limit {
        return Err(refuse(format!("is over the limit of {} MiB", limit >> 20))
            .hint("keep the bulk in another file, and name that file in this one"));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(refuse("is not UTF-8 text".into()).hint("save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n"))
}

/// Also removes what is read-only, as the caches of Go and Bazel are.
pub fn remove_tree(path: &Path) -> Result<()> {
    if fs::remove_file(path).is_ok() || optional(fs::remove_dir_all(path)).is_ok() {
        return Ok(());
    }
    system_tool("chmod").args(["-R", "u+rwx"]).arg(path).output(TOOL_LIMIT).at("remove", path)?;
    optional(fs::remove_dir_all(path)).map(drop).at("remove", path)
}

/// Moves across file systems too, and may be repeated after a crash.
pub fn move_path(from: &Path, to: &Path) -> Result<()> {
    make_parent(to)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed.at("move", from),
    }
    // The source stays whole, for its owner to delete with the rest of its folder.
    let folder = to.parent().unwrap_or(to);
    let copied =
        system_tool("cp").arg("-RPpf").args([from, folder]).output(TOOL_LIMIT).at("copy", from)?;
    if copied.status.success() {
        return Ok(());
    }
    Err(io::Error::other(String::from_utf8_lossy(&copied.stderr).trim())).at("copy", from)
}

/// A POSIX tool, which has to be the system's own whoever the caller is. NixOS keeps these in the last folder.
fn system_tool(name: &str) -> Process {
    let env = Environment::from_iter([("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")]);
    Process::new(name, &env).log_arguments()
}
