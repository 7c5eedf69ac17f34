//! Reads the marked lines of an agent's reply: the envelope, blocking findings and lessons.
//!
//! Agents often wrap these lines in Markdown, so emphasis, headings and list markers are ignored.

use std::sync::LazyLock;

use regex::Regex;

use super::limits::LESSON_CHARACTERS;
use super::text::one_line;

/// The last line of a reply, which says how the turn ended. Each variant holds the text after the
/// marker.
#[derive(Debug, PartialEq, Eq)]
pub enum Envelope<'a> {
    /// `FLEET_WORKER_DONE: summary`
    Done(&'a str),
    /// `FLEET_WORKER_BLOCKED: need`
    Blocked(&'a str),
    /// `FLEET_REVIEW_APPROVED: summary`
    Approved(&'a str),
    /// `FLEET_REVIEW_CHANGES: summary`
    Changes(&'a str),
}

/// Captures any opening emphasis, the marker and the rest of the line.
static MARKER_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^([*_`]*)(FLEET_[A-Z]+_[A-Z]+)(.*)").expect("a valid pattern"));

static BLOCKING: LazyLock<Label> = LazyLock::new(|| Label::new("blocking(?: findings?| issues?)?"));
static ADVISORY: LazyLock<Label> = LazyLock::new(|| Label::new("advisory"));
static LESSON: LazyLock<Label> = LazyLock::new(|| Label::new("lesson"));

impl<'a> Envelope<'a> {
    /// Reads the reply's last non-empty line, or the line before a closing code fence. `None` means
    /// that this line is not an envelope, even if an earlier line is.
    pub fn of(reply: &'a str) -> Option<Self> {
        let mut lines = reply.lines().rev().map(str::trim).filter(|line| !line.is_empty());
        let last = lines.next()?;
        let line = if is_fence(last) { lines.next()? } else { last };
        let (_, [emphasis, marker, rest]) = MARKER_LINE.captures(line)?.extract();
        let text = text_after_marker(rest, emphasis)?;
        match marker {
            "FLEET_WORKER_DONE" => Some(Self::Done(text)),
            "FLEET_WORKER_BLOCKED" => Some(Self::Blocked(text)),
            "FLEET_REVIEW_APPROVED" => Some(Self::Approved(text)),
            "FLEET_REVIEW_CHANGES" => Some(Self::Changes(text)),
            _ => None,
        }
    }
}

/// Removes the colon and the closing emphasis from `rest`. The emphasis may close before the colon,
/// after the colon, or at the end of the line.
fn text_after_marker<'a>(rest: &'a str, opening_emphasis: &str) -> Option<&'a str> {
    let closing: String = opening_emphasis.chars().rev().collect();
    let text = match rest.strip_prefix(':') {
        Some(text) => text.strip_prefix(&closing).or(text.strip_suffix(&closing)).unwrap_or(text),
        None => rest.strip_prefix(&closing)?.strip_prefix(':')?,
    };
    Some(text.trim())
}

/// The part of a reply before its envelope, or the whole reply if nothing else would be left.
pub fn strip_envelope(reply: &str) -> &str {
    let envelope_line = reply.lines().rfind(|line| Envelope::of(line).is_some());
    let end = envelope_line.and_then(|line| reply.rfind(line)).unwrap_or(reply.len());
    let body = reply[..end].trim_end();
    if body.is_empty() { reply } else { body }
}

/// The first blocking finding in a review: the text after a `BLOCKING:` label, or the first line
/// under a heading of that name. Text such as "none found" is not a finding.
pub fn blocking_finding(reply: &str) -> Option<&str> {
    let lines: Vec<_> = reply.lines().filter(|line| !line.trim().is_empty()).collect();
    lines.iter().enumerate().find_map(|(index, line)| {
        let finding = match BLOCKING.text_in(line)? {
            "" => item_under_heading(lines.get(index + 1)?)?,
            text => text,
        };
        (!reports_nothing(finding)).then_some(finding)
    })
}

/// The text of the line that follows a heading. `None` means that the heading's section is empty.
fn item_under_heading(line: &str) -> Option<&str> {
    let starts_next_section =
        line.starts_with('#') || ADVISORY.text_in(line).is_some() || Envelope::of(line).is_some();
    (!starts_next_section).then(|| strip_leading_markdown(line))
}

/// The text of each `LESSON:` line of a reply, cut to the size limit.
pub fn lessons(reply: &str) -> impl Iterator<Item = String> {
    reply
        .lines()
        .filter_map(|line| LESSON.text_in(line))
        .filter(|lesson| !reports_nothing(lesson))
        .map(|lesson| one_line(lesson, LESSON_CHARACTERS))
}

/// A word that opens a line, in any case, as in `LESSON: text`, `[lesson] text` or `## Lesson`.
struct Label(Regex);

impl Label {
    fn new(name_pattern: &str) -> Self {
        let pattern = format!(r"^(?i-u:{name_pattern})[*_]*(?:$|[:\]][*_:]*\s*(?<text>.*))");
        Self(Regex::new(&pattern).expect("a valid pattern"))
    }

    /// The text after the label, which is empty for a heading. `None` means that the line does not
    /// start with the label.
    fn text_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let captures = self.0.captures(strip_leading_markdown(line))?;
        Some(captures.name("text").map_or("", |text| text.as_str()))
    }
}

/// Removes a line's heading marks, list markers and opening emphasis, and its trailing space.
pub(crate) fn strip_leading_markdown(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t#*_`-+.)[".contains(c)).trim_end()
}

/// Whether the first sentence only says that there is nothing to report: it has a negation, and all
/// its other words are fillers. So "no tests" and "none, but it leaks" do report something.
fn reports_nothing(text: &str) -> bool {
    const NEGATIONS: &str = "0 zero no none nothing not n/a didn't don't couldn't";
    const FILLERS: &str = "i we there is are was were have has did do could any all at to of in for this \
        that the it my change changes commit diff code review time here blocking blocker blockers block \
        blocks critical major merge merging issue issues finding findings problem problems concern \
        concerns item items defect defects bug bugs lesson lessons found find identified detected noted \
        observed see seen spotted remain remaining report reported note applicable";
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
    let text = text.to_lowercase().replace('’', "'");
    let sentence = text.split(". ").next().unwrap_or_default();
    let words = sentence.split(|c: char| !c.is_alphanumeric() && c != '/' && c != '\'');
    let (negations, others): (Vec<_>, Vec<_>) =
        words.filter(|word| !word.is_empty()).partition(|word| is_among(NEGATIONS, word));
    if negations.is_empty() {
        // Punctuation alone, such as a dash, also stands for "none".
        return !text.contains(char::is_alphanumeric);
    }
    others.iter().all(|word| is_among(FILLERS, word))
}

/// Whether a line is a code fence with no language after it.
fn is_fence(line: &str) -> bool {
    line.len() >= 3 && ['`', '~'].iter().any(|mark| line.chars().all(|c| c == *mark))
}

/// Whether a trimmed line opens or closes a fenced code block.
pub(crate) fn starts_with_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_is_read_inside_markdown() {
        for reply in [
            "Work.\nFLEET_WORKER_DONE: added `x`",
            "FLEET_WORKER_DONE: added `x`  \r\n\r\n",
            "**FLEET_WORKER_DONE: added `x`**",
            "**FLEET_WORKER_DONE:** added `x`",
            "**FLEET_WORKER_DONE**: added `x`",
            "**`FLEET_WORKER_DONE: added `x``**",
            "```text\n  FLEET_WORKER_DONE: added `x`\n```\n",
        ] {
            assert_eq!(Envelope::of(reply), Some(Envelope::Done("added `x`")), "{reply}");
        }
        assert_eq!(Envelope::of("`FLEET_WORKER_BLOCKED: a key`"), Some(Envelope::Blocked("a key")));
    }

    #[test]
    fn a_mention_is_not_an_envelope() {
        for reply in [
            "",
            "```",
            "FLEET_WORKER_DONE: early\nBut one question first.",
            "I will end with FLEET_WORKER_DONE: later",
            "> FLEET_WORKER_DONE: quoted",
            "* FLEET_WORKER_DONE: a list item",
            "FLEET_WORKER_DONE_NOT: x",
            "FLEET_WORKER_DONE is what I will say",
        ] {
            assert_eq!(Envelope::of(reply), None, "{reply}");
        }
    }
}
