//! The demo's scratch repository, private home and private tmux server.

use fleet_process::Environment;
use fleet_process::Process;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use fleet_runners::tmux::PrivateServer;
use tempfile::TempDir;

use crate::error::{Code, Error, IoContext, Result};
use crate::system::processes;
use crate::system::program::own_path;

const AGENT: &str = include_str!("agent.sh");

const COMMAND_LIMIT: Duration = Duration::from_mins(10);

pub struct Sandbox {
    /// Dropped before the folder that holds its socket.
    pub server: PrivateServer,
    /// The little that the demo's commands inherit from the caller.
    env: Environment,
    pause: &'static str,
    folder: TempDir,
}

impl Sandbox {
    /// `watched` slows the agents to a pace that a person can follow.
    pub fn build(callers: &Environment, watched: bool) -> Result<Self> {
        // A socket's path is limited to about 100 bytes, which TMPDIR may use up.
        let folder = tempfile::Builder::new()
            .prefix("fleet-demo-")
            .tempdir_in("/tmp")
            .cannot("create a scratch folder")?;
        let at = |name: &str| folder.path().join(name);
        let config = format!(
            "[agents.scripted]\ncommand = ['sh', '{}', '{{prompt}}']\n",
            at("agent.sh").display()
        );
        fs::create_dir(at("app")).at("fill", folder.path())?;
        for (name, text) in [
            ("agent.sh", AGENT),
            ("plan.toml", include_str!("plan.toml")),
            ("config.toml", &config),
            (".gitconfig", "[user]\nname = fleet demo\nemail = demo@example.com\n"),
            ("story", ""),
            ("app/greet", "echo hello\n"),
            (
                "app/test.sh",
                "said=$(sh greet)\n[ \"$said\" = hello ] || { echo \"expected hello, got $said\"; exit 1; }\n",
            ),
        ] {
            fs::write(at(name), text).at("fill", folder.path())?;
        }
        let server = PrivateServer::start(
            at("tmux"),
            &["tail", "-n", "+1", "-f", &at("story").to_string_lossy()],
            callers,
        )?;
        let mut env = callers.clone();
        env.retain(|name, _| name == "PATH" || name == "LANG");
        let sandbox = Self { server, env, pause: if watched { "1" } else { "0" }, folder };
        let (code, said) = sandbox
            .run("sh".into(), &["-c", "git init -qb main && git add . && git commit -qm Start"])?;
        if code != 0 {
            return Err(Error::new(
                Code::Git,
                format!("cannot make the scratch repository: {said}"),
            )
            .hint("install git"));
        }
        Ok(sandbox)
    }

    /// Runs this program on the stage, and returns its exit code and all that it printed.
    pub fn fleet(&self, args: &[&str]) -> Result<(i32, String)> {
        self.run(own_path()?, args)
    }

    /// Adds to the text in the first pane.
    pub fn show(&self, text: &str) -> Result<()> {
        let builder = self.folder.path().join("story");
        File::options()
            .append(true)
            .open(&builder)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .at("write", &builder)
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
            .env("DEMO_PAUSE", self.pause)
            .output(COMMAND_LIMIT)
            .at("run", &program)?;
        let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        Ok((output.status.code().unwrap_or(1), said))
    }
}

impl Drop for Sandbox {
    /// If the story was cut short, hosts would otherwise write to the folder while it is removed.
    fn drop(&mut self) {
        let _ = self.fleet(&["settle", "--force", "--all"]);
        processes::end_owned_by(self.folder.path());
    }
}
