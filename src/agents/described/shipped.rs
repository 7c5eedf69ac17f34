//! The described agents that come with fleet. Each has a file in `shipped/`, whose `[agents.NAME]` table is what a
//! user would write in config.toml.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;

use super::Described;
use super::scripted::Probe;
use crate::agents::adapter::AgentFacts;
use crate::agents::environment::AgentHome;
use crate::config::agent::AgentDefinition;

pub const NAMES: [&str; 6] = ["pi", "copilot", "opencode", "gemini", "grok", "agy"];

/// For each of [`NAMES`]: its description, and the script that becomes its file `fleet.js`.
const SOURCES: [(&str, Option<&str>); NAMES.len()] = [
    (include_str!("shipped/pi.toml"), Some(include_str!("shipped/pi.js"))),
    (include_str!("shipped/copilot.toml"), None),
    (include_str!("shipped/opencode.toml"), Some(include_str!("shipped/opencode.js"))),
    (include_str!("shipped/gemini.toml"), None),
    (include_str!("shipped/grok.toml"), None),
    (include_str!("shipped/agy.toml"), None),
];

#[derive(Deserialize)]
struct Source {
    agents: BTreeMap<String, AgentDefinition>,
}

/// What fleet knows of a shipped agent besides how to run it. [`AgentFacts`] explains most of the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct About {
    install_command: String,
    tested_with: String,
    version_marker: String,
    session_variables: Vec<String>,
    account_variables: Vec<String>,
    /// The files and folders of a project that hold the user's rules for this agent.
    pub rule_files: Vec<String>,
    /// The folder that the agent reads skills from. It is below the agent's home folder, unless it begins with `~/`.
    pub skills: Option<String>,
    pub(super) probe: Option<Probe>,
}

/// Each description is read when it is first needed, so a command pays only for the agent that it uses.
pub fn find(name: &str) -> Option<&'static Described> {
    static READ: [OnceLock<Described>; NAMES.len()] = [const { OnceLock::new() }; NAMES.len()];
    let index = NAMES.iter().position(|known| *known == name)?;
    Some(READ[index].get_or_init(|| {
        let (mut definition, about) = read(index);
        definition.files.extend(SOURCES[index].1.map(|script| ("fleet.js".into(), script.into())));
        Described::new(name, definition, Some(about))
    }))
}

fn read(index: usize) -> (AgentDefinition, &'static About) {
    let Source { mut agents } = toml::from_str(SOURCES[index].0).expect("a test reads each file");
    (agents.remove(NAMES[index]).expect("a test reads each file"), &all_about()[index])
}

/// What is known about each of [`NAMES`]. This leaves the descriptions unread, whose patterns take time to compile.
pub fn all_about() -> &'static [About] {
    #[derive(Deserialize)]
    struct OnlyAbout {
        about: About,
    }
    static READ: OnceLock<Vec<About>> = OnceLock::new();
    let about = |(text, _): &(&str, _)| {
        toml::from_str::<OnlyAbout>(text).expect("a test reads each file").about
    };
    READ.get_or_init(|| SOURCES.iter().map(about).collect())
}

/// The variables that any shipped agent sets for its tools.
pub fn session_variables() -> impl Iterator<Item = &'static str> {
    all_about().iter().flat_map(|about| &about.session_variables).map(String::as_str)
}

/// The facts of a described agent. They are kept until the process ends, as its adapter is.
pub(super) fn facts_of(
    name: &str,
    definition: &AgentDefinition,
    about: Option<&'static About>,
) -> AgentFacts {
    let keep = |text: &str| -> &'static str { text.to_owned().leak() };
    let text = |field: fn(&'static About) -> &'static String| about.map_or("", |it| field(it));
    let accounts = about.iter().flat_map(|it| &it.account_variables).map(String::as_str);
    let home = definition.home.as_ref();
    AgentFacts {
        name: keep(name),
        install_command: text(|it| &it.install_command),
        sign_in_command: keep(&definition.argv()[0]),
        tested_with: text(|it| &it.tested_with),
        version_marker: text(|it| &it.version_marker),
        oldest_release: None,
        home: AgentHome {
            variable: keep(home.and_then(|it| it.variable.as_deref()).unwrap_or_default()),
            default: keep(home.map_or("", |it| &it.default)),
            transcripts_dir: "",
            transcript_depth: 0,
        },
        variable_prefix: "",
        caller_marker: "",
        session_variables: &[],
        sets_no_color: false,
        account_variables: Vec::from_iter(accounts).leak(),
        worker_variables: &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_description_is_one_that_a_user_could_have_written() {
        for name in NAMES {
            let definition = &find(name).unwrap().definition;
            assert_eq!(definition.check(), Ok(()), "{name}");
            assert!(find(name).unwrap().can_be_read_only(), "{name}");
        }
    }
}
