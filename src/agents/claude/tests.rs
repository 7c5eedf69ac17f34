//! Tests the observer on orders of events that the real Claude Code cannot be made to produce on
//! demand.

use std::fs::{self, File};
use std::io::Write;
use std::time::Instant;

use fleet_model::testing::spec;
use fleet_model::{DialogKind, TurnEnding};
use serde_json::{Value, json};

use super::observer::{ClaudeObserver, TRANSCRIPT_LAG};
use super::*;
use crate::agents::{Activity, BUSY_PACE, ScreenCache};

/// Writes the files that Claude Code would write, for a real observer to read.
struct FakeClaude {
    observer: ClaudeObserver,
    home: tempfile::TempDir,
}

impl FakeClaude {
    /// Starts a session, and opens a turn whose prompt has the id `p`.
    fn in_a_turn() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("sessions")).unwrap();
        let env = Environment::from_iter([(FACTS.home.variable, home.path())]);
        let mut fake = Self {
            observer: ClaudeObserver::new(&spec("t"), &WorkerDir(home.path().into()), &env, None),
            home,
        };
        let transcript = fake.home.path().join("transcript");
        let session_start = json!({
            "hook_event_name": "SessionStart",
            "session_id": "s",
            "transcript_path": transcript,
            "source": "startup",
        });
        let prompt = json!({
            "type": "user",
            "promptId": "p",
            "origin": { "kind": "human" },
            "message": { "content": "go" },
        });
        fake.append("hooks.jsonl", session_start);
        fake.append("transcript", prompt);
        fake.set_status("busy", None);
        // The first poll learns the transcript's path, and the second reads the prompt.
        fake.observe();
        assert!(matches!(fake.observe()[..], [Observation::Prompted { .. }, _]));
        fake
    }

    fn append(&self, file: &str, line: Value) {
        writeln!(
            File::options().create(true).append(true).open(self.home.path().join(file)).unwrap(),
            "{line}"
        )
        .unwrap();
    }

    fn set_status(&self, status: &str, waiting_for: Option<&str>) {
        let content = json!({
            "sessionId": "s",
            "startedAt": i64::MAX,
            "status": status,
            "waitingFor": waiting_for,
        });
        fs::write(self.home.path().join("sessions/1.json"), content.to_string()).unwrap();
    }

    fn observe(&mut self) -> Vec<Observation> {
        self.observer.observe(&mut ScreenCache::new(|| None))
    }
}

#[test]
fn a_stop_hook_ends_the_turn_if_the_transcript_lags_and_the_late_records_add_no_turn() {
    let mut fake = FakeClaude::in_a_turn();
    fake.append(
        "hooks.jsonl",
        json!({ "hook_event_name": "Stop", "prompt_id": "p", "last_assistant_message": "copy" }),
    );
    fake.set_status("idle", None);
    let started = Instant::now();
    let observations = std::iter::repeat_with(|| fake.observe()).find(|observations| {
        std::thread::sleep(BUSY_PACE);
        observations.len() > 1 || started.elapsed() > TRANSCRIPT_LAG * 20
    });
    assert_eq!(
        observations.unwrap()[0],
        Observation::Ended { ending: TurnEnding::Replied("copy".into()), background: None }
    );

    fake.append(
        "transcript",
        json!({ "type": "assistant", "message": { "id": "m", "content": "copy" } }),
    );
    fake.append("transcript", json!({ "type": "system", "subtype": "turn_duration" }));
    assert_eq!(fake.observe(), [Observation::Dialog(None)]);
    assert_eq!(fake.observer.activity(), Activity::Idle);
}

#[test]
fn a_question_is_not_reported_once_a_permission_prompt_has_replaced_it() {
    let mut fake = FakeClaude::in_a_turn();
    fake.append(
        "hooks.jsonl",
        json!({ "hook_event_name": "PermissionRequest", "tool_name": "AskUserQuestion" }),
    );
    fake.set_status("waiting", Some("input needed"));
    let kind = |observations: Vec<Observation>| match &observations[..] {
        [Observation::Dialog(dialog)] => dialog.as_ref().map(|dialog| dialog.kind),
        other => panic!("{other:?}"),
    };
    assert_eq!(kind(fake.observe()), Some(DialogKind::Question));
    fake.set_status("waiting", Some("permission prompt"));
    assert_ne!(kind(fake.observe()), Some(DialogKind::Question));
    assert_eq!(fake.observer.activity(), Activity::Busy);
}
