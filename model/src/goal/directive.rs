//! What an advisor's reply says. A reply that could mean two things means nothing.

use super::{Seat, listed};
use crate::base::envelope::{Envelope, is_fence};

#[derive(Debug, PartialEq)]
pub enum Directive {
    Instructions(Vec<(Seat, String)>),
    Wait,
    Done,
    Escalate(String),
    Milestone(String),
}

enum Mark<'a> {
    Word(&'a str, &'a str),
    Seat(&'a str, &'a str),
}

/// The error is for the advisor to read.
pub fn parse(reply: &str, seats: &[Seat]) -> Result<Directive, String> {
    let mut in_code = false;
    let lines: Vec<_> = reply
        .trim()
        .lines()
        .map(|line| {
            in_code ^= line.trim().get(..3).is_some_and(is_fence);
            (mark(line).filter(|_| !in_code), line)
        })
        .collect();
    let text = |first: &str, rest: &[(_, &str)]| {
        [first]
            .into_iter()
            .chain(rest.iter().map(|it| it.1))
            .collect::<Vec<_>>()
            .join("\n")
            .trim()
            .to_owned()
    };
    let has_words = lines.iter().any(|(mark, _)| matches!(mark, Some(Mark::Word(..))));
    match (&lines[..], seats) {
        ([], _) => Err("it was empty".into()),
        _ if Envelope::of(reply).is_some() => Err("it ended with a worker's envelope".into()),
        ([(Some(Mark::Word("DONE", _)), _)], _) => Ok(Directive::Done),
        ([(Some(Mark::Word("WAIT", _)), _)], _) => Ok(Directive::Wait),
        ([(Some(Mark::Word(word @ ("ESCALATE" | "MILESTONE"), first)), _), rest @ ..], _)
            if rest.iter().all(|(mark, _)| mark.is_none()) =>
        {
            match text(first, rest) {
                text if text.is_empty() => Err(format!("{word} had no text")),
                text if *word == "ESCALATE" => Ok(Directive::Escalate(text)),
                text => Ok(Directive::Milestone(text)),
            }
        }
        _ if has_words => Err(
            "DONE, WAIT, ESCALATE or MILESTONE was mixed with other things; each is a whole reply"
                .into(),
        ),
        (_, [only]) if lines.iter().all(|(mark, _)| mark.is_none()) => {
            Ok(Directive::Instructions(vec![(only.clone(), reply.trim().into())]))
        }
        _ => {
            let mut instructions: Vec<(Seat, String)> = Vec::new();
            for block in lines.chunk_by(|_, (mark, _)| mark.is_none()) {
                let [(Some(Mark::Seat(name, first)), _), rest @ ..] = block else {
                    return Err("it did not start with `@seat <id>:`".into());
                };
                let seat = seats.iter().find(|seat| seat.is_named(name));
                match (
                    seat.ok_or_else(|| {
                        format!("there is no seat {name:?}; the seats are {}", listed(seats))
                    })?,
                    text(first, rest),
                ) {
                    (seat, text) if text.is_empty() => {
                        return Err(format!("the block for {seat} was empty"));
                    }
                    (seat, _) if instructions.iter().any(|(other, _)| other == seat) => {
                        return Err(format!("{seat} had two blocks"));
                    }
                    (seat, text) => instructions.push((seat.clone(), text)),
                }
            }
            Ok(Directive::Instructions(instructions))
        }
    }
}

fn mark(line: &str) -> Option<Mark<'_>> {
    let is_dress = |c: char| c.is_whitespace() || "*_`#.".contains(c);
    let (head, rest) = line.split_once(':').unwrap_or((line, ""));
    let rest =
        if head.trim_start().starts_with('*') { rest.trim_matches('*') } else { rest }.trim();
    match head.trim_matches(is_dress) {
        word @ ("DONE" | "WAIT" | "ESCALATE" | "MILESTONE") => Some(Mark::Word(word, rest)),
        head => head
            .strip_prefix("@seat")
            .filter(|name| !name.starts_with(char::is_alphanumeric))
            .map(|name| Mark::Seat(name.trim_matches(is_dress), rest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(reply: &str, seats: usize) -> Result<Directive, String> {
        parse(reply, &(1..=seats).map(Seat::implementer).collect::<Vec<_>>())
    }

    #[test]
    fn each_form_is_read_in_any_dress() {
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
    fn one_fault_voids_the_whole_reply() {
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
