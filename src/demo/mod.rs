//! A small fleet from spawn to retire, and then a plan, run with the real commands and scripted agents.

mod sandbox;

use fleet_process::Running;
use std::time::Duration;

use serde_json::Value;

use crate::error::{Code, Error, IoContext, Result};
use crate::ops::context::Caller;
use fleet_model::text::shell_words;
use sandbox::Sandbox;

const READING_TIME: Duration = Duration::from_millis(2500);
const LAST_LOOK: u32 = 4;

struct Scene {
    caption: &'static str,
    command: &'static [&'static str],
    exit: i32,
}

const fn scene(caption: &'static str, command: &'static [&'static str], exit: i32) -> Scene {
    Scene { caption, command, exit }
}

macro_rules! spawn {
    ($name:literal, $prompt:literal) => {
        &["spawn", $name, "--agent", "scripted", "--prompt", $prompt, "--check", "sh test.sh"]
    };
}

const SCENES: &[Scene] = &[
    scene(
        "Three workers, each in its own worktree and pane. They are scripted stand-ins:\n\
         # no model, no account. The repository, home and tmux server are scratch ones.",
        spawn!("docs", "Write a usage page"),
        0,
    ),
    scene("", spawn!("port", "Set the server port"), 0),
    scene("", spawn!("greeting", "Tidy the greeting"), 0),
    scene(
        "DONE is only a claim, so fleet runs the checks itself.",
        &["wait", "--all", "--verify", "--timeout", "1m"],
        4,
    ),
    scene(
        "One DONE was false, and one worker is blocked. Answer it.",
        &["send", "port", "8080"],
        0,
    ),
    scene("", &["wait", "port", "--verify", "--timeout", "1m"], 0),
    scene("Checked work is retired to its branch. The rest is refused.", &["retire", "--all"], 3),
    scene("Even giving up loses nothing.", &["retire", "greeting", "--abandon"], 0),
    scene(
        "A plan runs by itself. Here `usage` has to wait for `farewell`.",
        &["run", "../plan.toml", "--dry-run"],
        0,
    ),
    scene(
        "Each task is checked, reviewed, and tested again on its merge. A rejection goes back.",
        &["run", "../plan.toml"],
        0,
    ),
    scene("", &["report"], 0),
];

/// Tells the story through `tell`, and returns the final table. If `watched`, the terminal shows
/// the panes meanwhile, and the story is told afterwards.
pub fn run(caller: &Caller, watched: bool, tell: &dyn Fn(&str)) -> Result<Value> {
    let interrupt = caller.cancellation.defer();
    let sandbox = Sandbox::build(&caller.env, watched)?;
    let viewer =
        watched.then(|| sandbox.server.attach().spawn()).transpose().cannot("attach to tmux")?;
    let mut narrator = Narrator { sandbox: &sandbox, viewer, untold: String::new(), tell };
    let played = SCENES
        .iter()
        .take_while(|_| !interrupt.arrived())
        .try_for_each(|scene| play(scene, &mut narrator));
    narrator.leave()?;
    played?;
    table(&sandbox, &["report", "--json"])
}

fn play(scene: &Scene, narrator: &mut Narrator) -> Result<()> {
    let sandbox = narrator.sandbox;
    let command = format!("fleet {}", shell_words(scene.command));
    if !scene.caption.is_empty() {
        narrator.hear(&format!("# {}\n", scene.caption))?;
    }
    narrator.hear(&format!("$ {command}\n"))?;
    let (exit, said) = sandbox.fleet(scene.command)?;
    narrator.hear(&format!("{said}\n"))?;
    if exit != scene.exit {
        return Err(Error::new(
            Code::LaunchFailed,
            format!("`{command}` exited {exit}, not {}: {}", scene.exit, said.trim()),
        ));
    }
    if let ["spawn", name, ..] = scene.command
        && narrator.viewer.is_some()
        && let Some(pane) =
            table(sandbox, &["status", name, "--json"])?["tasks"][0]["pane"].as_str()
    {
        // In a terminal too small for another pane, it keeps its own window.
        let _ = sandbox.server.show_beside(pane);
    }
    narrator.pause();
    Ok(())
}

fn table(sandbox: &Sandbox, command: &[&str]) -> Result<Value> {
    serde_json::from_str(&sandbox.fleet(command)?.1).cannot("read the demo's table")
}

struct Narrator<'a> {
    sandbox: &'a Sandbox,
    viewer: Option<Running>,
    untold: String,
    tell: &'a dyn Fn(&str),
}

impl Narrator<'_> {
    fn hear(&mut self, text: &str) -> Result<()> {
        match self.viewer {
            Some(_) => self.untold += text,
            None => (self.tell)(text),
        }
        self.sandbox.show(text)
    }

    /// Someone who has detached is not kept waiting.
    fn pause(&mut self) {
        if self.viewer.as_mut().is_some_and(|viewer| matches!(viewer.try_wait(), Ok(None))) {
            std::thread::sleep(READING_TIME);
        }
    }

    fn leave(mut self) -> Result<()> {
        (0..LAST_LOOK).for_each(|_| self.pause());
        if let Some(mut viewer) = self.viewer.take() {
            let _ = self.sandbox.server.run(&["detach-client", "-s", "0"]);
            viewer.wait().cannot("detach from tmux")?;
        }
        (self.tell)(&self.untold);
        Ok(())
    }
}
