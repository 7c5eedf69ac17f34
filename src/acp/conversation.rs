//! One conversation with a server: which request is open, what the person is being asked, and what goes into the
//! record.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT, CancelNotification, ContentBlock,
    Error as RpcError, ErrorCode, InitializeRequest, InitializeResponse, LoadSessionRequest,
    NewSessionRequest, NewSessionResponse, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestId, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionId, SessionNotification, SessionUpdate, StopReason,
};
use fleet_model::MessageId;
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::pane::{Pane, Stage as Shown};
use super::server::{Incoming, Server};
use crate::agents::described::event::Event;
use crate::config::agent::EventKind;
use crate::error::{Code, Error, IoContext, Result};

/// Copilot ends a failed turn as it does any other, with such a reply.
static ERROR_REPLY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\AError: [^\n]*\b[45]\d\d\b[^\n]*\s*\z").expect("the pattern is valid")
});

/// Which of fleet's requests is open.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Initializing,
    Loading,
    Creating,
    Idle,
    Prompting,
}

pub struct Conversation {
    server: Server,
    pub pane: Pane,
    record: File,
    folder: PathBuf,
    stage: Stage,
    /// The conversation to load, until there is one.
    session: Option<SessionId>,
    /// Whether the next prompt has to say that the earlier conversation is gone.
    has_forgotten: bool,
    prompts: VecDeque<String>,
    /// What the agent has said since its last tool call.
    reply: String,
    /// The permission requests that wait for the person. The first is showing.
    requests: VecDeque<(RequestId, RequestPermissionRequest)>,
}

