//! Works out an agent's turns from the events of its record. This has no I/O.

use std::collections::HashSet;
use std::sync::LazyLock;

use fleet_model::text::one_line;
use fleet_model::{Dialog, DialogKind, ErrorCause, Meter, Tokens, TurnEnding};
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use super::event::Event;
use crate::agents::Observation;
use crate::config::agent::{EventKind, Pattern};

const LONGEST_MESSAGE: usize = 500;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// How the vendors' APIs word a usage limit, as opposed to too many requests in a minute.
static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)usage.?limit|insufficient_quota|exceeded your current quota|exhausted your (daily quota|capacity)",
    )
});
static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[45]\d\d\b"));
static CONTEXT_FULL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)context.(length|window)|prompt is too long|exceeds the maximum number of tokens")
});
static NO_CONNECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)connection (error|refused|reset)|cannot connect|fetch failed|timed out|overloaded",
    )
});

#[derive(Default)]
pub struct Turns {
    /// The prompt of the open turn. It is empty if the agent went on by itself.
    pub open: Option<String>,
    /// What the model has said last, unless it has called a tool since.
    reply: Option<String>,
    /// The open permission prompts and questions, oldest first.
    dialogs: Vec<Dialog>,
    pub is_ready: bool,
    pub was_prompted: bool,
    /// The conversation's id, if the agent has named one.
    pub session: Option<String>,
    pub meter: Meter,
    seen: HashSet<(EventKind, String)>,
}

impl Turns {
    /// Returns whether an event counts, which a repeated one does not.
    pub fn is_new(&mut self, event: &Event) -> bool {
        event.id.as_ref().is_none_or(|id| self.seen.insert((event.event, id.to_string())))
    }

    /// Takes in an event that [`Self::is_new`]. `limits` are the agent's own patterns for a usage limit.
    pub fn take(&mut self, event: Event, limits: &[Pattern]) -> Vec<Observation> {
        let mut observations = Vec::new();
        match event.event {
            EventKind::Ready => self.is_ready = true,
            EventKind::Session => self.session = Some(event.text),
            EventKind::Prompt => {
                // A prompt that was queued behind a turn comes after that turn's reply, with no end between them.
                observations.extend(self.end_if_replied());
                (self.is_ready, self.was_prompted) = (true, true);
                let mid_turn = self.open.replace(event.text.clone()).is_some();
                observations.push(Observation::Prompted { text: event.text, mid_turn });
            }
            // Whatever precedes this launch's first prompt is the agent rewriting its history.
            EventKind::Reply | EventKind::Tool if !self.was_prompted => {}
            EventKind::Reply | EventKind::Tool => {
                if self.open.is_none() {
                    self.open = Some(String::new());
                    observations.push(Observation::Continued);
                }
                self.reply = (event.event == EventKind::Reply).then_some(event.text);
            }
            EventKind::Permission => self.open_dialog(DialogKind::Permission, &event.text),
            EventKind::Question => self.open_dialog(DialogKind::Question, &event.text),
            EventKind::Answered => drop(self.dialogs.drain(..self.dialogs.len().min(1))),
            EventKind::Tokens => self.meter.tokens = self.meter.tokens + tokens_in(&event),
            EventKind::Notice => observations.push(Observation::Notice(event.text)),
            EventKind::End => {
                let reply = self.reply.take().unwrap_or_default();
                observations.extend(self.end(TurnEnding::Replied(reply)));
            }
            EventKind::Interrupt => observations.extend(self.end(TurnEnding::Interrupted)),
            EventKind::Error => observations.extend(self.end(failure(&event, limits))),
        }
        observations
    }

    fn open_dialog(&mut self, kind: DialogKind, text: &str) {
        self.dialogs.push(Dialog { kind, text: one_line(text, LONGEST_MESSAGE) });
    }

    /// A permission prompt comes before any question, since keys may be pressed only at a question.
    pub fn dialog(&self) -> Option<Dialog> {
        let permission = self.dialogs.iter().find(|it| it.kind == DialogKind::Permission);
        permission.or(self.dialogs.first()).cloned()
    }

    pub fn has_reply(&self) -> bool {
        self.reply.is_some()
    }

    pub fn end_if_replied(&mut self) -> Option<Observation> {
        let reply = self.reply.take()?;
        self.end(TurnEnding::Replied(reply))
    }

