//! Decides what each post on an ntfy topic means.
//!
//! A topic has no threads, and anyone who knows it may post there: the person, this fleet, a fleet
//! on another machine, or another program. So a reply counts for a question only if it names the
//! question, or if it can mean no other.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Channel, Delivery, Manner, Message, MessageId, Reply};

/// For how long a reply that names no question may be meant for one that nobody waits for. It is
/// how long ntfy keeps a message by default.
const OPEN_FOR: SignedDuration = SignedDuration::from_hours(12);

/// One message on the topic.
#[derive(Debug, Clone)]
pub struct Post {
    /// The server's id for the post.
    pub id: String,
    /// The time by the server's clock, in whole seconds.
    pub at: Timestamp,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// A question from this fleet or another.
    Question(MessageId),
    /// What a button sends.
    Tap { question: MessageId, code: String },
    /// Plain text, as a person types it.
    Text(String),
    /// Text with a title, tags, buttons or a file, as other programs send it.
    Notification(String),
}

/// A question that this fleet has asked on the topic.
pub struct OwnQuestion {
    pub message: Message,
    pub is_answered: bool,
    /// Whether its `ask` is still waiting.
    pub is_awaited: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The post is no reply, or is a reply to another fleet.
    Nothing,
    /// A reply to one of this fleet's questions. Only a question's first reply is its answer.
    ReplyTo(MessageId, Reply),
    /// Text that answers no question. `open` are the questions that it may have been meant for.
    Unmatched { reply: Reply, open: Vec<MessageId> },
}

/// What the posts so far have shown.
#[derive(Default)]
pub struct TopicHistory {
    posts: BTreeSet<String>,
    asked: BTreeMap<MessageId, Timestamp>,
    answered: BTreeSet<MessageId>,
}

impl TopicHistory {
    /// Takes the topic's next post. A post that was read before means nothing. Replies are returned
    /// as not late, since only the ledger can tell that without a race.
    pub fn read(&mut self, post: &Post, own: &[OwnQuestion]) -> Meaning {
        if !self.posts.insert(post.id.clone()) {
            return Meaning::Nothing;
        }
        match &post.content {
            Content::Question(id) => {
                self.asked.entry(id.clone()).or_insert(post.at);
                Meaning::Nothing
            }
            Content::Tap { question, code } => self.read_tap(post.at, question, code, own),
            Content::Notification(text) if split_address(text).is_none() => Meaning::Nothing,
            Content::Text(text) | Content::Notification(text) => self.read_text(post.at, text, own),
        }
    }

    fn read_tap(
        &mut self,
        at: Timestamp,
        id: &MessageId,
        code: &str,
        own: &[OwnQuestion],
    ) -> Meaning {
        self.answered.insert(id.clone());
        let Some(question) = find(own, id) else { return Meaning::Nothing };
        let chosen = question.options.iter().find(|option| question.button_code(option) == code);
        let Some(option) = chosen else { return Meaning::Nothing };
        Meaning::ReplyTo(id.clone(), reply(at, Some(option.clone()), None))
    }

    fn read_text(&mut self, at: Timestamp, text: &str, own: &[OwnQuestion]) -> Meaning {
        let open = self.open_questions(at, own);
        let is_known = |id: &MessageId| self.asked.contains_key(id) || find(own, id).is_some();
        let (id, words) = match (split_address(text), &open[..]) {
            (Some((id, words)), _) if is_known(&id) && !words.is_empty() => (id, words),
            (None, [only]) => (only.clone(), text),
            _ => return Meaning::Unmatched { reply: reply(at, None, Some(text)), open },
        };
        self.answered.insert(id.clone());
        let Some(question) = find(own, &id) else { return Meaning::Nothing };
        Meaning::ReplyTo(id, reply(at, question.option_named(words), Some(words)))
    }

    /// The questions that the person could have been looking at, unanswered, at the time `at`.
    fn open_questions(&self, at: Timestamp, own: &[OwnQuestion]) -> Vec<MessageId> {
        let is_recent = |asked: Timestamp| at.duration_since(asked) <= OPEN_FOR;
        let mut open: BTreeSet<_> = self
            .asked
            .iter()
            .filter(|(id, asked)| !self.answered.contains(id) && is_recent(**asked))
            .map(|(id, _)| id.clone())
            .collect();
        for question in own.iter().filter(|question| !question.is_answered) {
            let Message { id, delivery, .. } = &question.message;
            // The server may have forgotten the question, but the ledger has not. Within one
            // second, only the order of the posts tells whether the question came first.
            let asked = match (self.asked.get(id), delivery) {
                (Some(asked), _) => *asked,
                (None, Delivery::Sent(asked)) if *asked < at => *asked,
                (None, _) => continue,
            };
            if question.is_awaited || is_recent(asked) {
                open.insert(id.clone());
            }
        }
        open.into_iter().collect()
    }
}

fn find<'a>(own: &'a [OwnQuestion], id: &MessageId) -> Option<&'a Message> {
    own.iter().map(|question| &question.message).find(|message| message.id == *id)
}

