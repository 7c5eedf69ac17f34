//! Shortens and sanitises text from users and workers, for display and storage.

use sha2::{Digest, Sha256};
use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Replaces control characters and text-direction overrides with U+FFFD, so that a terminal shows
/// the text instead of obeying it. Line breaks and tabs stay.
pub fn printable(text: &str) -> String {
    let changes_direction = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |c: char| (c.is_control() && c != '\n' && c != '\t') || changes_direction(c);
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

/// Joins the words of `text` into one line of at most `limit` characters, and marks a cut with `…`.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let mut line: String = characters.by_ref().skip(1).take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Fits a line into `room` terminal columns, and marks a cut with `…`.
pub fn cut(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < room
    };
    let mut line: String = text.chars().take_while(fits).collect();
    if room > 0 {
        line.push('…');
    }
    line
}

/// The last `count` lines that are not blank.
pub fn last_lines(text: &str, count: usize) -> String {
    let mut lines: Vec<_> =
        text.lines().rev().filter(|line| !line.trim().is_empty()).take(count).collect();
    lines.reverse();
    lines.join("\n")
}

pub fn last_characters(text: &str, count: usize) -> &str {
    let first_kept = text.char_indices().rev().take(count).last();
    first_kept.map_or("", |(start, _)| &text[start..])
}

/// The numbers of the first version in a text such as `git version 2.47.3`. Empty if there is none.
pub fn version_in(text: &str) -> Vec<u32> {
    let version =
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find(|word| word.contains('.'));
    version.unwrap_or_default().split('.').map_while(|number| number.parse().ok()).collect()
}

/// Lists the first five items and counts the rest, as in `a, b, c, d, e and 2 more`.
pub fn some_of(items: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = items.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// [`some_of`] for paths.
pub fn some_paths(paths: &[impl AsRef<std::path::Path>]) -> String {
    some_of(&paths.iter().map(|path| path.as_ref().to_string_lossy()).collect::<Vec<_>>())
}

/// Removes terminal escape sequences and makes the rest [`printable`], as for a commit message.
pub fn plain(text: &str) -> String {
    printable(&anstream::adapter::strip_str(text).to_string())
}

/// The first 64 bits of the text's SHA-256, in hexadecimal.
pub fn digest(text: impl AsRef<[u8]>) -> String {
    Digester(Sha256::new_with_prefix(text)).finish()
}

/// Computes the [`digest`] of all that is written to it, without keeping that text.
#[derive(Default)]
pub struct Digester(Sha256);

impl Digester {
    pub fn finish(self) -> String {
        self.0.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl std::io::Write for Digester {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A count with its noun, as in `1 round` or `2 rounds`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Quotes each word for a POSIX shell, and joins them into a command line.
pub fn shell_words(words: &[impl AsRef<str>]) -> String {
    let quoted = words.iter().map(|word| shell_escape::unix::escape(Cow::from(word.as_ref())));
    quoted.collect::<Vec<_>>().join(" ")
}

/// Keeps the start and the end of a stream in bounded memory, and marks where the middle was cut.
pub struct Excerpt {
    half: usize,
    head: Vec<u8>,
    tail: std::collections::VecDeque<u8>,
    dropped: u64,
}

impl Excerpt {
    /// An excerpt that keeps at most `limit` bytes, half from each end.
    pub fn new(limit: usize) -> Self {
        Self { half: limit / 2, head: Vec::new(), tail: Default::default(), dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn finish(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[fleet cut {} bytes here]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

impl std::io::Write for Excerpt {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_commands_become_visible() {
        assert_eq!(
            printable("a\x1b]0;x\x07\r\n\tb\u{9b}\r"),
            "a\u{fffd}]0;x\u{fffd}\n\tb\u{fffd}\u{fffd}"
        );
    }

    #[test]
    fn one_line_folds_space_and_marks_a_cut() {
        assert_eq!(one_line(" a\n\n b ", 3), "a b");
        assert_eq!(one_line("ééé ééé", 5), "ééé …");
        assert_eq!(one_line("", 5), "");
    }

    #[test]
    fn an_excerpt_keeps_both_ends() {
        let excerpt = |chunks: &[&str]| {
            let mut excerpt = Excerpt::new(8);
            chunks.iter().for_each(|chunk| excerpt.push(chunk.as_bytes()));
            excerpt.finish()
        };
        assert_eq!(excerpt(&["abcé", "fgh"]), "abcéfgh");
        assert_eq!(excerpt(&["ab", "cdefg", "hijk"]), "abcd\n[fleet cut 3 bytes here]\nhijk");
    }
}