    /// Ends the open turn. Some agents report one end twice, so without a turn this does nothing.
    pub fn end(&mut self, ending: TurnEnding) -> Option<Observation> {
        self.reply = None;
        self.open.take()?;
        self.dialogs.clear();
        Some(Observation::Ended { ending, background: None })
    }
}

fn tokens_in(event: &Event) -> Tokens {
    let cached = event.cached_tokens.unwrap_or(0);
    let input = event.input_tokens.unwrap_or(0).saturating_sub(cached);
    Tokens { input, cached, output: event.output_tokens.unwrap_or(0) }
}

/// The end of a turn that has failed with this error.
pub fn failure(error: &Event, limits: &[Pattern]) -> TurnEnding {
    let (text, message) = (&error.text, one_line(&error.text, LONGEST_MESSAGE));
    let limit = limits.iter().map(|it| &it.0).chain([&*LIMIT]).find_map(|it| it.captures(text));
    if limit.is_some() || error.resets_at.is_some() {
        let wait = limit.and_then(|it| it.name("wait")?.as_str().parse::<SignedDuration>().ok());
        let after_wait = || error.at.unwrap_or_else(Timestamp::now).checked_add(wait?).ok();
        let resets_at = error.resets_at.or_else(after_wait);
        return TurnEnding::Limited { message, resets_at, model: None };
    }
    let cause = match error.status.or_else(|| STATUS.find(text)?.as_str().parse().ok()) {
        _ if CONTEXT_FULL.is_match(text) => ErrorCause::ContextFull,
        Some(status) => ErrorCause::of_status(status),
        None if NO_CONNECTION.is_match(text) => ErrorCause::Server,
        None => ErrorCause::Other,
    };
    TurnEnding::Failed { message, cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays events that are written as `kind text`, and describes what is observed.
    fn observed(script: &[&str]) -> String {
        let mut turns = Turns::default();
        let observations = script.iter().flat_map(|line| {
            let (kind, text) = line.split_once(' ').unwrap_or((line, ""));
            turns.take(Event::new(serde_json::from_value(kind.into()).unwrap(), text), &[])
        });
        let describe = |observation| match observation {
            Observation::Prompted { text, mid_turn: false } => format!("asked {text}"),
            Observation::Prompted { text, mid_turn: true } => format!("added {text}"),
            Observation::Ended { ending, .. } => format!("{ending:?}"),
            other => format!("{other:?}"),
        };
        observations.map(describe).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_reply_belongs_only_to_the_prompt_that_it_answers() {
        for (script, expected) in [
            (&["prompt a", "reply x", "tool ls", "end", "end"][..], r#"asked a, Replied("")"#),
            (
                &["prompt a", "reply x", "prompt b", "reply y", "end"],
                r#"asked a, Replied("x"), asked b, Replied("y")"#,
            ),
            (
                &["prompt a", "tool ls", "prompt b", "reply y", "end"],
                r#"asked a, added b, Replied("y")"#,
            ),
            (
                &["prompt a", "reply x", "interrupt", "prompt b", "end"],
                r#"asked a, Interrupted, asked b, Replied("")"#,
            ),
            (&["reply old", "end", "prompt a", "end"], r#"asked a, Replied("")"#),
            (
                &["prompt a", "end", "reply late", "end"],
                r#"asked a, Replied(""), Continued, Replied("late")"#,
            ),
        ] {
            assert_eq!(observed(script), expected);
        }
    }

    #[test]
    fn an_error_is_told_apart_by_its_words() {
        let own = [Pattern(pattern(r"Resets in (?<wait>\w+)"))];
        let ending = |text: &str| {
            let error =
                Event { at: Some(Timestamp::UNIX_EPOCH), ..Event::new(EventKind::Error, text) };
            match failure(&error, &own) {
                TurnEnding::Limited { resets_at, .. } => format!("limit until {resets_at:?}"),
                TurnEnding::Failed { cause, .. } => format!("{cause:?}"),
                other => panic!("{other:?}"),
            }
        };
        for (text, expected) in [
            ("429: too many requests", "Server"),
            ("429: insufficient_quota", "limit until None"),
            ("Quota reached. Resets in 3h32m48s", "limit until Some(1970-01-01T03:32:48Z)"),
            (r#"[API Error: {"code":401}]"#, "SignIn"),
            ("400: prompt is too long", "ContextFull"),
            ("Connection error.", "Server"),
            ("no such model: 14001", "Other"),
        ] {
            assert_eq!(ending(text), expected, "{text}");
        }
    }
}
