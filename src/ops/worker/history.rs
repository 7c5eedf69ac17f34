//! Reads a task's whole conversation, for `fleet read --all`.
//!
//! The ledger says which conversations the task has had, and in what order. Each is read from its
//! agent's transcript. Where there is no transcript, the ledger still has the turns and replies.

use std::fs::{self, File};
use std::path::PathBuf;

use fleet_model::{
    Agent, Conversation, Cursor, Event, MessageId, Task, TurnEnding, TurnId, WorkerEvent, limits,
};
use jiff::Timestamp;
use serde::Serialize;

use super::read::text_of;
use crate::agents::history::Step;
use crate::agents::{self, AgentAdapter};
use crate::briefs;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::system::tail::Tail;

/// One entry of the conversation. Users' scripts depend on its JSON form.
#[derive(Serialize)]
pub struct HistoryEntry {
    #[serde(flatten)]
    pub said: Said,
    /// `None` if the record has no time.
    pub at: Option<Timestamp>,
}

/// What an entry says.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Said {
    /// A message of fleet's, with the name of its file. `text` is `None` if the file is gone.
    Message {
        file: String,
        text: Option<String>,
    },
    /// What a person typed in the pane. `text` is `None` if there is no transcript.
    Typed {
        text: Option<String>,
    },
    ToolCall {
        tool: String,
        text: String,
    },
    Reply {
        text: String,
    },
    /// Why a turn ended without a reply.
    NoReply {
        text: String,
    },
    /// fleet's remark on the conversation, such as that it was compacted.
    Notice {
        text: String,
    },
}

/// An outline of a task's conversations. It holds no text, so it stays small.
pub struct History<'a> {
    ledger: &'a Ledger,
    task: &'a Task,
    parts: Vec<Part>,
    /// Each of the task's messages, with the line by which fleet delivers it.
    lines: Vec<(MessageId, String)>,
}

/// A stretch of time that the task spent in one conversation.
struct Part {
    agent: Agent,
    /// `None` for a command agent and for a headless run.
    conversation_id: Option<String>,
    began_at: Timestamp,
    /// Where the transcript was last seen. A hand-over continues in a copy.
    transcript: Option<PathBuf>,
    /// The events that started and ended the turns.
    turn_events: Vec<(Cursor, Timestamp)>,
}

type Visitor<'a> = dyn FnMut(Option<Timestamp>, Said) + 'a;

impl<'a> History<'a> {
    /// Reads the outline from the ledger.
    pub fn of(ledger: &'a Ledger, task: &'a Task) -> Result<Self> {
        let mut parts: Vec<Part> = Vec::new();
        let mut agent = task.spec.agent.clone();
        ledger.each_event(task.id, |cursor, at, event| match event {
            Event::Created(spec) => agent = spec.agent,
            Event::Reassigned { agent: next, conversation } => {
                agent = *next;
                if let Some(copy) = conversation {
                    current_part(&mut parts, &agent, Some(copy.id), at).transcript =
                        Some(copy.record);
                }
            }
            Event::Worker(_, WorkerEvent::ConversationFound(found)) => {
                current_part(&mut parts, &agent, Some(found.id), at).transcript =
                    Some(found.record);
            }
            Event::Worker(_, WorkerEvent::TurnStarted { .. } | WorkerEvent::TurnEnded { .. }) => {
                let last = parts.last().filter(|part| part.agent.name() == agent.name());
                let id = last.and_then(|part| part.conversation_id.clone());
                current_part(&mut parts, &agent, id, at).turn_events.push((cursor, at));
            }
            _ => {}
        })?;
        let messages = (0..task.messages.next.0.max(1)).map(MessageId);
        let lines = messages.map(|message| (message, briefs::line(message))).collect();
        Ok(Self { ledger, task, parts, lines })
    }

    /// Passes each entry to `visit`, in order. Only one entry is in memory at a time.
    pub fn read(&self, mut visit: impl FnMut(HistoryEntry)) {
        let visit = &mut |at, said| visit(HistoryEntry { said, at });
        for (index, part) in self.parts.iter().enumerate() {
            let mut notice = |text: String| visit(Some(part.began_at), Said::Notice { text });
            if index > 0 {
                let (agent, profile) = (part.agent.name(), &part.agent.profile.name);
                notice(format!("another conversation, with {agent} on the profile {profile}"));
            }
            if let Some((adapter, conversation)) = self.transcript_of(part) {
                self.read_transcript(index, adapter, &conversation, visit);
                continue;
            }
            if part.conversation_id.is_some() && !part.turn_events.is_empty() {
                notice("the agent's transcript is gone, so tool calls are missing".into());
            }
            for (cursor, at) in &part.turn_events {
                self.read_turn_event(part, *cursor, &mut |_, said| visit(Some(*at), said));
            }
        }
    }

