//! The demo's scratch repository, private home and private tmux server.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_process::{Environment, Process};
use fleet_runners::tmux::PrivateServer;
use tempfile::TempDir;

use super::Presentation;
use crate::error::{Code, Error, IoContext, Result};
use crate::system::processes;
use crate::system::program::own_path;

const AGENT: &str = include_str!("agent.sh");

/// The scratch project's only check.
const TEST_SCRIPT: &str = r#"said=$(sh greet)
[ "$said" = hello ] || { echo "expected hello, got $said"; exit 1; }
"#;

/// The file that the first pane follows, to which the demo's text is appended.
const STORY_FILE: &str = "story";

const COMMAND_LIMIT: Duration = Duration::from_mins(10);

/// Everything that the demo runs in. Dropping it ends the demo's processes and removes its files.
pub struct Sandbox {
    /// Declared before `folder`, so that it is dropped while its socket in that folder still
    /// exists.
    pub server: PrivateServer,
    /// The only variables that the demo's commands inherit from the caller: `PATH` and `LANG`.
    env: Environment,
    /// How many seconds the scripted agent sleeps after each step.
    agent_pause: &'static str,
    folder: TempDir,
}

impl Sandbox {
    /// Creates the scratch folder, the tmux server and the repository.
    pub fn build(caller_env: &Environment, presentation: Presentation) -> Result<Self> {
        // Not under TMPDIR, which may be long: a socket's path is limited to about 100 bytes.
        let folder = tempfile::Builder::new()
            .prefix("fleet-demo-")
            .tempdir_in("/tmp")
            .cannot("create a scratch folder")?;
        write_files(folder.path())?;
        let story = folder.path().join(STORY_FILE);
        let server = PrivateServer::start(
            folder.path().join("tmux"),
            &["tail", "-n", "+1", "-f", &story.to_string_lossy()],
            caller_env,
        )?;
        let mut env = caller_env.clone();
        env.retain(|name, _| name == "PATH" || name == "LANG");
        let agent_pause = match presentation {
            Presentation::LivePanes => "1",
            Presentation::TextOnly => "0",
        };
        let sandbox = Self { server, env, agent_pause, folder };
        sandbox.init_repository()?;
        Ok(sandbox)
    }

    fn init_repository(&self) -> Result<()> {
        let script = "git init -qb main && git add . && git commit -qm Start";
        let (code, output) = self.run("sh".into(), &["-c", script])?;
        if code != 0 {
            let problem = format!("cannot make the scratch repository: {output}");
            return Err(Error::new(Code::Git, problem).hint("install git"));
        }
        Ok(())
    }

    /// Runs a fleet command in the scratch repository. Returns its exit code, and its standard
    /// error followed by its standard output.
    pub fn fleet(&self, args: &[&str]) -> Result<(i32, String)> {
        self.run(own_path()?, args)
    }

    /// Adds to the text in the first pane.
    pub fn append_to_story(&self, text: &str) -> Result<()> {
        let path = self.folder.path().join(STORY_FILE);
        File::options()
            .append(true)
            .open(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .at("write", &path)
    }

    fn run(&self, program: PathBuf, args: &[&str]) -> Result<(i32, String)> {
        let home = self.folder.path();
        let mut env = self.env.clone();
        env.extend(self.server.inside().map(|(name, value)| (name.into(), value.into())));
        let output = Process::new(&program, &env)
            .args(args)
            .current_dir(home.join("app"))
            .env("HOME", home)
            .env("FLEET_HOME", home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("DEMO_PAUSE", self.agent_pause)
            .output(COMMAND_LIMIT)
            .at("run", &program)?;
        let printed =
            String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        Ok((output.status.code().unwrap_or(1), printed))
    }
}

impl Drop for Sandbox {
    /// Ends the workers first. If the demo was cut short, their hosts would otherwise write to the
    /// folder while it is being removed.
    fn drop(&mut self) {
        let _ = self.fleet(&["settle", "--force", "--all"]);
        processes::end_owned_by(self.folder.path());
    }
}

/// Fills the scratch home with the agent, the plan, the settings and a tiny project in `app`.
fn write_files(home: &Path) -> Result<()> {
    let config = format!(
        "[agents.scripted]\ncommand = ['sh', '{}', '{{prompt}}']\n",
        home.join("agent.sh").display()
    );
    fs::create_dir(home.join("app")).at("fill", home)?;
    for (name, text) in [
        ("agent.sh", AGENT),
        ("plan.toml", include_str!("plan.toml")),
        ("config.toml", &config),
        (".gitconfig", "[user]\nname = fleet demo\nemail = demo@example.com\n"),
        (STORY_FILE, ""),
        ("app/greet", "echo hello\n"),
        ("app/test.sh", TEST_SCRIPT),
    ] {
        fs::write(home.join(name), text).at("fill", home)?;
    }
    Ok(())
}
