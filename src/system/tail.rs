//! Follows a file of JSON lines that another process appends to.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

/// A reader that remembers its position in a file, and returns each line once.
pub struct Tail {
    path: PathBuf,
    /// Lines of more bytes than this are skipped, which bounds the memory that a read needs.
    line_limit: u64,
    /// Where the first unread line starts.
    offset: u64,
    /// The file's length at the last read. While it is the same, a read costs only one `stat`.
    last_length: u64,
    /// Whether `offset` is in the middle of a line that is being skipped for its length.
    inside_long_line: bool,
}

impl Tail {
    /// Follows a file from its first line. The file need not exist yet.
    pub fn from_start(path: PathBuf, line_limit: usize) -> Self {
        Self {
            path,
            line_limit: line_limit as u64,
            offset: 0,
            last_length: 0,
            inside_long_line: false,
        }
    }

    /// Follows a file from its current end, so that only later lines are read.
    pub fn from_end(path: PathBuf, line_limit: usize) -> Self {
        let end = fs::metadata(&path).map_or(0, |metadata| metadata.len());
        Self { offset: end, last_length: end, ..Self::from_start(path, line_limit) }
    }

    /// The file that is being followed.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Goes on from the same position, in a file that has been moved to `path`.
    pub fn follow_move(&mut self, path: PathBuf) {
        self.path = path;
    }

    /// Calls `visit` with each new line that parses as a `T`, and skips the other lines. A
    /// half-written last line is left for the next call. A file that cannot be read counts as
    /// having no new lines.
    pub fn read<T: DeserializeOwned>(&mut self, mut visit: impl FnMut(T)) {
        let Ok(length) = fs::metadata(&self.path).map(|metadata| metadata.len()) else { return };
        if length == self.last_length {
            return;
        }
        let Ok(mut reader) = File::open(&self.path).map(BufReader::new) else { return };
        self.last_length = length;
        // If the file was rewritten and is now shorter, reading goes on from its new end.
        self.offset = self.offset.min(length);
        if reader.seek(SeekFrom::Start(self.offset)).is_err() {
            return;
        }
        let mut line = Vec::new();
        while let Ok(count) = reader.by_ref().take(self.line_limit).read_until(b'\n', &mut line) {
            let complete = line.ends_with(b"\n");
            if !complete && (count as u64) < self.line_limit {
                return;
            }
            self.offset += count as u64;
            if complete
                && !self.inside_long_line
                && let Ok(record) = serde_json::from_slice(&line)
            {
                visit(record);
            }
            self.inside_long_line = !complete;
            line.clear();
        }
    }

    /// Does what [`Self::read`] does, and returns the records in a list.
    pub fn collect<T: DeserializeOwned>(&mut self) -> Vec<T> {
        let mut records = Vec::new();
        self.read(|record| records.push(record));
        records
    }
}

/// Reads the last `bytes` bytes of any file, as text. The text is empty if the file cannot be read.
pub fn last_text(path: &Path, bytes: u64) -> String {
    let mut end = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
        file.read_to_end(&mut end)
    });
    String::from_utf8_lossy(&end).into_owned()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn passes_over_unknown_long_and_half_written_lines() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut tail = Tail::from_start(file.path().into(), 8);
        file.write_all(b"1\n{}\n\xff\n1234567890123\n2\n3").unwrap();
        assert_eq!(tail.collect::<u64>(), [1, 2]);
        assert_eq!(tail.collect::<u64>(), [0; 0]);
        file.write_all(b"4\n").unwrap();
        assert_eq!(tail.collect::<u64>(), [34]);
    }
}
