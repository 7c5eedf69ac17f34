//! The last line of a reply, in which a worker says how its turn ended.

#[derive(Debug, PartialEq, Eq)]
pub enum Envelope<'a> {
    Done(&'a str),
    Blocked(&'a str),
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
    }
}

fn is_fence(line: &str) -> bool {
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
