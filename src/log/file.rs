//! A log file of bounded size, which several processes may append to at once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::system::tail::last_text;

/// A file of this size replaces the older one beside it, so a log takes at most twice as much.
const LIMIT: u64 = 1 << 20;

/// The file is opened for each line, since another process may have renamed it meanwhile.
pub(super) fn append(path: &Path, line: &str) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() + line.len() as u64 > LIMIT) {
        fs::rename(path, older(path))?;
    }
    File::options().create(true).append(true).mode(0o600).open(path)?.write_all(line.as_bytes())
}

/// The newest `count` of a log's lines that are `wanted`, oldest first.
pub fn last_lines(path: &Path, count: usize, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let text = last_text(&older(path), LIMIT) + &last_text(path, LIMIT);
    let mut lines: Vec<_> =
        text.lines().rev().filter(|line| wanted(line)).take(count).map(String::from).collect();
    lines.reverse();
    lines
}

fn older(path: &Path) -> PathBuf {
    path.with_extension("old.log")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_keeps_its_newest_lines_in_bounded_space() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("host.log");
        for number in 0..50 {
            append(&path, &format!("{number} {}\n", "x".repeat(100_000))).unwrap();
        }
        let sizes =
            fs::read_dir(dir.path()).unwrap().map(|it| it.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= 2 * LIMIT);
        let lines = last_lines(&path, 15, |_| true);
        let numbers: Vec<u32> = lines.iter().map(|it| it[..2].parse().unwrap()).collect();
        assert_eq!(numbers, (35..50).collect::<Vec<_>>());
    }
}
