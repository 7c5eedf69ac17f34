//! A throwaway home, repository and tmux server, in which the demo and the probe run real fleet
//! commands without touching anything of the user's.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Output;
use std::time::Duration;

use fleet_process::{Environment, Process};
use fleet_runners::tmux::PrivateServer;
use tempfile::TempDir;

use crate::error::{Code, Error, IoContext, Result};
use crate::system::program::own_path;
use crate::system::{files, processes};

/// The file in the home whose text the first pane shows as it grows.
const FIRST_PANE_FILE: &str = "first-pane";
/// The repository's folder in the home.
const REPOSITORY: &str = "app";

const COMMAND_LIMIT: Duration = Duration::from_mins(10);

/// Dropping a sandbox ends its processes and removes its files.
pub struct Sandbox {
    /// Declared before `folder`, so that it is dropped while its socket in that folder still
    /// exists.
    pub server: PrivateServer,
    /// The environment of every command. Only `PATH` and `LANG` come from the caller.
    pub env: Environment,
    folder: TempDir,
}

impl Sandbox {
    /// Creates the home, the tmux server and the repository. `purpose` goes into the home's name.
    /// `project` has the name and text of each file of the first commit.
    pub fn build(
        purpose: &str,
        project: &[(&str, &str)],
        caller_env: &Environment,
    ) -> Result<Self> {
        // Not under TMPDIR, which may be long: a socket's path is limited to about 100 bytes.
        let folder = tempfile::Builder::new()
            .prefix(&format!("fleet-{purpose}-"))
            .tempdir_in(files::real_path(Path::new("/tmp")))
            .cannot("create a scratch folder")?;
        let home = folder.path();
        let shown = home.join(FIRST_PANE_FILE);
        files::replace(&shown, "")?;
        files::make_dir(&home.join("tmp"))?;
        let server = PrivateServer::start(
            home.join("tmux"),
            &["tail", "-n", "+1", "-f", &shown.to_string_lossy()],
            caller_env,
        )?;
        let mut env = caller_env.clone();
        env.retain(|name, _| name == "PATH" || name == "LANG");
        env.extend(server.inside().map(|(name, value)| (name.into(), value.into())));
        env.extend([
            ("HOME".into(), home.into()),
            ("FLEET_HOME".into(), home.into()),
            ("TMPDIR".into(), home.join("tmp").into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        let sandbox = Self { server, env, folder };
        let identity = format!("[user]\nname = fleet {purpose}\nemail = {purpose}@example.com\n");
        sandbox.write(".gitconfig", &identity)?;
        sandbox.init_repository(project)?;
        Ok(sandbox)
    }

    fn init_repository(&self, project: &[(&str, &str)]) -> Result<()> {
        for (name, text) in project {
            self.write(Path::new(REPOSITORY).join(name), text)?;
        }
        let script = "git init -qb main && git add . && git commit -qm Start";
        let output = self.run(Path::new("sh"), &["-c", script])?;
        if !output.status.success() {
            let printed = String::from_utf8_lossy(&output.stderr);
            let problem = format!("cannot make the scratch repository: {printed}");
            return Err(Error::new(Code::Git, problem).hint("install git"));
        }
        Ok(())
    }

    /// The home, which is also `FLEET_HOME`.
    pub fn home(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in the home, and creates its folder if needed.
    pub fn write(&self, name: impl AsRef<Path>, text: &str) -> Result<()> {
        let path = self.home().join(name);
        files::make_parent(&path)?;
        files::replace(&path, text)
    }

    /// Adds to the text that the first pane shows.
    pub fn show(&self, text: &str) -> Result<()> {
        let path = self.home().join(FIRST_PANE_FILE);
        let opened = File::options().append(true).open(&path);
        opened.and_then(|mut file| file.write_all(text.as_bytes())).at("write", &path)
    }

    /// Runs a fleet command in the repository.
    pub fn fleet(&self, args: &[&str]) -> Result<Output> {
        self.run(&own_path()?, args)
    }

    fn run(&self, program: &Path, args: &[&str]) -> Result<Output> {
        Process::new(program, &self.env)
            .args(args)
            .current_dir(self.home().join(REPOSITORY))
            .output(COMMAND_LIMIT)
            .at("run", program)
    }
}

impl Drop for Sandbox {
    /// Ends the workers first. Their hosts would otherwise write to the folder while it is being
    /// removed.
    fn drop(&mut self) {
        let _ = self.fleet(&["settle", "--force", "--all"]);
        processes::end_owned_by(self.home());
    }
}
