//! Writes fleet's messages in ntfy's JSON format, and reads a topic's posts back.

use fleet_model::phone::{Content, Kind, Message, MessageId, Post};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Buttons;
use crate::config::Topic;

/// The tag on everything that fleet sends, so that no fleet takes it for a reply.
const OWN_TAG: &str = "fleet";
/// A question's second tag is this, followed by the question's id.
const QUESTION_TAG: &str = "ask-";
/// ntfy refuses a message with more buttons.
const BUTTONS_PER_POST: usize = 3;
const DEFAULT_PRIORITY: u8 = 3;
const HIGH_PRIORITY: u8 = 4;

/// A message that expects no answer.
pub fn statement(topic: &Topic, message: &Message) -> Value {
    json!({
        "topic": topic.name,
        // If a retry posts the message again, the phone replaces the first copy.
        "sequence_id": format!("{}-{}", message.id, message.at.as_second()),
        "title": message.title,
        "message": message.headline,
        "tags": [OWN_TAG],
        "priority": if message.kind == Kind::Tell { DEFAULT_PRIORITY } else { HIGH_PRIORITY },
    })
}

/// The posts of a question: one, or one for each three buttons.
pub fn question(topic: &Topic, question: &Message, buttons: Buttons) -> Vec<Value> {
    let Message { id, at, title, headline, options, .. } = question;
    let mut text = headline.clone();
    if !options.is_empty() {
        text += &format!("\nOptions: {}", options.join(" / "));
    }
    text += &format!("\nTo reply in words, start with #{id}");
    let groups: Vec<&[String]> = match buttons {
        Buttons::Shown if !options.is_empty() => options.chunks(BUTTONS_PER_POST).collect(),
        _ => vec![&[]],
    };
    let post = |(number, group): (usize, &&[String])| {
        let mut post = statement(topic, question);
        post["sequence_id"] = json!(format!("{id}-{}-{number}", at.as_second()));
        post["message"] = json!(text);
        post["tags"] = json!([OWN_TAG, format!("{QUESTION_TAG}{id}")]);
        post["actions"] = group.iter().map(|option| button(topic, question, option)).collect();
        if groups.len() > 1 {
            post["title"] = json!(format!("{title} ({number} of {})", groups.len()));
        }
        post
    };
    (1..).zip(&groups).map(post).collect()
}

fn button(topic: &Topic, question: &Message, option: &str) -> Value {
    json!({
        "action": "http",
        // ntfy decodes whatever looks like a MIME word, even in JSON. A word joiner prevents that.
        "label": option.replace("=?", "=\u{2060}?"),
        "method": "POST",
        "url": format!("{}/{}", topic.server, topic.answers_name()),
        "body": format!("{} {}", question.id, question.button_code(option)),
        "clear": true,
    })
}

/// The reply to text that could be meant for any of the `open` questions.
pub fn which_question(topic: &Topic, open: &[MessageId]) -> Value {
    let ids: Vec<_> = open.iter().map(|id| format!("#{id}")).collect();
    let ids = ids.join(" or ");
    json!({
        "topic": topic.name,
        "title": "fleet",
        "message": format!("That answered nothing. Start with {ids}, and then give your answer."),
        "tags": [OWN_TAG],
    })
}

/// One line of a subscription.
#[derive(Deserialize)]
struct Line {
    id: String,
    time: i64,
    event: String,
    topic: String,
    message: String,
    #[serde(default)]
    tags: Vec<String>,
    title: Option<String>,
    actions: Option<Value>,
    attachment: Option<Value>,
}

/// Reads one line of a subscription. `None` if it can be neither a question nor a reply.
pub fn parse(topic: &Topic, line: &[u8]) -> Option<Post> {
    let line = serde_json::from_slice::<Line>(line).ok().filter(|line| line.event == "message")?;
    let is_plain = line.tags.is_empty()
        && line.title.is_none()
        && line.actions.is_none()
        && line.attachment.is_none();
    // Anyone may be able to post to the second topic, so only a button's code counts there.
    let content = if line.topic != topic.name {
        let (id, code) = line.message.split_once(' ')?;
        Content::Tap { question: MessageId::parse(id)?, code: code.into() }
    } else if line.tags.iter().any(|tag| tag == OWN_TAG) {
        let id = line.tags.iter().find_map(|tag| tag.strip_prefix(QUESTION_TAG))?;
        Content::Question(MessageId::parse(id)?)
    } else if is_plain {
        Content::Text(line.message)
    } else {
        Content::Notification(line.message)
    };
    Some(Post { id: line.id, at: Timestamp::from_second(line.time).ok()?, content })
}