    /// The latest copy of the part's transcript, which has all that the earlier copies have. `None`
    /// if that cannot be read.
    fn transcript_of(&self, part: &Part) -> Option<(&'static dyn AgentAdapter, Conversation)> {
        let id = part.conversation_id.clone()?;
        let latest = self.parts.iter().rfind(|it| it.conversation_id == part.conversation_id)?;
        let record = latest.transcript.clone().filter(|path| File::open(path).is_ok())?;
        Some((agents::adapter_of(&part.agent.kind)?, Conversation { id, record }))
    }

    fn read_transcript(
        &self,
        index: usize,
        adapter: &dyn AgentAdapter,
        conversation: &Conversation,
        visit: &mut Visitor,
    ) {
        // A person can leave a conversation and return to it. Its steps are then divided by time.
        let is_same = |part: &Part| part.conversation_id.as_ref() == Some(&conversation.id);
        let end_of = |index: usize| self.parts[index + 1].began_at;
        let from = self.parts[..index].iter().rposition(is_same).map(end_of);
        let until = self.parts[index + 1..].iter().any(is_same).then(|| end_of(index));
        let mut time = None;
        agents::history::read(adapter, conversation, &mut |at, step| {
            time = at.or(time);
            if time >= from && (until.is_none() || time < until) {
                self.read_step(at, step, visit);
            }
        });
    }

    fn read_step(&self, at: Option<Timestamp>, step: Step, visit: &mut Visitor) {
        match step {
            Step::Prompt(mut prompt) => {
                // A person may have added words of their own to fleet's line.
                for (message, line) in &self.lines {
                    if prompt.contains(line) {
                        prompt = prompt.replace(line, "");
                        visit(at, self.message(*message));
                    }
                }
                if !prompt.trim().is_empty() {
                    visit(at, Said::Typed { text: Some(prompt.trim().into()) });
                }
            }
            Step::ToolCall { tool, summary } => visit(at, Said::ToolCall { tool, text: summary }),
            Step::End(ending) => visit(at, end_of_turn(ending)),
            Step::Compaction => {
                visit(at, Said::Notice { text: "the agent compacted its context".into() });
            }
        }
    }

    fn read_turn_event(&self, part: &Part, cursor: Cursor, visit: &mut Visitor) {
        match self.ledger.event(cursor) {
            Ok(Event::Worker(_, WorkerEvent::TurnStarted { turn, answers, is_unprompted })) => {
                match answers {
                    _ if self.task.spec.is_headless() => self.read_attempt(part, turn, visit),
                    _ if is_unprompted => {}
                    Some(message) => visit(None, self.message(message)),
                    None => visit(None, Said::Typed { text: None }),
                }
            }
            Ok(Event::Worker(_, WorkerEvent::TurnEnded { ending, .. })) => {
                visit(None, end_of_turn(ending));
            }
            Ok(_) => {}
            Err(error) => visit(None, Said::Notice { text: error.message }),
        }
    }

    /// Reads the prompt and the tool calls of one attempt of a headless run, from its logs.
    fn read_attempt(&self, part: &Part, turn: TurnId, visit: &mut Visitor) {
        let log = |stream| self.ledger.task_dir(self.task).attempt_log(turn, stream);
        let text = fs::read_to_string(log("in")).ok();
        visit(None, Said::Message { file: MessageId::BRIEF.file_name(), text });
        if let Some(adapter) = agents::adapter_of(&part.agent.kind) {
            let output = Tail::from_start(log("out"), limits::RECORD_LINE);
            adapter.read_headless_calls(output, &mut |at, step| self.read_step(at, step, visit));
        }
    }

    /// A message's text, without the ground rules that fleet appends to every brief and follow-up.
    fn message(&self, message: MessageId) -> Said {
        let has_rules =
            message == MessageId::BRIEF || self.task.messages.followups.contains(&message);
        let whole = fs::read_to_string(self.ledger.task_dir(self.task).message(message)).ok();
        let text =
            whole.map(|whole| if has_rules { briefs::users_text(&whole).into() } else { whole });
        Said::Message { file: message.file_name(), text }
    }
}

/// The last part, after starting a new part if the agent or the conversation has changed.
fn current_part<'a>(
    parts: &'a mut Vec<Part>,
    agent: &Agent,
    conversation_id: Option<String>,
    at: Timestamp,
) -> &'a mut Part {
    let goes_on =
        |part: &Part| part.agent.name() == agent.name() && part.conversation_id == conversation_id;
    if !parts.last().is_some_and(goes_on) {
        parts.push(Part {
            agent: agent.clone(),
            conversation_id,
            began_at: at,
            transcript: None,
            turn_events: Vec::new(),
        });
    }
    parts.last_mut().expect("there is a part by now")
}

fn end_of_turn(ending: TurnEnding) -> Said {
    match text_of(ending) {
        Ok(text) => Said::Reply { text },
        Err(text) => Said::NoReply { text },
    }
}
