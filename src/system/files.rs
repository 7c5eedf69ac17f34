//! Helpers for reading, writing, copying and removing files. Their errors name the path.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::text::digest;
use fleet_process::{Environment, Process};
use sha2::{Digest, Sha256};

use crate::error::{Code, Error, IoContext, Result};

/// How long `cp` or `chmod` may run. This is enough to copy a large folder of dependencies to
/// another disk.
const TOOL_TIMEOUT: Duration = Duration::from_hours(1);

/// Turns a "not found" error into `Ok(None)`.
pub fn none_if_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Lists the paths in a folder. The list is empty if the folder cannot be read.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Whether the disk that holds `dir` has less than 64 KiB free.
pub fn is_disk_full(dir: &Path) -> bool {
    free_bytes(dir).is_some_and(|free| free < 1 << 16)
}

/// The free space on the disk that holds `dir`, which need not exist yet. `None` if it is unknown.
pub fn free_bytes(dir: &Path) -> Option<u64> {
    dir.ancestors()
        .find_map(|dir| rustix::fs::statvfs(dir).ok())
        .map(|disk| disk.f_bavail * disk.f_frsize)
}

/// The space that the files below `dir` take on the disk, in bytes.
pub fn disk_usage(dir: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(dir).standard_filters(false).build().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.blocks() * 512).sum()
}

/// Resolves the links in a path, so that it can be compared with the paths that git and the agents
/// report. Unlike `canonicalize`, this also works if the end of the path does not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.into(),
    })
}

/// Whether anything is at `path`, even a broken link.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether `path` is a folder, and not a link to a folder.
pub fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// A short text that changes whenever git would see a change: in a file's contents, its executable
/// bit, or a link's target. `None` if `path` is neither a readable file nor a link.
pub fn fingerprint(path: &Path) -> Option<String> {
    if let Ok(target) = fs::read_link(path) {
        return Some(format!("link {}", target.display()));
    }
    let metadata = fs::metadata(path).ok().filter(|metadata| metadata.is_file())?;
    let mut reader = BufReader::new(File::open(path).ok()?);
    let mut hash = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf().ok()? {
        let length = chunk.len();
        hash.update(chunk);
        reader.consume(length);
    }
    let is_executable = metadata.permissions().mode() & 0o100 != 0;
    let kind = if is_executable { "program" } else { "file" };
    Some(format!("{kind} {}", digest(hash.finalize())))
}

/// Copies a file with its permissions, or a link as a link, in place of whatever is at `to`. The
/// standard library has the file system share the data between the two files where it can.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    remove_tree(to)?;
    to.parent().map_or(Ok(()), fs::create_dir_all).at("create", to)?;
    let copied = match fs::read_link(from) {
        Ok(target) => std::os::unix::fs::symlink(target, to),
        Err(_) => fs::copy(from, to).map(drop),
    };
    copied.at("copy", from)
}

/// Creates a folder and any missing parents, with access for this user only.
pub fn make_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).at("create", path)
}

/// Creates the folder that is to hold `path`, as [`make_dir`] does.
pub fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_dir)
}

/// Writes a new file at `path`. If a link is there, it is replaced and its target is left alone.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    loop {
        none_if_missing(fs::remove_file(path)).at("replace", path)?;
        match File::create_new(path) {
            // Another command has written the same file in between.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => {
                return created
                    .and_then(|mut file| file.write_all(text.as_bytes()))
                    .at("write", path);
            }
        }
    }
}

/// Writes a file and its folder, so that a reader finds either all of the old text or all of the new.
pub fn replace_atomically(path: &Path, text: &str) -> Result<()> {
    make_parent(path)?;
    let mut file =
        tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).at("write", path)?;
    file.write_all(text.as_bytes()).at("write", path)?;
    file.persist(path).map(drop).at("write", path)
}

/// Writes a file, creating its folder if needed, and waits until the contents are on disk.
pub fn write_durably(path: &Path, text: &str) -> Result<()> {
    make_parent(path)?;
    let mut file = File::create(path).at("write", path)?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_data()).at("write", path)
}

/// Reads text as people save it: UTF-8, or UTF-16 with a byte-order mark, with either line ending.
/// The path `-` is standard input. Fails if there are more than `limit` bytes.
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
    // `decode` switches to UTF-16 by itself if it finds that byte-order mark.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(refuse("is not UTF-8 text".into()).hint("save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n"))
}

/// Removes a file or a whole folder, if it exists. This includes read-only folders, such as the
/// caches of Go and Bazel.
pub fn remove_tree(path: &Path) -> Result<()> {
    if fs::remove_file(path).is_ok() || none_if_missing(fs::remove_dir_all(path)).is_ok() {
        return Ok(());
    }
    system_tool("chmod").args(["-R", "u+rwx"]).arg(path).output(TOOL_TIMEOUT).at("remove", path)?;
    none_if_missing(fs::remove_dir_all(path)).map(drop).at("remove", path)
}

/// Moves a file or folder, and may be repeated after a crash. Across file systems it copies
/// instead, into the folder of `to` and under the name that `from` has.
pub fn move_path(from: &Path, to: &Path) -> Result<()> {
    make_parent(to)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed.at("move", from),
    }
    // The source is left whole, for the caller to delete.
    let folder = to.parent().unwrap_or(to);
    let copied = system_tool("cp")
        .arg("-RPpf")
        .args([from, folder])
        .output(TOOL_TIMEOUT)
        .at("copy", from)?;
    if copied.status.success() {
        return Ok(());
    }
    Err(io::Error::other(String::from_utf8_lossy(&copied.stderr).trim())).at("copy", from)
}

/// Prepares to run the system's own copy of a POSIX tool, whatever the caller's `PATH` is. NixOS
/// keeps these tools in the last of the folders.
fn system_tool(name: &str) -> Process {
    let env = Environment::from_iter([("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")]);
    Process::new(name, &env).log_arguments()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_writers_can_replace_one_file_at_once() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..1000).for_each(|_| replace(&path, "text").unwrap()));
            }
        });
        assert_eq!(fs::read_to_string(&path).unwrap(), "text");
    }
}
