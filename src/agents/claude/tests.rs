//! Orders of events that the real Claude Code cannot be made to produce on demand.

use std::fs::{self, File};
use std::io::Write;

use serde_json::{Value, json};

use super::observer::{ClaudeObserver, TRANSCRIPT_LAG};
use super::*;
use crate::agents::{Activity, BUSY_PACE, ScreenCache};
use fleet_model::testing::spec;
use fleet_model::{DialogKind, TurnEnding};
use std::time::Instant;

struct Rig {
    claude: ClaudeObserver,
    home: tempfile::TempDir,
}

impl Rig {
    fn in_a_turn() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("sessions")).unwrap();
        let env = Environment::from_iter([(FACTS.home.variable, home.path())]);
        let mut rig = Self {
            claude: ClaudeObserver::new(&spec("t"), &WorkerDir(home.path().into()), &env, None),
            home,
        };
        let transcript = rig.home.path().join("transcript");
        rig.append("hooks.jsonl", json!({ "hook_event_name": "SessionStart", "session_id": "s", "transcript_path": transcript, "source": "startup" }));
        rig.append("transcript", json!({ "type": "user", "promptId": "p", "origin": { "kind": "human" }, "message": { "content": "go" } }));
        rig.status("busy", None);
        rig.observe();
        assert!(matches!(rig.observe()[..], [Observation::Prompted { .. }, _]));
        rig
    }

    fn append(&self, file: &str, line: Value) {
        writeln!(
            File::options().create(true).append(true).open(self.home.path().join(file)).unwrap(),
            "{line}"
        )
        .unwrap();
    }

    fn status(&self, status: &str, waiting_for: Option<&str>) {
        let content = json!({ "sessionId": "s", "startedAt": i64::MAX, "status": status, "waitingFor": waiting_for });
        fs::write(self.home.path().join("sessions/1.json"), content.to_string()).unwrap();
    }

    fn observe(&mut self) -> Vec<Observation> {
        self.claude.observe(&mut ScreenCache::new(|| None))
    }
}

#[test]
fn the_stop_hooks_copy_bridges_a_lagging_transcript_which_then_adds_no_turn() {
    let mut rig = Rig::in_a_turn();
    rig.append(
        "hooks.jsonl",
        json!({ "hook_event_name": "Stop", "prompt_id": "p", "last_assistant_message": "copy" }),
    );
    rig.status("idle", None);
    let started = Instant::now();
    let seen = std::iter::repeat_with(|| rig.observe()).find(|seen| {
        std::thread::sleep(BUSY_PACE);
        seen.len() > 1 || started.elapsed() > TRANSCRIPT_LAG * 20
    });
    assert_eq!(
        seen.unwrap()[0],
        Observation::Ended { ending: TurnEnding::Replied("copy".into()), background: None }
    );

    rig.append(
        "transcript",
        json!({ "type": "assistant", "message": { "id": "m", "content": "copy" } }),
    );
    rig.append("transcript", json!({ "type": "system", "subtype": "turn_duration" }));
    assert_eq!(rig.observe(), [Observation::Dialog(None)]);
    assert_eq!(rig.claude.activity(), Activity::Idle);
}

#[test]
fn a_question_is_not_reported_once_a_permission_prompt_has_replaced_it() {
    let mut rig = Rig::in_a_turn();
    rig.append(
        "hooks.jsonl",
        json!({ "hook_event_name": "PermissionRequest", "tool_name": "AskUserQuestion" }),
    );
    rig.status("waiting", Some("input needed"));
    let kind = |seen: Vec<Observation>| match &seen[..] {
        [Observation::Dialog(dialog)] => dialog.as_ref().map(|dialog| dialog.kind),
        other => panic!("{other:?}"),
    };
    assert_eq!(kind(rig.observe()), Some(DialogKind::Question));
    rig.status("waiting", Some("permission prompt"));
    assert_ne!(kind(rig.observe()), Some(DialogKind::Question));
    assert_eq!(rig.claude.activity(), Activity::Busy);
}
