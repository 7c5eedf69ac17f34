//! Reads an agent's envelope: the marked line that ends its reply and says how the turn ended.
//!
//! A missed envelope costs one reminder, but a false DONE is a wrong report. So decoration is
//! ignored, and anything that may be a quotation or a promise does not count.

use std::sync::LazyLock;

use regex::Regex;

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

/// Matches a line with a marker. `lead` is what may come first: a whole sentence, or symbols such
/// as a bullet, a heading's marks or an emoji.
static MARKER_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"(?<lead>(?:.*[.!] +|[^\pL\pN\n]+ )??)";
    let marker = "(?<marker>FLEET_WORKER_(?:DONE|BLOCKED)|FLEET_REVIEW_(?:APPROVED|CHANGES))";
    let pattern = format!(r"(?m)^[ \t]*{lead}(?<emphasis>[*_`]*){marker}(?<rest>.*)");
    Regex::new(&pattern).expect("a valid pattern")
});

/// Matches a last sentence that announces what the agent is going to say, such as "Once they pass I
/// will end with:".
static PROMISE: LazyLock<Regex> = LazyLock::new(|| {
    let future = r"(?:\b(?:will|would|shall|going to)|['’](?:ll|d))";
    let saying =
        r"(?:end|say|reply|respond|write|report|finish|close|send|print|output|emit|use|be)";
    Regex::new(&format!(r"(?i){future} (?:\w+ )?{saying}\b[^.!?,\n]*:[*_]*$"))
        .expect("a valid pattern")
});

/// Matches what makes the sentences before a marker on the same line more than a report: another
/// marker, an abbreviation that leads up to the marker, or talk of the future.
static DOUBT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?i)FLEET_|\b(?:i\.e|e\.g)\. +$|\b(?:will|would|once|until|not|still)\b|['’](?:ll|d)\b";
    Regex::new(pattern).expect("a valid pattern")
});

static LIST_ITEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[-*+•]|\w{1,2}[.)]) ").expect("a valid pattern"));

impl<'a> Envelope<'a> {
    /// Reads the envelope at the end of a reply. `None` means that the reply does not end with an
    /// envelope, even if an earlier line is one.
    pub fn of(reply: &'a str) -> Option<Self> {
        Self::find(reply).map(|(_, envelope)| envelope)
    }

    /// Returns the envelope, and the part of the reply that comes before its marker.
    fn find(reply: &'a str) -> Option<(&'a str, Self)> {
        let found = MARKER_LINE.captures_iter(reply).last()?;
        let part = |name| found.name(name).expect("a group that always takes part");
        let above = &reply[..found.get_match().start()];
        let introduction = lines_of(above).next_back().unwrap_or_default();
        let lead = part("lead").as_str();
        let (emphasis, marker) = (part("emphasis").as_str(), part("marker").as_str());
        let text = text_after_marker(part("rest").as_str().trim_end(), emphasis)?;
        let has_sentence = lead.contains(char::is_alphabetic);
        let is_mentioned = if has_sentence {
            emphasis.contains('`') || DOUBT.is_match(lead) || text.is_empty()
        } else {
            // A decorated marker counts only on its own. Among other such lines it is an item of a list.
            !lead.is_empty()
                && (lead.contains('[')
                    || introduction.ends_with(':')
                    || (LIST_ITEM.is_match(lead) && LIST_ITEM.is_match(introduction))
                    || MARKER_LINE.is_match(above))
        };
        let is_success = marker.ends_with("DONE") || marker.ends_with("APPROVED");
        if is_mentioned || (is_success && PROMISE.is_match(introduction)) || is_placeholder(text) {
            return None;
        }
        let below = &reply[part("rest").end()..];
        let has_colon = part("rest").as_str().contains(':');
        let text = match lines_of(below).collect::<Vec<_>>()[..] {
            [] => text,
            [summary] if text.is_empty() && has_colon && !is_placeholder(summary) => summary,
            // A worker that is blocked often goes on to list the choices.
            ref rest if marker.ends_with("BLOCKED") && continues(text, rest) => {
                reply[part("rest").start()..].trim_start_matches([':', '*', '_', '`']).trim()
            }
            _ => return None,
        };
        let envelope = match marker {
            "FLEET_WORKER_DONE" => Self::Done(text),
            "FLEET_WORKER_BLOCKED" => Self::Blocked(text),
            "FLEET_REVIEW_APPROVED" => Self::Approved(text),
            _ => Self::Changes(text),
        };
        Some((if has_sentence { &reply[..part("lead").end()] } else { above }, envelope))
    }
}

/// The trimmed lines of `text`, without blank lines and code fences.
fn lines_of(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !starts_with_fence(line))
}

/// Whether the lines `below` an envelope are the rest of its `text`.
fn continues(text: &str, below: &[&str]) -> bool {
    text.is_empty() || text.ends_with(':') || below.iter().all(|line| LIST_ITEM.is_match(line))
}

/// Whether the text is the brief's own template, such as `<what you did, in one line>`.
fn is_placeholder(text: &str) -> bool {
    let inside = text.strip_prefix('<').and_then(|text| text.strip_suffix('>'));
    inside.is_some_and(|words| !words.contains('>'))
}