impl Conversation {
    pub fn start(
        mut server: Server,
        pane: Pane,
        record: &Path,
        folder: PathBuf,
        earlier: Option<String>,
    ) -> Result<Self> {
        server.request(AGENT.initialize, InitializeRequest::new(ProtocolVersion::V1));
        Ok(Self {
            record: File::options().create(true).append(true).open(record).at("write", record)?,
            stage: Stage::Initializing,
            session: earlier.map(SessionId::new),
            has_forgotten: false,
            prompts: VecDeque::new(),
            reply: String::new(),
            requests: VecDeque::new(),
            server,
            pane,
            folder,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.stage == Stage::Idle
    }

    pub fn draw(&mut self) {
        self.pane.draw(match (self.requests.front(), self.stage) {
            (Some((_, request)), _) => Shown::Choosing(request.options.len()),
            (None, Stage::Idle) => Shown::Idle,
            (None, Stage::Prompting) => Shown::Working,
            (None, _) => Shown::Starting,
        });
    }

    fn write(&mut self, event: &Event) -> Result<()> {
        self.record.write_all(format!("{}\n", json!(event)).as_bytes()).cannot("write the record")
    }

    fn note(&mut self, kind: EventKind, text: impl Into<String>) -> Result<()> {
        self.write(&Event::new(kind, text))
    }

    /// Sends a prompt now, or once the turns before it have ended.
    pub fn queue(&mut self, prompt: String) -> Result<()> {
        self.prompts.push_back(prompt);
        self.send_next()
    }

    fn send_next(&mut self) -> Result<()> {
        let Some(session) = self.session.clone().filter(|_| self.is_idle()) else { return Ok(()) };
        let Some(mut prompt) = self.prompts.pop_front() else { return Ok(()) };
        if std::mem::take(&mut self.has_forgotten) {
            let brief = MessageId::BRIEF.file_name();
            prompt += &format!("\nYour earlier conversation is gone. Your task is in {brief}.");
        }
        self.pane.say(&format!("\nyou: {prompt}\n"));
        self.server.request(
            AGENT.session_prompt,
            PromptRequest::new(session, vec![prompt.clone().into()]),
        );
        self.stage = Stage::Prompting;
        self.note(EventKind::Prompt, prompt)
    }

    pub fn receive(&mut self, message: Incoming) -> Result<()> {
        match message {
            Incoming::Response(result) => self.take_response(result),
            Incoming::Notification { method, params } if method == CLIENT.session_update => {
                serde_json::from_value(params).map_or(Ok(()), |update| self.take_update(update))
            }
            Incoming::Notification { .. } => Ok(()),
            Incoming::Request { id, method, params } => {
                match serde_json::from_value(params) {
                    _ if method != CLIENT.session_request_permission => {
                        self.server.respond(&id, Err(RpcError::method_not_found()));
                    }
                    Ok(request) => return self.ask(id, request),
                    Err(_) => self.server.respond(&id, Err(RpcError::invalid_params())),
                }
                Ok(())
            }
            Incoming::Ended(complaint) => {
                Err(Error::new(Code::LaunchFailed, format!("the agent has ended: {complaint}")))
            }
        }
    }

    fn take_response(&mut self, result: std::result::Result<Value, RpcError>) -> Result<()> {
        match (self.stage, result) {
            (Stage::Prompting, result) => self.end_turn(result)?,
            (Stage::Initializing, Ok(result)) => {
                let InitializeResponse { protocol_version, agent_capabilities, .. } = read(result)?;
                if protocol_version != ProtocolVersion::V1 {
                    let problem = format!(
                        "the agent speaks version {protocol_version} of the protocol, and fleet speaks 1"
                    );
                    return Err(Error::new(Code::LaunchFailed, problem));
                }
                let Some(earlier) =
                    self.session.clone().filter(|_| agent_capabilities.load_session)
                else {
                    return self.create();
                };
                self.server
                    .request(AGENT.session_load, LoadSessionRequest::new(earlier, &self.folder));
                self.stage = Stage::Loading;
                return Ok(());
            }
            (Stage::Loading, Err(_)) => return self.create(),
            (Stage::Loading, Ok(_)) => self.note(EventKind::Ready, "")?,
            (Stage::Creating, Ok(result)) => {
                let NewSessionResponse { session_id, .. } = read(result)?;
                self.note(EventKind::Session, session_id.to_string())?;
                self.session = Some(session_id);
                self.note(EventKind::Ready, "")?;
            }
            (Stage::Initializing | Stage::Creating, Err(error)) => {
                let refusal = Error::new(
                    Code::LaunchFailed,
                    format!("the agent does not start: {}", describe(&error)),
                );
                let needs_sign_in = error.code == ErrorCode::AuthRequired;
                return Err(if needs_sign_in {
                    refusal.hint("sign in with the agent's own command")
                } else {
                    refusal
                });
            }
            (Stage::Idle, _) => {}
        }
        self.stage = Stage::Idle;
        self.send_next()
    }

    fn create(&mut self) -> Result<()> {
        self.server.request(AGENT.session_new, NewSessionRequest::new(&self.folder));
        self.stage = Stage::Creating;
        self.has_forgotten = self.session.take().is_some();
        if !self.has_forgotten {
            return Ok(());
        }
        self.note(
            EventKind::Notice,
            "the agent could not load its conversation, so it has begun a new one",
        )
    }

    fn end_turn(&mut self, result: std::result::Result<Value, RpcError>) -> Result<()> {
        self.withdraw_requests()?;
        let reply = std::mem::take(&mut self.reply);
        let end = match result.map(read::<PromptResponse>) {
            Ok(Ok(PromptResponse { stop_reason, .. })) => match stop_reason {
                StopReason::EndTurn if ERROR_REPLY.is_match(&reply) => {
                    Event::new(EventKind::Error, reply)
                }
                StopReason::EndTurn => {
                    self.note(EventKind::Reply, reply)?;
                    Event::new(EventKind::End, "")
                }
                StopReason::Cancelled => Event::new(EventKind::Interrupt, "interrupted"),
                other => {
                    Event::new(EventKind::Error, format!("the agent stopped: {}", json!(other)))
                }
            },
            Ok(Err(unreadable)) => Event::new(EventKind::Error, unreadable.message),
            Err(error) => {
                // Gemini gives the HTTP status as the error's code.
                let status =
                    u64::try_from(i32::from(error.code)).ok().filter(|it| (400..600).contains(it));
                Event { status, ..Event::new(EventKind::Error, describe(&error)) }
            }
        };
        self.pane.say(&end.text);
        self.write(&end)
    }

    /// While a conversation is loaded, its old turns arrive as updates too. Those are only shown.
    fn take_update(
        &mut self,
        SessionNotification { session_id, update, .. }: SessionNotification,
    ) -> Result<()> {
        if self.session.as_ref() != Some(&session_id) {
            return Ok(());
        }
        let is_live = self.stage == Stage::Prompting;
        match update {
            SessionUpdate::UserMessageChunk(chunk) if !is_live => {
                self.pane.say(&format!("\nyou: {}\n", text_of(&chunk.content)));
            }
            SessionUpdate::AgentMessageChunk(chunk) => {
                self.pane.stream(text_of(&chunk.content));
                self.reply += if is_live { text_of(&chunk.content) } else { "" };
            }
            SessionUpdate::ToolCall(call) => {
                self.pane.say(&format!("  * {}", call.title));
                self.reply.clear();
                if is_live {
                    let input = call.raw_input.unwrap_or_default();
                    self.write(&Event { input, ..Event::new(EventKind::Tool, call.title) })?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn ask(&mut self, id: RequestId, request: RequestPermissionRequest) -> Result<()> {
        if !self.pane.is_present() {
            let refusal =
                request.options.iter().find(|it| it.kind == PermissionOptionKind::RejectOnce);
            self.answer(
                &id,
                refusal.map(|it| SelectedPermissionOutcome::new(it.option_id.clone())),
            );
            return Ok(());
        }
        self.note(EventKind::Permission, subject_of(&request))?;
        self.requests.push_back((id, request));
        if self.requests.len() == 1 {
            self.show_request();
        }
        Ok(())
    }

    fn show_request(&mut self) {
        let Some((_, request)) = self.requests.front() else { return };
        self.pane.say(&format!("\nThe agent asks for permission: {}", subject_of(request)));
        for (option, number) in request.options.iter().zip(1..) {
            self.pane.say(&format!("  {number}. {}", option.name));
        }
    }

    /// Answers the request that is showing with the option that the person has chosen.
    pub fn choose(&mut self, index: usize) -> Result<()> {
        let Some((id, request)) = self.requests.pop_front_if(|(_, it)| index < it.options.len())
        else {
            return Ok(());
        };
        let option = &request.options[index];
        self.pane.say(&format!("you chose: {}", option.name));
        self.answer(&id, Some(SelectedPermissionOutcome::new(option.option_id.clone())));
        self.show_request();
        self.note(EventKind::Answered, "")
    }

    pub fn interrupt(&mut self) -> Result<()> {
        if let Some(session) = self.session.clone().filter(|_| self.stage == Stage::Prompting) {
            self.server.notify(AGENT.session_cancel, CancelNotification::new(session));
        }
        self.withdraw_requests()
    }

    fn withdraw_requests(&mut self) -> Result<()> {
        for (id, _) in std::mem::take(&mut self.requests) {
            self.answer(&id, None);
            self.note(EventKind::Answered, "")?;
        }
        Ok(())
    }

    fn answer(&mut self, id: &RequestId, choice: Option<SelectedPermissionOutcome>) {
        let outcome =
            choice.map_or(RequestPermissionOutcome::Cancelled, RequestPermissionOutcome::Selected);
        self.server.respond(id, Ok(json!(RequestPermissionResponse::new(outcome))));
    }
}

fn read<T: DeserializeOwned>(result: Value) -> Result<T> {
    serde_json::from_value(result).cannot("read the agent's response")
}

fn text_of(content: &ContentBlock) -> &str {
    if let ContentBlock::Text(block) = content { &block.text } else { "" }
}

fn describe(RpcError { message, data, .. }: &RpcError) -> String {
    data.as_ref().map_or(message.clone(), |data| format!("{message}: {data}"))
}

/// The title is the agent's own summary, so the arguments are shown too.
fn subject_of(request: &RequestPermissionRequest) -> String {
    let fields = &request.tool_call.fields;
    let input = fields.raw_input.as_ref().map(Value::to_string);
    fields.title.iter().cloned().chain(input).collect::<Vec<_>>().join(" ")
}
