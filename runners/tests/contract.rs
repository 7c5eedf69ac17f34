//! What every runner must do.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleet_runners::tmux::PrivateServer;
use fleet_runners::{Error, Key, Label, Pane, PaneSpec, Runner};
use tempfile::TempDir;

const AWKWARD: &str = "- #(touch x) #{pid} ##[ $(x) `y` 'q' \"d\" \\ %1 ~ é 文 ;";

struct Rig {
    runner: Box<dyn Runner>,
    server: Option<PrivateServer>,
    dir: TempDir,
}

impl Rig {
    fn new() -> Self {
        let dir = tempfile::tempdir_in("/tmp").unwrap();
        let server = PrivateServer::start(dir.path().join("socket"), &["cat", "-"]).unwrap();
        Self { runner: Box::new(server.runner()), server: Some(server), dir }
    }

    fn file(&self) -> PathBuf {
        self.dir.path().join("out")
    }

    /// Runs a script with the rig's file as `$0`.
    fn open(&self, script: &str, args: &[&str]) -> Pane {
        let file = self.file().display().to_string();
        let argv =
            [&["sh", "-c", script, &file], args].concat().into_iter().map(String::from).collect();
        self.runner
            .open(&PaneSpec { argv, group: "group".into(), label: label("running") })
            .unwrap()
    }

    #[track_caller]
    fn writes(&self, expected: &str) {
        eventually(|| std::fs::read_to_string(self.file()).is_ok_and(|text| text == expected));
    }

    fn tmux(&self, words: &[&str]) -> String {
        self.server.as_ref().unwrap().run(words).unwrap()
    }
}

fn label(state: &str) -> Label {
    Label { name: "task".into(), account: "default".into(), state: state.into() }
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(30), "gave up waiting");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn the_argv_arrives_exactly() {
    let rig = Rig::new();
    rig.open(r#"printf '%s|' "$@" > "$0""#, &[AWKWARD, ";", "", "a\nb"]);
    rig.writes(&format!("{AWKWARD}|;||a\nb|"));
}

#[test]
fn pasted_text_and_keys_arrive_as_they_are() {
    let rig = Rig::new();
    let pane = rig.open(r#"exec cat > "$0""#, &[]);
    rig.runner.paste(&pane, AWKWARD).unwrap();
    for key in
        [Key::Char(';'), Key::Char('\''), Key::Char('-'), Key::Space, Key::Char('é'), Key::Enter]
    {
        rig.runner.press(&pane, key).unwrap();
    }
    rig.writes(&format!("{AWKWARD};'- é\n"));
}

#[test]
fn a_paste_is_bracketed_and_cannot_end_its_own_brackets() {
    let rig = Rig::new();
    let pane = rig.open(r#"printf '\033[?2004hready'; exec cat > "$0""#, &[]);
    eventually(|| rig.runner.capture(&pane).unwrap().styled.contains("ready"));
    rig.runner.paste(&pane, "a\x1b[201~\nb").unwrap();
    rig.runner.press(&pane, Key::Enter).unwrap();
    rig.writes("\x1b[200~a [201~ b\x1b[201~\n");
}

#[test]
fn a_capture_has_the_styles_and_the_title() {
    let rig = Rig::new();
    let pane = rig.open(r#"printf '\033]2;a títle\007\033[2mdim'; exec cat"#, &[]);
    eventually(|| {
        let capture = rig.runner.capture(&pane).unwrap();
        capture.title == "a títle" && capture.styled.contains("\x1b[2mdim")
    });
}

#[test]
fn closing_one_pane_leaves_the_others() {
    let rig = Rig::new();
    let (closed, kept) = (rig.open("cat", &[]), rig.open("cat", &[]));
    rig.runner.close(&closed).unwrap();
    rig.runner.close(&closed).unwrap();
    assert!(matches!(rig.runner.capture(&closed), Err(Error::Gone)));
    assert!(matches!(rig.runner.press(&closed, Key::Enter), Err(Error::Gone)));
    rig.runner.capture(&kept).unwrap();
}

#[test]
fn after_a_restart_the_same_id_is_another_pane() {
    let mut rig = Rig::new();
    let old = rig.open("cat", &[]);
    rig.server = None;
    eventually(|| std::os::unix::net::UnixStream::connect(&old.socket).is_err());
    assert!(matches!(rig.runner.capture(&old), Err(Error::Gone)));
    rig.server = Some(PrivateServer::start(old.socket.clone(), &["cat", "-"]).unwrap());

    let new = rig.open(r#"exec cat > "$0""#, &[]);
    assert_eq!(new.id, old.id);
    assert!(matches!(rig.runner.paste(&old, "stale"), Err(Error::Gone)));
    rig.runner.close(&old).unwrap();
    rig.runner.press(&new, Key::Enter).unwrap();
    rig.writes("\n");
}

#[test]
fn tmux_takes_a_label_as_text() {
    let rig = Rig::new();
    let pane = rig.open("cat", &[]);
    rig.runner.label(&pane, &label("#{pid} it's;")).unwrap();
    assert_eq!(
        rig.tmux(&["display", "-p", "-t", &pane.id, "#{window_name}"]),
        "task [#{pid} it's;]\n"
    );
}

#[test]
fn tmux_is_not_crashed_by_a_paste_into_a_dead_pane() {
    let rig = Rig::new();
    rig.tmux(&["set-option", "-g", "-w", "remain-on-exit", "on"]);
    let pane = rig.open("true", &[]);
    eventually(|| rig.tmux(&["display", "-p", "-t", &pane.id, "#{pane_dead}"]) == "1\n");
    assert!(matches!(rig.runner.paste(&pane, "x"), Err(Error::Gone)));
    rig.runner.close(&pane).unwrap();
    assert_eq!(rig.tmux(&["list-panes", "-a"]).lines().count(), 1);
}
