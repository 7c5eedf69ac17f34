//! What fleet sends to the user's phone, and what comes back.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::text::{digest, one_line, plain, printable};

/// The longest text that is sent to the phone.
pub const HEADLINE_CHARACTERS: usize = 200;
const OPTION_CHARACTERS: usize = 40;
const MOST_OPTIONS: usize = 9;

/// The letters of an id. With no vowels and no digits, an id is never a word or an issue's number.
const ID_LETTERS: &[u8; 20] = b"bcdfghjkmnpqrstvwxyz";
const ID_LENGTH: usize = 4;

/// Names a message, and is short enough to type on a phone. It is random, so that two machines can
/// share a topic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MessageId(String);

impl MessageId {
    pub fn from_random(bytes: [u8; ID_LENGTH]) -> Self {
        let letter = |byte| char::from(ID_LETTERS[usize::from(byte) % ID_LETTERS.len()]);
        Self(bytes.into_iter().map(letter).collect())
    }

    /// Reads an id in either case. `None` if `text` cannot be an id.
    pub fn parse(text: &str) -> Option<Self> {
        let id = text.to_ascii_lowercase();
        let is_id = id.len() == ID_LENGTH && id.bytes().all(|byte| ID_LETTERS.contains(&byte));
        is_id.then_some(Self(id))
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why a message was sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Tell,
    Ask,
    /// fleet's own announcement that a task needs the user.
    NeedsYou,
}

/// How a message or a reply travelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Ntfy,
    Command,
}

/// What is known about a message's way out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// The message is being sent, or its sender was killed.
    Unconfirmed,
    /// The channel took the message at this time. For ntfy, the time is the server's.
    Sent(Timestamp),
    Failed(String),
}

/// One message to the user, as the ledger stores it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub at: Timestamp,
    pub kind: Kind,
    pub title: String,
    pub headline: String,
    pub options: Vec<String>,
    pub channel: Channel,
    /// A digest of the ntfy topic's address. `None` for a command.
    pub topic: Option<String>,
    /// The random text from which the buttons' codes are made.
    pub seed: String,
    pub delivery: Delivery,
}

impl Message {
    /// The code that an option's button sends. Only someone who has seen the question knows the
    /// code, and the code does not reveal the option.
    pub fn button_code(&self, option: &str) -> String {
        digest(format!("{} {option}", self.seed))
    }

    /// The option whose whole label is `text`, apart from case and surrounding space.
    pub fn option_named(&self, text: &str) -> Option<String> {
        self.options.iter().find(|option| is_same_label(option, text)).cloned()
    }
}

/// How the person replied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manner {
    Button,
    Text,
}

/// Something that the person sent back. fleet stores and prints a reply, and never acts on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub at: Timestamp,
    pub channel: Channel,
    pub how: Manner,
    /// The sender's name, if the channel gives one.
    pub by: Option<String>,
    /// The option that was chosen, if any.
    pub option: Option<String>,
    /// The person's words. `None` for a button.
    pub text: Option<String>,
    /// Whether the question's `ask` had stopped waiting when fleet received the reply.
    pub late: bool,
}

/// The part of `text` that may leave the machine: its first line that is not blank, cut short.
pub fn headline(text: &str) -> String {
    one_line(plain(text).trim().lines().next().unwrap_or_default(), HEADLINE_CHARACTERS)
}

/// Checks that each option fits on a button, and that a typed label can mean only one option.
/// `Err` is a message for the user.
pub fn check_options(options: &[String]) -> Result<(), String> {
    if options.len() > MOST_OPTIONS {
        return Err(format!("a question may have {MOST_OPTIONS} options, not {}", options.len()));
    }
    for (index, option) in options.iter().enumerate() {
        let problem = if option.trim().is_empty() {
            "is empty".into()
        } else if option.contains(['\n', '\t']) || printable(option) != *option {
            "has a line break or a control character".into()
        } else if option.chars().count() > OPTION_CHARACTERS {
            format!("is longer than {OPTION_CHARACTERS} characters")
        } else if options[..index].iter().any(|earlier| is_same_label(earlier, option)) {
            "repeats an earlier option".into()
        } else {
            continue;
        };
        return Err(format!("option {} {problem}", index + 1));
    }
    Ok(())
}

fn is_same_label(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_headline_is_one_short_line() {
        assert_eq!(headline("\n \x1b[31mMerge  api?\x1b[0m\r\n+ let key = 1;"), "Merge api?");
        assert_eq!(headline(&"é".repeat(300)), "é".repeat(199) + "…");
        assert_eq!(headline(" \n"), "");
    }

    #[test]
    fn options_are_short_distinct_lines() {
        let check = |options: &[&str]| {
            check_options(&options.iter().copied().map(String::from).collect::<Vec<_>>())
        };
        assert_eq!(check(&["Yes, \"all\"", "好"]), Ok(()));
        assert_eq!(check(&["Öl", " öL"]), Err("option 2 repeats an earlier option".into()));
        for bad in [&[" "][..], &["a\nb"], &["a\x1b"], &[&"x".repeat(41)], &["x"; 10]] {
            assert!(check(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn an_id_reads_back_in_either_case_and_a_word_or_a_number_is_none() {
        let id = MessageId::from_random([0, 19, 20, 255]);
        assert_eq!(MessageId::parse(&id.to_string().to_uppercase()), Some(id));
        assert_eq!(["main", "1234", "bcd"].map(MessageId::parse), [None, None, None]);
    }
}
