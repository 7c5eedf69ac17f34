//! Parses an advisor's reply. An ambiguous reply is refused whole, so that fleet never guesses.

use super::{Seat, list_seats};
use crate::base::envelope::{Envelope, starts_with_fence};

/// What an advisor's reply tells fleet to do.
#[derive(Debug, PartialEq)]
pub enum Directive {
    /// Give each of these seats its instruction.
    Instructions(Vec<(Seat, String)>),
    /// Do nothing until the next report.
    Wait,
    /// The goal is achieved.
    Done,
    /// Pause, and put this question to the operator.
    Escalate(String),
    /// The checkpoint is reached, as this text explains.
    Milestone(String),
}

struct Line<'a> {
    text: &'a str,
    /// `None` for ordinary prose, and for every line of a code block.
    marker: Option<Marker<'a>>,
}

/// The start of a line that has a meaning for fleet. `rest` is the text after the colon.
#[derive(Clone, Copy)]
enum Marker<'a> {
    /// `DONE`, `WAIT`, `ESCALATE` or `MILESTONE`.
    Keyword { word: &'a str, rest: &'a str },
    /// `@seat NAME`, which starts the block of instructions for that seat.
    Seat { name: &'a str, rest: &'a str },
}

/// Parses a reply in a goal whose implementers are `seats`. The error is sent back to the advisor.
pub fn parse(reply: &str, seats: &[Seat]) -> Result<Directive, String> {
    let lines = split_lines(reply);
    if lines.is_empty() {
        return Err("it was empty".into());
    }
    if Envelope::of(reply).is_some() {
        return Err("it ended with a worker's envelope".into());
    }
    if lines.iter().any(|line| matches!(line.marker, Some(Marker::Keyword { .. }))) {
        return parse_keyword_reply(&lines);
    }
    // With only one implementer, the advisor need not name the seat.
    if let [only] = seats
        && is_prose(&lines)
    {
        return Ok(Directive::Instructions(vec![(only.clone(), reply.trim().into())]));
    }
    parse_seat_blocks(&lines, seats).map(Directive::Instructions)
}

fn parse_keyword_reply(lines: &[Line]) -> Result<Directive, String> {
    const MIXED: &str =
        "DONE, WAIT, ESCALATE or MILESTONE was mixed with other things; each is a whole reply";
    let [Line { marker: Some(Marker::Keyword { word, rest }), .. }, following @ ..] = lines else {
        return Err(MIXED.into());
    };
    let text = || match join_lines(rest, following) {
        text if text.is_empty() => Err(format!("{word} had no text")),
        text => Ok(text),
    };
    match *word {
        "DONE" if following.is_empty() => Ok(Directive::Done),
        "WAIT" if following.is_empty() => Ok(Directive::Wait),
        "ESCALATE" if is_prose(following) => text().map(Directive::Escalate),
        "MILESTONE" if is_prose(following) => text().map(Directive::Milestone),
        _ => Err(MIXED.into()),
    }
}

fn parse_seat_blocks(lines: &[Line], seats: &[Seat]) -> Result<Vec<(Seat, String)>, String> {
    let mut instructions: Vec<(Seat, String)> = Vec::new();
    for block in lines.chunk_by(|_, next| next.marker.is_none()) {
        let [Line { marker: Some(Marker::Seat { name, rest }), .. }, following @ ..] = block else {
            return Err("it did not start with `@seat <id>:`".into());
        };
        let Some(seat) = seats.iter().find(|seat| seat.is_named(name)) else {
            return Err(format!("there is no seat {name:?}; the seats are {}", list_seats(seats)));
        };
        let text = join_lines(rest, following);
        if text.is_empty() {
            return Err(format!("the block for {seat} was empty"));
        }
        if instructions.iter().any(|(other, _)| other == seat) {
            return Err(format!("{seat} had two blocks"));
        }
        instructions.push((seat.clone(), text));
    }
    Ok(instructions)
}

fn split_lines(reply: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut in_code = false;
    for text in reply.trim().lines() {
        if starts_with_fence(text.trim()) {
            in_code = !in_code;
        }
        let marker = if in_code { None } else { parse_marker(text) };
        lines.push(Line { text, marker });
    }
    lines
}

fn parse_marker(line: &str) -> Option<Marker<'_>> {
    let is_decoration = |c: char| c.is_whitespace() || "*_`#.".contains(c);
    let (head, rest) = line.split_once(':').unwrap_or((line, ""));
    // Bold that opens before the marker closes after the colon, or at the end of the line.
    let is_bold = head.trim_start().starts_with('*');
    let rest = if is_bold { rest.trim_matches('*').trim() } else { rest.trim() };
    let head = head.trim_matches(is_decoration);
    if matches!(head, "DONE" | "WAIT" | "ESCALATE" | "MILESTONE") {
        return Some(Marker::Keyword { word: head, rest });
    }
    let name = head.strip_prefix("@seat")?;
    if name.starts_with(char::is_alphanumeric) {
        return None;
    }
    Some(Marker::Seat { name: name.trim_matches(is_decoration), rest })
}

fn is_prose(lines: &[Line]) -> bool {
    lines.iter().all(|line| line.marker.is_none())
}

fn join_lines(first: &str, following: &[Line]) -> String {
    let mut lines = vec![first];
    lines.extend(following.iter().map(|line| line.text));
    lines.join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(reply: &str, seats: usize) -> Result<Directive, String> {
        parse(reply, &(1..=seats).map(Seat::implementer).collect::<Vec<_>>())
    }

    #[test]
    fn each_form_is_read_inside_markdown() {
        assert_eq!(of("\r\n**DONE.**\r\n", 2), Ok(Directive::Done));
        assert_eq!(
            of("**MILESTONE:** it parses\nall of it", 1),
            Ok(Directive::Milestone("it parses\nall of it".into()))
        );
        let prose = "You are DONE when this prints:\n```\nDONE\n@seat x:\n```";
        assert_eq!(
            of(prose, 1),
            Ok(Directive::Instructions(vec![(Seat::implementer(1), prose.into())]))
        );
        let both = vec![
            (Seat::implementer(2), "lex\nwell".into()),
            (Seat::implementer(1), "parse src/*".into()),
        ];
        assert_eq!(
            of("**@seat implementer-2:** lex\nwell\n\n@seat implementer: parse src/*", 2),
            Ok(Directive::Instructions(both))
        );
    }

    #[test]
    fn one_mistake_refuses_the_whole_reply() {
        for reply in [
            " ",
            "Just do it",
            "All good.\nDONE",
            "DONE\nbut for the lexer",
            "ESCALATE:",
            "MILESTONE: x\n@seat implementer: y",
            "Well.\n@seat implementer: x",
            "@seat implementer: x\n@seat advisor: y",
            "@seat implementer: x\n@seat implementer: y",
            "@seat implementer:\n@seat implementer-2: y",
            "@seat implementer: x\nFLEET_WORKER_DONE: x",
        ] {
            assert!(of(reply, 2).is_err(), "{reply:?}");
        }
    }
}
