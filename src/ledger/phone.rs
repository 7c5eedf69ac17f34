//! Stores the messages that were sent to the user's phone, and the replies.
//!
//! The two tables are created on first use. Nothing else reads them, so they need no new format.

use fleet_model::phone::{Message, MessageId, Reply};
use fleet_model::{Cursor, TaskId};
use rusqlite::{OptionalExtension, Params, params};

use super::{Ledger, decode, encode};
use crate::error::Result;

/// - `phone_messages.event` is the cursor of the event that the message announces, if any.
/// - `phone_replies.post` is ntfy's id for the reply, by which each is stored only once.
/// - `phone_replies.question` is null for text that answers no question.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS phone_messages (
        number INTEGER PRIMARY KEY,
        id     TEXT NOT NULL UNIQUE,
        event  INTEGER UNIQUE,
        body   TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS phone_replies (
        number   INTEGER PRIMARY KEY,
        post     TEXT UNIQUE,
        question TEXT,
        body     TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS phone_replies_by_question ON phone_replies (question);
";

/// The ledger's record of the phone.
pub struct PhoneLog<'a>(&'a Ledger);

impl Ledger {
    /// Opens the record of the phone.
    pub fn phone(&self) -> Result<PhoneLog<'_>> {
        let writing = self.begin_write()?;
        self.connection.execute_batch(TABLES)?;
        writing.transaction.commit()?;
        Ok(PhoneLog(self))
    }

    /// Whether the task of this event still needs the user, and no later event has said so anew.
    pub fn is_latest_call_for_user(&self, event: Cursor) -> Result<bool> {
        let query = "SELECT task FROM events AS this WHERE cursor = ? AND NOT EXISTS \
                     (SELECT 1 FROM events WHERE task = this.task AND cursor > this.cursor AND calls)";
        let Some(id) = self.connection.query_row(query, [event.0], |row| row.get(0)).optional()?
        else {
            return Ok(false);
        };
        Ok(self.try_task(TaskId(id))?.is_some_and(|task| task.alert().is_some()))
    }
}

impl PhoneLog<'_> {
    /// Adds a message that is about to be sent. Returns false, and adds nothing, if another message
    /// has its id.
    pub fn add(&self, message: &Message, event: Option<Cursor>) -> Result<bool> {
        let insert =
            "INSERT INTO phone_messages VALUES (NULL, ?, ?, ?) ON CONFLICT (id) DO NOTHING";
        let event = event.map(|cursor| cursor.0);
        self.write(insert, params![message.id.to_string(), event, encode(message)?])
    }

    /// Stores a message again, after its delivery has changed.
    pub fn update(&self, message: &Message) -> Result<()> {
        let update = "UPDATE phone_messages SET body = ? WHERE id = ?";
        self.write(update, [encode(message)?, message.id.to_string()]).map(drop)
    }

    pub fn message(&self, id: &MessageId) -> Result<Option<Message>> {
        Ok(self.select("WHERE id = ?", [id.to_string()])?.pop())
    }

    /// The message that announces this event, if one was ever begun.
    pub fn announcement(&self, event: Cursor) -> Result<Option<Message>> {
        Ok(self.select("WHERE event = ?", [event.0])?.pop())
    }

    /// The newest `count` messages, oldest first.
    pub fn last_messages(&self, count: u32) -> Result<Vec<Message>> {
        let mut messages = self.select("ORDER BY number DESC LIMIT ?", [count])?;
        messages.reverse();
        Ok(messages)
    }

    /// The questions that were asked on the topic with this digest.
    pub fn questions_on(&self, topic: &str) -> Result<Vec<Message>> {
        self.select("WHERE body ->> 'kind' = 'ask' AND body ->> 'topic' = ?", [topic])
    }

    /// Adds a reply, unless its post is stored already. Returns whether it was added.
    ///
    /// `is_late` runs under the write lock. So an `ask` that stops waiting and then calls
    /// [`Self::final_replies`] gets every reply that is not marked as late.
    pub fn add_reply(
        &self,
        post: Option<&str>,
        question: Option<&MessageId>,
        mut reply: Reply,
        is_late: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let writing = self.0.begin_write()?;
        reply.late = is_late()?;
        let added = self.0.connection.execute(
            "INSERT INTO phone_replies VALUES (NULL, ?, ?, ?) ON CONFLICT (post) DO NOTHING",
            params![post, question.map(MessageId::to_string), encode(&reply)?],
        )?;
        writing.transaction.commit()?;
        Ok(added > 0)
    }

    /// The replies to a question, or with `None` those to no question, oldest first. A question's
    /// first reply is its answer.
    pub fn replies(&self, question: Option<&MessageId>) -> Result<Vec<Reply>> {
        let query = "SELECT body FROM phone_replies WHERE question IS ? ORDER BY number";
        let mut statement = self.0.connection.prepare_cached(query)?;
        let question = question.map(MessageId::to_string);
        statement.query_and_then([question], |row| decode(&row.get::<_, String>(0)?))?.collect()
    }

    /// Like [`Self::replies`], but first waits for any reply that is being added.
    pub fn final_replies(&self, question: &MessageId) -> Result<Vec<Reply>> {
        let _writing = self.0.begin_write()?;
        self.replies(Some(question))
    }

    /// Loads the messages that match `clause`, the SQL that follows `FROM phone_messages`.
    fn select(&self, clause: &str, params: impl Params) -> Result<Vec<Message>> {
        let query = format!("SELECT body FROM phone_messages {clause}");
        let mut statement = self.0.connection.prepare_cached(&query)?;
        statement.query_and_then(params, |row| decode(&row.get::<_, String>(0)?))?.collect()
    }

    /// Runs one statement in its own transaction, and returns whether it changed a row.
    fn write(&self, statement: &str, params: impl Params) -> Result<bool> {
        let writing = self.0.begin_write()?;
        let changed = self.0.connection.execute(statement, params)?;
        writing.transaction.commit()?;
        Ok(changed > 0)
    }
}
