//! Parses the output of `git diff` into files and numbered lines. This file does no I/O.

use std::ops::Range;
use std::sync::LazyLock;

use fleet_model::text::{counted, printable};
use ratatui::text::Span;
use regex::bytes::{Captures, Regex};

/// The limit for one file keeps a generated file from crowding out the others.
const MOST_LINES_OF_A_FILE: usize = 5_000;
/// Files beyond this limit are still listed and counted.
const MOST_LINES: usize = 30_000;
const LONGEST_LINE: usize = 1_000;

#[derive(Debug, Default)]
pub struct Patch {
    pub files: Vec<ChangedFile>,
    /// The lines of all files, in order. Each file starts with a `LineKind::File`.
    pub lines: Vec<PatchLine>,
}

#[derive(Debug)]
pub struct ChangedFile {
    /// The path from the repository's root. For a renamed file, this is the new path.
    pub path: String,
    /// What happened to the file as a whole, such as `new` or `binary`.
    pub notes: Vec<String>,
    pub added: usize,
    pub removed: usize,
    /// The file's part of `Patch::lines`.
    pub lines: Range<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// The heading of a file.
    File,
    /// The heading of a hunk, or a remark such as that the rest is left out.
    Remark,
    Added,
    Removed,
    Unchanged,
}

#[derive(Debug)]
pub struct PatchLine {
    /// The file's index in `Patch::files`.
    pub file: usize,
    pub kind: LineKind,
    /// The number in the old file for a removed line, in the new file for other code, and else 0.
    pub number: usize,
    /// The line without git's sign, and without control characters other than tabs.
    pub text: String,
    /// The text with syntax colours. Empty if the line has not been coloured.
    pub coloured: Vec<Span<'static>>,
}

impl PatchLine {
    /// Whether this is a line of the file itself, and so can have a comment.
    pub fn is_code(&self) -> bool {
        !matches!(self.kind, LineKind::File | LineKind::Remark)
    }

    pub fn is_change(&self) -> bool {
        matches!(self.kind, LineKind::Added | LineKind::Removed)
    }
}

impl Patch {
    pub fn parse(output: &[u8]) -> Self {
        let mut patch = Self::default();
        let output = String::from_utf8_lossy(output);
        let lines: Vec<_> = output.lines().collect();
        // Every line of a hunk starts with a sign, so none can pass for the start of a file.
        for section in lines.chunk_by(|_, next| !next.starts_with("diff --git ")) {
            if let Some(paths) = section[0].strip_prefix("diff --git ") {
                patch.add_file(paths, &section[1..]);
            }
        }
        patch
    }

    /// Adds one file. `paths` is the rest of its `diff --git` line, and `section` what follows.
    fn add_file(&mut self, paths: &str, section: &[&str]) {
        let first_hunk = section.iter().position(|line| line.starts_with("@@"));
        let (header, hunks) = section.split_at(first_hunk.unwrap_or(section.len()));
        let (file, start) = (self.files.len(), self.lines.len());
        let line = |kind, number, text: &str| {
            let mut kept = printable(&text[..text.floor_char_boundary(LONGEST_LINE)]);
            kept.extend((text.len() > LONGEST_LINE).then_some('…'));
            PatchLine { file, kind, number, text: kept, coloured: Vec::new() }
        };
        let room = MOST_LINES.saturating_sub(start).min(MOST_LINES_OF_A_FILE);
        self.lines.push(line(LineKind::File, 0, ""));
        let shown = numbered(hunks).take(room);
        self.lines.extend(shown.map(|(kind, number, text)| line(kind, number, text)));
        if hunks.len() > room {
            let rest = counted(hunks.len() - room, "more line");
            self.lines.push(line(LineKind::Remark, 0, &format!("… `fleet diff` shows {rest}")));
        }
        let count = |sign| hunks.iter().filter(|line| line.starts_with(sign)).count();
        self.files.push(ChangedFile {
            path: path_of(paths, header),
            notes: header.iter().copied().filter_map(note_of).collect(),
            added: count('+'),
            removed: count('-'),
            lines: start..self.lines.len(),
        });
    }
}

