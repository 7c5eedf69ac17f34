//! Records the replies among a topic's posts. Every `ask` and `log` does this for all questions, and
//! the ledger stores each post once, so it does not matter which of them sees a post first.

use fleet_model::phone::{Meaning, MessageId, OwnQuestion, Post, TopicHistory};

use super::waiting::is_awaited;
use crate::error::Result;
use crate::ledger::PhoneLog;
use crate::ops::context::Context;
use crate::phone::ntfy::Ntfy;

/// Takes a topic's posts in order, from the oldest that the server has.
pub struct ReplyRecorder<'a> {
    cx: &'a Context,
    log: &'a PhoneLog<'a>,
    ntfy: &'a Ntfy,
    history: TopicHistory,
}

impl<'a> ReplyRecorder<'a> {
    pub fn new(cx: &'a Context, log: &'a PhoneLog<'a>, ntfy: &'a Ntfy) -> Self {
        Self { cx, log, ntfy, history: TopicHistory::default() }
    }

    pub fn take(&mut self, post: &Post) -> Result<()> {
        let own = self.own_questions()?;
        match self.history.read(post, &own) {
            Meaning::Nothing => {}
            Meaning::ReplyTo(id, reply) => {
                let is_late = || Ok(!is_awaited(&self.cx.home.state, &id)?);
                if self.log.add_reply(Some(&post.id), Some(&id), reply, is_late)? {
                    tracing::info!("received a reply to the question {id}");
                }
            }
            Meaning::Unmatched { reply, open } => {
                let is_new = self.log.add_reply(Some(&post.id), None, reply, || Ok(false))?;
                if is_new && own.iter().any(|it| it.is_awaited && open.contains(&it.message.id)) {
                    self.ask_which(&open);
                }
            }
        }
        Ok(())
    }

    fn ask_which(&self, open: &[MessageId]) {
        if let Err(error) = self.ntfy.ask_which(open) {
            self.cx.caller.warn(format!("cannot ask which question a reply was for: {error}"));
        }
    }

    fn own_questions(&self) -> Result<Vec<OwnQuestion>> {
        let mut own = Vec::new();
        for message in self.log.questions_on(&self.ntfy.topic_digest())? {
            let is_answered = !self.log.replies(Some(&message.id))?.is_empty();
            let is_awaited = !is_answered && is_awaited(&self.cx.home.state, &message.id)?;
            own.push(OwnQuestion { message, is_answered, is_awaited });
        }
        Ok(own)
    }
}