/// Splits `#bcdf some words` into the id and the words. `None` if the text starts with no id.
fn split_address(text: &str) -> Option<(MessageId, &str)> {
    let rest = text.trim().strip_prefix('#')?;
    let (id, words) =
        rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()));
    Some((MessageId::parse(id)?, words.trim_start_matches([':', ',']).trim()))
}

fn reply(at: Timestamp, option: Option<String>, text: Option<&str>) -> Reply {
    Reply {
        at,
        channel: Channel::Ntfy,
        how: if text.is_some() { Manner::Text } else { Manner::Button },
        by: None,
        option,
        text: text.map(String::from),
        late: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::phone::Kind;

    const DAY: i64 = 24 * 3600;

    fn id(text: &str) -> MessageId {
        MessageId::parse(text).unwrap()
    }

    fn own(name: &str, second: i64) -> OwnQuestion {
        let at = Timestamp::from_second(second).unwrap();
        let message = Message {
            id: id(name),
            at,
            kind: Kind::Ask,
            title: String::new(),
            headline: String::new(),
            options: vec!["Yes".into(), "No".into()],
            channel: Channel::Ntfy,
            topic: None,
            seed: name.into(),
            delivery: Delivery::Sent(at),
        };
        OwnQuestion { message, is_answered: false, is_awaited: false }
    }

    fn text(words: &str) -> Content {
        Content::Text(words.into())
    }

    /// Describes what the last post means. All the posts have the same time.
    fn last(own: &[OwnQuestion], second: i64, posts: &[Content]) -> String {
        let (mut history, at) = (TopicHistory::default(), Timestamp::from_second(second).unwrap());
        let mut meaning = Meaning::Nothing;
        for (index, content) in posts.iter().enumerate() {
            let post = Post { id: index.to_string(), at, content: content.clone() };
            meaning = history.read(&post, own);
            assert_eq!(history.read(&post, own), Meaning::Nothing);
        }
        match meaning {
            Meaning::Nothing => "nothing".into(),
            Meaning::ReplyTo(id, Reply { option, text, .. }) => {
                format!("{id} [{}] {}", option.unwrap_or_default(), text.unwrap_or_default())
            }
            Meaning::Unmatched { open, .. } => format!("unmatched, {} open", open.len()),
        }
    }

    #[test]
    fn a_button_counts_only_with_its_own_questions_code() {
        let both = [own("bbbb", 0), own("cccc", 0)];
        let code = both[0].message.button_code("No");
        let tap = |name| [Content::Tap { question: id(name), code: code.clone() }];
        assert_eq!(last(&both, 1, &tap("bbbb")), "bbbb [No] ");
        assert_eq!(last(&both, 1, &tap("cccc")), "nothing");
    }

    #[test]
    fn text_counts_for_the_question_that_it_names_or_for_the_only_open_one() {
        let both = [own("bbbb", 0), own("cccc", 0)];
        for (own, words, meaning) in [
            (&both[..1], "yes", "bbbb [Yes] yes"),
            (&both[..1], "yes please", "bbbb [] yes please"),
            (&both[..1], "#1234 first", "bbbb [] #1234 first"),
            (&both[..1], "#dddd yes", "unmatched, 1 open"),
            (&both[..1], "#bbbb", "unmatched, 1 open"),
            (&both[..], "yes", "unmatched, 2 open"),
            (&both[..], "#CCCC: no", "cccc [No] no"),
            (&[], "yes", "unmatched, 0 open"),
        ] {
            assert_eq!(last(own, 1, &[text(words)]), meaning, "{words}");
        }
    }

    #[test]
    fn text_from_before_a_question_does_not_answer_it() {
        let one = [own("bbbb", 5)];
        assert_eq!(last(&one, 5, &[text("a")]), "unmatched, 0 open");
        assert_eq!(last(&one, 5, &[Content::Question(id("bbbb")), text("a")]), "bbbb [] a");
    }

    #[test]
    fn an_old_question_stays_open_only_while_it_is_awaited() {
        let mut both = [own("bbbb", 0), own("cccc", DAY)];
        assert_eq!(last(&both, DAY + 1, &[text("a")]), "cccc [] a");
        both[0].is_awaited = true;
        assert_eq!(last(&both, DAY + 1, &[text("a")]), "unmatched, 2 open");
    }

    #[test]
    fn another_fleets_question_competes_until_it_is_answered() {
        let (one, other) = ([own("bbbb", 0)], Content::Question(id("cccc")));
        assert_eq!(last(&one, 1, &[other.clone(), text("a")]), "unmatched, 2 open");
        assert_eq!(last(&one, 1, &[other.clone(), text("#cccc a")]), "nothing");
        assert_eq!(last(&one, 1, &[other, text("#cccc a"), text("b")]), "bbbb [] b");
    }

    #[test]
    fn another_programs_notification_is_no_reply() {
        let titled =
            |words: &str| last(&[own("bbbb", 0)], 1, &[Content::Notification(words.into())]);
        assert_eq!([titled("Backup done"), titled("#bbbb a")], ["nothing", "bbbb [] a"]);
    }
}
