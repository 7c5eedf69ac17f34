//! The demonstration that `fleet demo` plays. It takes three tasks from spawn to retire, and then
//! runs a plan. The commands are the real ones, and the agent is the script agent.sh.

mod setup;

use std::time::Duration;

use fleet_model::text::shell_words;
use fleet_process::Running;
use serde_json::Value;

use crate::error::{Code, Error, IoContext, Result};
use crate::ops::context::Caller;
use crate::sandbox::Sandbox;

/// How long someone who is watching gets to read each scene.
const READING_TIME: Duration = Duration::from_millis(2500);
/// How many more times `READING_TIME` the last scene stays on the screen.
const FINAL_PAUSES: u32 = 4;

/// How the demo is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presentation {
    /// The terminal shows the workers' panes, at a pace that a person can follow.
    LivePanes,
    /// Only the commands and their output are printed, at full speed.
    TextOnly,
}

/// One fleet command of the demo.
struct Scene {
    /// A comment to print before the command. May be empty.
    caption: &'static str,
    command: &'static [&'static str],
    /// The exit code that the command should have. Any other code ends the demo with an error.
    exit: i32,
}

const fn scene(caption: &'static str, command: &'static [&'static str], exit: i32) -> Scene {
    Scene { caption, command, exit }
}

macro_rules! spawn {
    ($name:literal, $prompt:literal) => {
        &["spawn", $name, "--agent", "scripted", "--prompt", $prompt]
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
    scene("The false DONE goes back to its worker.", &["repair", "greeting"], 0),
    scene(
        "It has changed the test to match its bug. So fleet also runs the test as it was.",
        &["wait", "greeting", "--verify", "--timeout", "1m"],
        4,
    ),
    scene("", &["merge", "greeting"], 3),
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

/// Plays the demo, and returns the JSON of a final `fleet report`. The captions, commands and
/// output go to `print`: as they happen, or with `LivePanes` once the panes have closed.
pub fn run(caller: &Caller, presentation: Presentation, print: &dyn Fn(&str)) -> Result<Value> {
    // Ctrl-C only ends the demo between scenes, so that the sandbox is always cleaned up.
    let interrupt = caller.cancellation.defer();
    let sandbox = setup::build_sandbox(&caller.env, presentation)?;
    let viewer = match presentation {
        Presentation::LivePanes => Some(sandbox.server.attach().spawn().cannot("attach to tmux")?),
        Presentation::TextOnly => None,
    };
    let mut narrator = Narrator { sandbox: &sandbox, viewer, held_back: String::new(), print };
    let played = SCENES
        .iter()
        .take_while(|_| !interrupt.is_cancelled())
        .try_for_each(|scene| play(scene, &mut narrator));
    narrator.finish()?;
    played?;
    json_output(&sandbox, &["report", "--json"])
}

/// Runs one scene's command, narrates it, and brings a newly spawned worker's pane into view.
fn play(scene: &Scene, narrator: &mut Narrator) -> Result<()> {
    let sandbox = narrator.sandbox;
    let command = format!("fleet {}", shell_words(scene.command));
    if !scene.caption.is_empty() {
        narrator.narrate(&format!("# {}\n", scene.caption))?;
    }
    narrator.narrate(&format!("$ {command}\n"))?;
    let ran = sandbox.fleet(scene.command)?;
    let exit = ran.status.code().unwrap_or(1);
    let output = String::from_utf8_lossy(&[ran.stderr, ran.stdout].concat()).into_owned();
    narrator.narrate(&format!("{output}\n"))?;
    if exit != scene.exit {
        return Err(Error::new(
            Code::LaunchFailed,
            format!("`{command}` exited {exit}, not {}: {}", scene.exit, output.trim()),
        ));
    }
    if let ["spawn", name, ..] = scene.command
        && narrator.viewer.is_some()
        && let Some(pane) =
            json_output(sandbox, &["status", name, "--json"])?["tasks"][0]["pane"].as_str()
    {
        // This fails if the terminal is too small. The worker then stays in its own window.
        let _ = sandbox.server.show_beside(pane);
    }
    narrator.pause();
    Ok(())
}

fn json_output(sandbox: &Sandbox, command: &[&str]) -> Result<Value> {
    serde_json::from_slice(&sandbox.fleet(command)?.stdout).cannot("read the demo's table")
}

/// Shows the demo's text in the first tmux pane, and prints it for the caller.
struct Narrator<'a> {
    sandbox: &'a Sandbox,
    /// The tmux client that shows the panes. `None` if only text is printed.
    viewer: Option<Running>,
    /// The text that cannot be printed until the viewer gives the terminal back.
    held_back: String,
    print: &'a dyn Fn(&str),
}

impl Narrator<'_> {
    fn narrate(&mut self, text: &str) -> Result<()> {
        match self.viewer {
            Some(_) => self.held_back += text,
            None => (self.print)(text),
        }
        self.sandbox.show(text)
    }

    /// Gives the person time to read, unless nobody is watching or they have detached from tmux.
    fn pause(&mut self) {
        if self.viewer.as_mut().is_some_and(|viewer| matches!(viewer.try_wait(), Ok(None))) {
            std::thread::sleep(READING_TIME);
        }
    }

    /// Closes the viewer after a last pause, and prints the text that was held back.
    fn finish(mut self) -> Result<()> {
        for _ in 0..FINAL_PAUSES {
            self.pause();
        }
        if let Some(mut viewer) = self.viewer.take() {
            let _ = self.sandbox.server.run(&["detach-client", "-s", "0"]);
            viewer.wait().cannot("detach from tmux")?;
        }
        (self.print)(&self.held_back);
        Ok(())
    }
}
