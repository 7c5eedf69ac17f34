//! What the agents' sandboxes have in common: what the user opens in them, how fleet tries one, and
//! how it configures the tools that run inside one.

use std::path::PathBuf;

use fleet_model::text::last_lines;
use fleet_process::{Environment, Process};

use super::QUERY_TIMEOUT;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::system::files;

/// Each package manager, with the start of its command to install a package.
const INSTALLERS: [(&str, &str); 5] = [
    ("apt-get", "sudo apt-get install"),
    ("dnf", "sudo dnf install"),
    ("pacman", "sudo pacman -S"),
    ("zypper", "sudo zypper install"),
    ("apk", "sudo apk add"),
];

/// Variables that keep common tools from looking for their own updates. A sandbox reports each
/// refused connection to the agent, and Codex's also ends the command that made it.
pub const QUIET_TOOLS: [(&str, &str); 2] =
    [("npm_config_update_notifier", "false"), ("PIP_DISABLE_PIP_VERSION_CHECK", "1")];

/// What is opened and closed to an unattended worker. It is read at each launch, so a change applies
/// when a worker is resumed.
#[derive(Default)]
pub struct Grants {
    pub hosts: Vec<String>,
    /// Absolute paths, with no symbolic link in them.
    pub writable: Vec<PathBuf>,
    /// The paths that no command may read, because they have the task's hidden checks.
    pub unreadable: Vec<PathBuf>,
}

impl Grants {
    pub fn of(config: &Config, env: &Environment) -> Self {
        let permissions = &config.permissions;
        let dirs = permissions.writable.iter().map(|dir| env.expand_home(&dir.0));
        Self {
            hosts: permissions.hosts.iter().map(|host| host.0.clone()).collect(),
            writable: dirs.map(|dir| files::real_path(&dir)).collect(),
            unreadable: Vec::new(),
        }
    }
}

/// The command that installs `packages` on this machine.
pub fn install_line(packages: &str, env: &Environment) -> String {
    let found = INSTALLERS.iter().find(|(program, _)| env.find_program(program).is_some());
    format!("{} {packages}", found.unwrap_or(&INSTALLERS[0]).1)
}

/// Runs a harmless command in `agent`'s sandbox, and returns what it prints. Fails with the
/// sandbox's own words if the command does not succeed.
pub fn try_out(agent: &str, command: Process, env: &Environment) -> Result<String> {
    let why = match command.output(QUERY_TIMEOUT) {
        Ok(output) if output.status.success() => {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().into());
        }
        Ok(output) if output.stderr.is_empty() => output.status.to_string(),
        Ok(output) => last_lines(String::from_utf8_lossy(&output.stderr).trim(), 4),
        Err(error) => error.to_string(),
    };
    let problem = format!("an unattended task needs {agent}'s sandbox, which cannot start: {why}");
    let hint = if cfg!(target_os = "linux") {
        format!(
            "it needs bubblewrap (`{}`) and leave to make user namespaces, which a container or \
             AppArmor may withhold; or pass --attended",
            install_line("bubblewrap", env)
        )
    } else {
        "run fleet outside any other sandbox, or pass --attended".into()
    };
    Err(Error::new(Code::LaunchFailed, problem).hint(hint))
}

/// The variables that give git these `settings`, after any that `env` gives it in the same way.
pub fn git_variables(env: &Environment, settings: &[(&str, String)]) -> Vec<(String, String)> {
    if settings.is_empty() {
        return Vec::new();
    }
    let first: usize = env.text("GIT_CONFIG_COUNT").and_then(|n| n.parse().ok()).unwrap_or(0);
    let mut variables = vec![("GIT_CONFIG_COUNT".into(), (first + settings.len()).to_string())];
    for ((key, value), index) in settings.iter().zip(first..) {
        variables.push((format!("GIT_CONFIG_KEY_{index}"), key.to_string()));
        variables.push((format!("GIT_CONFIG_VALUE_{index}"), value.clone()));
    }
    variables
}