/// Returns each line of the hunks with its kind and number, and without its sign.
fn numbered<'a>(hunks: &[&'a str]) -> impl Iterator<Item = (LineKind, usize, &'a str)> {
    let (mut old, mut new) = (0, 0);
    hunks.iter().map(move |&line| {
        let (kind, number) = match line.chars().next() {
            Some('+') => (LineKind::Added, new),
            Some('-') => (LineKind::Removed, old),
            // With `diff.suppressBlankEmpty`, git leaves out the space before an empty line.
            Some(' ') | None => (LineKind::Unchanged, new),
            Some('@') => {
                let start =
                    |word| line.split(' ').nth(word)?.get(1..)?.split(',').next()?.parse().ok();
                (old, new) = (start(1).unwrap_or(0), start(2).unwrap_or(0));
                return (LineKind::Remark, 0, line);
            }
            Some(_) => return (LineKind::Remark, 0, line),
        };
        old += usize::from(kind != LineKind::Added);
        new += usize::from(kind != LineKind::Removed);
        (kind, number, line.get(1..).unwrap_or_default())
    })
}

/// Unless the file was renamed, `paths` holds the same path twice, as in `a/x y b/x y`.
fn path_of(paths: &str, header: &[&str]) -> String {
    if let Some(renamed) = header.iter().find_map(|line| line.strip_prefix("rename to ")) {
        return unquote(renamed);
    }
    let path = unquote(paths.get(paths.len() / 2 + 1..).unwrap_or(paths));
    path.strip_prefix("b/").unwrap_or(&path).into()
}

fn note_of(header_line: &str) -> Option<String> {
    match header_line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [change @ ("new" | "deleted"), "file", _] => Some(change.into()),
        ["new", "mode", mode] => Some(format!("mode {mode}")),
        ["rename", "from", path] => Some(format!("was {}", unquote(path))),
        ["Binary", ..] => Some("binary".into()),
        _ => None,
    }
}

/// Undoes the C-style quoting that git gives a path with unusual characters.
fn unquote(path: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\([0-3][0-7]{2}|.)").expect("the pattern is valid"));
    let Some(quoted) = path.strip_prefix('"').and_then(|path| path.strip_suffix('"')) else {
        return path.into();
    };
    let bytes = ESCAPE.replace_all(quoted.as_bytes(), |escape: &Captures| match &escape[1] {
        digits @ [b'0'..=b'3', _, _] => {
            vec![digits.iter().fold(0, |sum, it| sum * 8 + (it - b'0'))]
        }
        // These letters stand for the control characters from 7 on.
        other => match b"abtnvfr".iter().position(|letter| [*letter] == other) {
            Some(index) => vec![7 + index as u8],
            None => other.to_vec(),
        },
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_on_their_own_side() {
        let patch = Patch::parse(
            b"diff --git a/x y b/x y\n--- a/x y\t\n+++ b/x y\t\n@@ -7,3 +9,3 @@ fn\n same\r\n\n\
              --- a/old\n\\ No newline at end of file\n+diff --git a/z b/z\n",
        );
        let code = patch.lines.iter().filter(|line| line.is_code());
        assert_eq!(
            code.map(|line| (line.kind, line.number, &*line.text)).collect::<Vec<_>>(),
            [
                (LineKind::Unchanged, 9, "same"),
                (LineKind::Unchanged, 10, ""),
                (LineKind::Removed, 9, "-- a/old"),
                (LineKind::Added, 11, "diff --git a/z b/z"),
            ]
        );
        let [file] = &patch.files[..] else { panic!("{patch:?}") };
        assert_eq!((&*file.path, file.added, file.removed), ("x y", 1, 1));
    }

    #[test]
    fn files_without_hunks_and_with_odd_names_are_listed() {
        let patch = Patch::parse(
            br#"diff --git a/one b/the other
rename from one
rename to the other
diff --git "a/\"\303\251\t" "b/\"\303\251\t"
new file mode 100644
Binary files /dev/null and b/x differ
"#,
        );
        let files: Vec<_> = patch.files.iter().map(|it| (&*it.path, it.notes.join(", "))).collect();
        assert_eq!(files, [("the other", "was one".into()), ("\"é\t", "new, binary".into())]);
    }

    #[test]
    fn a_huge_file_leaves_room_for_the_next() {
        let file = |name, lines| {
            format!("diff --git a/{name} b/{name}\n@@ -0,0 +1,{lines} @@\n{}", "+x\n".repeat(lines))
        };
        let patch = Patch::parse((file("lock", 40_000) + &file("code", 2)).as_bytes());
        assert_eq!((patch.files[0].added, patch.files[1].lines.len()), (40_000, 4));
        assert!(patch.lines[patch.files[0].lines.end - 1].text.ends_with("35001 more lines"));
    }
}
