//! Works out why a request failed, from what Claude Code records of it.

use fleet_model::{ErrorCause, TurnEnding};

/// The ending of a turn that failed. `kind` is Claude Code's own word for the error, which both the
/// transcript and the StopFailure hook have.
pub fn failure(message: String, kind: &str, status: Option<u64>) -> TurnEnding {
    let cause = match kind {
        "server_error" | "overloaded" | "rate_limit" => ErrorCause::Server,
        "authentication_failed" => ErrorCause::SignIn,
        _ if message.starts_with("Prompt is too long") => ErrorCause::ContextFull,
        // A proxy or a captive portal has answered in the server's place.
        _ if message.contains("empty or malformed response") => ErrorCause::Server,
        _ => status.map_or(ErrorCause::Other, ErrorCause::of_status),
    };
    TurnEnding::Failed { message, cause }
}
