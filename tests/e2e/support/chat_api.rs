//! Writes one step of the scripted model as OpenAI's Chat Completions API or Google's Gemini API would. Several
//! agents speak each, so the tools are chosen from those that the request offers.

use regex::Regex;
use serde_json::{Value, json};

use super::vendor_api::Reply;

/// Each agent's tools for a command, for reading and for writing, with the name of the argument for a path.
const TOOLS: [[&str; 4]; 5] = [
    ["run_shell_command", "read_file", "write_file", "file_path"],
    ["run_terminal_command", "read_file", "write", "target_file"],
    ["bash", "view", "create", "path"],
    ["bash", "read", "write", "filePath"],
    ["bash", "read", "write", "path"],
];

/// Whether the request offers a tool that reads files. Any other is the agent's own, such as for a title.
pub fn is_for_work(request: &Value) -> bool {
    TOOLS.iter().any(|[_, read, ..]| offers(request, read))
}

fn offers(request: &Value, tool: &str) -> bool {
    request["tools"].to_string().contains(&format!(r#""name":"{tool}""#))
}

/// The call that a step makes, whether or not its tool is offered. Only a message is read with whichever tool is.
fn call_for(verb: &str, text: &str, request: &Value) -> Option<(&'static str, Value)> {
    let offered = request["tools"].to_string();
    let is_its = |[_, read, _, path]: &&[&str; 4]| {
        offers(request, read) && offered.contains(&format!(r#""{path}":"#))
    };
    let is_gemini = request["contents"].is_array();
    let [shell, read, write, path] = *TOOLS.iter().skip(usize::from(!is_gemini)).find(is_its)?;
    // Copilot takes only absolute paths.
    let folder = Regex::new(r"Current working directory: ([^\\\s]+)").unwrap();
    let folder = folder
        .captures(&request.to_string())
        .map(|found| format!("{}/", &found[1]))
        .unwrap_or_default();
    match (verb, text.strip_prefix("cat ")) {
        ("run", Some(file)) if !offers(request, shell) => {
            Some((read, json!({ path: folder + file })))
        }
        ("run" | "ask", _) => Some((shell, json!({ "command": text, "description": "Scripted" }))),
        ("write", _) => {
            let path = path.replace("target_file", "file_path");
            Some((write, json!({ path: folder + text, "content": "x", "file_text": "x" })))
        }
        _ => None,
    }
}

pub fn chat_completions(verb: &str, text: &str, request: &Value) -> Reply {
    let error = |kind: &str, message: &str| json!({ "error": { "type": kind, "code": kind, "message": message } });
    let (message, finish) = match (verb, call_for(verb, text, request)) {
        ("fail", _) => {
            return Reply::refusal(
                text.parse().unwrap_or(400),
                &error("scripted", "scripted refusal"),
            );
        }
        ("limit", _) => {
            let quota = error("insufficient_quota", "You exceeded your current quota");
            let wait = [("retry-after", "7200")];
            return Reply::refusal(429, &quota).with(if text == "untimed" { &[] } else { &wait });
        }
        (_, Some((name, arguments))) => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let id = format!("call_{}", fastrand::u64(..));
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        (_, None) => (json!({ "role": "assistant", "content": text }), "stop"),
    };
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120 });
    let chunk = |choice: Value, usage: &Value| json!({ "id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": [choice], "usage": usage });
    if request["stream"] != true {
        return Reply::refusal(
            200,
            &chunk(json!({ "index": 0, "message": message, "finish_reason": finish }), &usage),
        );
    }
    let first = chunk(json!({ "index": 0, "delta": message, "finish_reason": null }), &Value::Null);
    let last = chunk(json!({ "index": 0, "delta": {}, "finish_reason": finish }), &usage);
    Reply::data(&[first.to_string(), last.to_string(), "[DONE]".into()])
}

pub fn gemini(verb: &str, text: &str, request: &Value, is_streamed: bool) -> Reply {
    let part = match (verb, call_for(verb, text, request)) {
        ("fail", _) => {
            let code = text.parse().unwrap_or(400);
            return Reply::refusal(
                code,
                &json!({ "error": { "code": code, "message": "scripted refusal" } }),
            );
        }
        ("limit", _) => {
            let daily = json!([{ "quotaId": "GenerateRequestsPerDayPerProjectPerModel" }]);
            let details = json!([{ "@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": daily }]);
            let message = "You exceeded your current quota";
            let error = json!({ "code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details });
            return Reply::refusal(429, &json!({ "error": error }));
        }
        (_, Some((name, mut args))) => {
            args.as_object_mut().unwrap().remove("file_text");
            json!({ "functionCall": { "name": name, "args": args } })
        }
        (_, None) => json!({ "text": text }),
    };
    let candidate = json!({ "index": 0, "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" });
    let usage =
        json!({ "promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120 });
    let body = json!({ "candidates": [candidate], "usageMetadata": usage });
    if is_streamed { Reply::data(&[body.to_string()]) } else { Reply::refusal(200, &body) }
}