/// Removes the separator and the closing emphasis from `rest`. The emphasis may close before the
/// separator, after it, or at the end of the line. `None` means that the marker is part of a longer
/// word or sentence.
fn text_after_marker<'a>(rest: &'a str, opening_emphasis: &str) -> Option<&'a str> {
    let closing: String = opening_emphasis.chars().rev().collect();
    let after_separator = |text: &'a str| match text {
        "" => Some(""),
        _ if opening_emphasis.contains('`') => text.strip_prefix(':'),
        _ => [":", " - ", " – ", " — "].iter().find_map(|separator| text.strip_prefix(separator)),
    };
    let text = match after_separator(rest) {
        Some(text) => text.strip_prefix(&closing).or(text.strip_suffix(&closing)).unwrap_or(text),
        None => after_separator(rest.strip_prefix(&closing)?)?,
    };
    Some(text.trim())
}

/// The part of a reply before its envelope, or the whole reply if nothing else would be left.
pub fn strip_envelope(reply: &str) -> &str {
    let body = Envelope::find(reply).map_or(reply, |(body, _)| body).trim_end();
    if body.is_empty() { reply } else { body }
}

/// Whether a trimmed line opens or closes a fenced code block.
pub(crate) fn starts_with_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_is_read_whatever_its_decoration() {
        for reply in [
            "Work.\nFLEET_WORKER_DONE: added `x`",
            "FLEET_WORKER_DONE: added `x`  \r\n\r\n",
            "**FLEET_WORKER_DONE: added `x`**",
            "**FLEET_WORKER_DONE:** added `x`",
            "**FLEET_WORKER_DONE**: added `x`",
            "**`FLEET_WORKER_DONE: added `x``**",
            "```text\n  FLEET_WORKER_DONE: added `x`\n```\n",
            "It will build now. The status:\n```\nFLEET_WORKER_DONE: added `x`\n```",
            "Work.\n- FLEET_WORKER_DONE: added `x`",
            "* **FLEET_WORKER_DONE: added `x`**",
            "> FLEET_WORKER_DONE: added `x`",
            "## FLEET_WORKER_DONE: added `x`",
            "✅ FLEET_WORKER_DONE: added `x`",
            "The tests pass. FLEET_WORKER_DONE: added `x`",
            "FLEET_WORKER_DONE — added `x`",
            "FLEET_WORKER_DONE:\nadded `x`",
            "**FLEET_WORKER_DONE:**\n\nadded `x`",
            "It will build cleanly now, so here is my final status:\n\nFLEET_WORKER_DONE: added `x`",
            "I checked what happens when it is missing, and it is fine:\nFLEET_WORKER_DONE: added `x`",
            "```python\nif x:\n```\nFLEET_WORKER_DONE: added `x`",
        ] {
            assert_eq!(Envelope::of(reply), Some(Envelope::Done("added `x`")), "{reply}");
        }
        assert_eq!(Envelope::of("FLEET_WORKER_DONE"), Some(Envelope::Done("")));
        assert_eq!(Envelope::of("`FLEET_WORKER_BLOCKED: a key`"), Some(Envelope::Blocked("a key")));
    }

    #[test]
    fn a_need_includes_the_choices_under_it() {
        for need in ["choose:\n1. a\n2. b", "which one?\n- a\n- b", "choose:\nthis, or\nthat"] {
            let reply = format!("Work.\nFLEET_WORKER_BLOCKED: {need}\n");
            assert_eq!(Envelope::of(&reply), Some(Envelope::Blocked(need)));
        }
    }

    #[test]
    fn a_mention_a_promise_or_the_template_is_not_an_envelope() {
        for reply in [
            "",
            "```",
            "FLEET_WORKER_DONE: early\nBut one question first.",
            "FLEET_WORKER_DONE: left to do:\n- the tests",
            "FLEET_WORKER_BLOCKED: a key\nI found the key after all.",
            "I will end with FLEET_WORKER_DONE: later",
            "The brief says:\n> FLEET_WORKER_DONE: quoted",
            "- FLEET_WORKER_BLOCKED: if stuck\n- FLEET_WORKER_DONE: if finished",
            "FLEET_WORKER_DONE_NOT: x",
            "The tests are running. `FLEET_WORKER_DONE: tests pass` follows after them.",
            "Two tests fail. `FLEET_WORKER_DONE` — not yet.",
            "`FLEET_WORKER_DONE` — not yet.",
            "Afterwards comes the usual line, i.e. FLEET_WORKER_DONE: tests pass",
            "Status\n- [ ] FLEET_WORKER_DONE: after the tests pass",
            "Next\n- run the tests\n- FLEET_WORKER_DONE: after that",
            "Stuck. FLEET_WORKER_BLOCKED: need the key. FLEET_WORKER_DONE: comes after that",
            "FLEET_WORKER_DONE\n\nCorrection: the build is broken.",
            "Not finished yet, so I am not writing\nFLEET_WORKER_DONE.",
            "FLEET_WORKER_DONE is what I will say",
            "```\nFLEET_WORKER_DONE: <what you did, in one line>\n```",
            "FLEET_REVIEW_APPROVED: <why>",
            "Tests fail. Once they pass I will end with:\n```\nFLEET_WORKER_DONE: tests pass\n```",
            "Then I’ll say:\n\nFLEET_WORKER_DONE: tests pass",
        ] {
            assert_eq!(Envelope::of(reply), None, "{reply}");
        }
    }

    #[test]
    fn stripping_keeps_all_that_comes_before_the_envelope() {
        assert_eq!(strip_envelope("Plan.\n## FLEET_WORKER_DONE:\nplanned"), "Plan.");
        assert_eq!(
            strip_envelope("Plan.\nThat is all. FLEET_WORKER_DONE: x"),
            "Plan.\nThat is all."
        );
    }
}
