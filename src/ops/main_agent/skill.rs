//! Installs the skill that teaches a main agent to drive fleet.

use std::fs;
use std::path::PathBuf;

use fleet_process::Environment;

use crate::agents::{self, Release};
use crate::error::{Code, Error, IoContext, Result};

const SKILL: &str = include_str!("../../../skills/fleet/SKILL.md");

/// The page that the skill links to, which an agent reads only when it needs to.
const REFERENCE: &str = include_str!("../../../skills/fleet/reference.md");

/// Writes the skill for the agent `only_for`, or else for Claude Code, Codex and each other built-in agent that is
/// installed. Returns the path of each `SKILL.md`.
pub fn install_skill(env: &Environment, only_for: Option<&str>) -> Result<Vec<PathBuf>> {
    let is_wanted = |agent: &&str| match only_for {
        Some(only) => only == *agent,
        None => agents::native_names().contains(agent) || Release::installed(agent, env).is_some(),
    };
    let mut written = Vec::new();
    for agent in agents::built_in_names().into_iter().filter(is_wanted) {
        let folder = match agents::environment::skills_folder(agent, env) {
            Some(skills) => skills.join("fleet"),
            None if only_for.is_none() => continue,
            None => {
                return Err(Error::new(
                    Code::Usage,
                    format!("fleet does not know where {agent} reads skills"),
                ));
            }
        };
        let file = folder.join("SKILL.md");
        fs::create_dir_all(&folder).and_then(|()| fs::write(&file, SKILL)).at("write", &file)?;
        let reference = folder.join("reference.md");
        fs::write(&reference, REFERENCE).at("write", &reference)?;
        written.push(file);
    }
    Ok(written)
}
