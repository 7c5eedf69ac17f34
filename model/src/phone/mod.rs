//! Messages to a person who is away, and the rules for which question a reply answers.

mod message;
mod topic;

pub use message::{
    Channel, Delivery, HEADLINE_CHARACTERS, Kind, Manner, Message, MessageId, Reply, check_options,
    headline,
};
pub use topic::{Content, Meaning, OwnQuestion, Post, TopicHistory};
