//! The lines of a reply that fleet reads: above all the last, which says how the turn ended.

use super::limits::LESSON_CHARACTERS;
use super::text::one_line;

#[derive(Debug, PartialEq, Eq)]
pub enum Envelope<'a> {
    Done(&'a str),
    Blocked(&'a str),
    Approved(&'a str),
    Changes(&'a str),
}

impl<'a> Envelope<'a> {
    pub fn of(reply: &'a str) -> Option<Self> {
        let mut lines = reply.lines().rev().map(str::trim).filter(|line| !line.is_empty());
        let last = lines.next()?;
        let line = if is_fence(last) { lines.next()? } else { last };
        let marker_start = line.trim_start_matches(['*', '_', '`']);
        let opening = &line[..line.len() - marker_start.len()];
        let closing: String = opening.chars().rev().collect();
        // The emphasis closes after the marker, after its colon, or at the end of the line.
        let summary = |marker| {
            let rest = marker_start.strip_prefix(marker)?;
            let text = match rest.strip_prefix(':') {
                Some(text) => text
                    .strip_prefix(&closing)
                    .or_else(|| text.strip_suffix(&closing))
                    .unwrap_or(text),
                None => rest.strip_prefix(&closing)?.strip_prefix(':')?,
            };
            Some(text.trim())
        };
        summary("FLEET_WORKER_DONE")
            .map(Self::Done)
            .or_else(|| summary("FLEET_WORKER_BLOCKED").map(Self::Blocked))
            .or_else(|| summary("FLEET_REVIEW_APPROVED").map(Self::Approved))
            .or_else(|| summary("FLEET_REVIEW_CHANGES").map(Self::Changes))
    }
}

/// A reply without its envelope.
pub fn without(reply: &str) -> &str {
    let is_envelope = |line: &&str| Envelope::of(line).is_some();
    let last = reply.lines().rfind(is_envelope).and_then(|line| reply.rfind(line));
    Some(reply[..last.unwrap_or(reply.len())].trim_end())
        .filter(|rest| !rest.is_empty())
        .unwrap_or(reply)
}

/// A finding is a line labelled `BLOCKING:`, or the first under a heading of that name.
pub fn blocking_finding(reply: &str) -> Option<&str> {
    let lines: Vec<_> = reply.lines().filter(|line| !line.trim().is_empty()).collect();
    let labels =
        ["blocking findings", "blocking finding", "blocking issues", "blocking issue", "blocking"];
    lines.iter().enumerate().find_map(|(index, line)| {
        let finding = match labels.iter().find_map(|label| labelled(line, label))? {
            "" => {
                let next = lines.get(index + 1)?;
                let is_another_part = next.starts_with('#') || labelled(next, "advisory").is_some();
                Some(bare(next)).filter(|_| !is_another_part && Envelope::of(next).is_none())?
            }
            finding => finding,
        };
        (!says_none(finding)).then_some(finding)
    })
}

pub fn lessons(reply: &str) -> impl Iterator<Item = String> {
    let lessons = reply.lines().filter_map(|line| labelled(line, "lesson"));
    lessons.filter(|lesson| !says_none(lesson)).map(|lesson| one_line(lesson, LESSON_CHARACTERS))
}

/// The rest of a line that starts with `label`, in any case and any Markdown.
fn labelled<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let (start, rest) = bare(line).split_at_checked(label.len())?;
    let rest = start.eq_ignore_ascii_case(label).then_some(rest)?.trim_start_matches(['*', '_']);
    let rest = if rest.trim().is_empty() { "" } else { rest.strip_prefix([':', ']'])? };
    Some(rest.trim_start_matches(['*', '_', ':']).trim())
}

pub(crate) fn bare(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t#*_`-+.)[".contains(c)).trim_end()
}

/// Whether the first sentence only says that there is nothing to report. One word of another kind,
/// as in "no tests" or "none, but it leaks", makes it a finding.
fn says_none(text: &str) -> bool {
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
    match negations.len() {
        0 => !text.contains(char::is_alphanumeric),
        _ => others.iter().all(|word| is_among(FILLERS, word)),
    }
}

pub(crate) fn is_fence(line: &str) -> bool {
    line.len() >= 3 && ['`', '~'].iter().any(|mark| line.chars().all(|c| c == *mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoration_does_not_hide_it() {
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
