//! Identifies the release of a built-in agent, and says whether it is too old to start.

use std::fmt;
use std::time::Duration;

use fleet_model::text::version_in;
use fleet_process::{Environment, Process};

use super::adapter::{AgentFacts, built_in};

/// How long a program may take to print its version. A wrapper may never answer.
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

/// The oldest release of an agent that accepts fleet's command line.
pub struct OldestRelease {
    pub version: &'static str,
    /// What the releases before it lack, such as a flag.
    pub introduced: &'static str,
}

/// One release of a built-in agent.
#[derive(Clone)]
pub struct Release {
    pub facts: &'static AgentFacts,
    /// Such as `0.177.3` or `0.178.0-alpha.2`. It is safe to use in a file's name.
    pub version: String,
}

impl Release {
    /// Asks the agent that is on the `PATH` of `env`. `None` if its version cannot be read.
    pub fn installed(agent: &str, env: &Environment) -> Option<Self> {
        let process = Process::new(agent, env).log_arguments().arg("--version").current_dir("/");
        let output = process.output(VERSION_TIMEOUT).ok()?;
        Self::parse(agent, &String::from_utf8_lossy(&output.stdout))
    }

    /// Reads what `AGENT --version` printed. `None` unless it is in the agent's own words, because
    /// a wrapper may print a version of its own. A build from source says 0.0.0, which is no
    /// release either.
    pub fn parse(agent: &str, printed: &str) -> Option<Self> {
        let facts = built_in(agent)?.facts();
        let line = printed.lines().find(|line| match facts.version_marker {
            "" => line.split_whitespace().count() == 1,
            marker => line.contains(marker),
        })?;
        let is_version = |word: &&str| {
            word.starts_with(|c: char| c.is_ascii_digit())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
                && version_in(word).iter().any(|number| *number > 0)
        };
        let version =
            line.split_whitespace().map(|word| word.trim_end_matches('.')).find(is_version)?;
        Some(Self { facts, version: version.into() })
    }

    /// Whether this is the release that fleet's own tests run.
    pub fn is_tested(&self) -> bool {
        self.version == self.facts.tested_with
    }

    /// Why this release cannot take fleet's command line. `None` if it is new enough.
    pub fn why_too_old(&self) -> Option<String> {
        let OldestRelease { version, introduced } = self.facts.oldest_release.as_ref()?;
        (version_in(&self.version) < version_in(version))
            .then(|| format!("it lacks {introduced}, which came with {version}"))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.facts.name, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agents_own_version_is_read() {
        for (agent, printed, version) in [
            ("claude", "2.1.358 (Claude Code)\n", Some("2.1.358")),
            ("codex", "wrapper 1.2\ncodex-cli 0.178.0-alpha.2", Some("0.178.0-alpha.2")),
            ("codex", "wrapper 0.1.0", None),
            ("codex", "codex-cli 0.0.0", None),
            ("codex", "codex-cli 1.2/../../x", None),
            ("claude", "", None),
            ("copilot", "GitHub Copilot CLI 1.0.102.\nRun it.", Some("1.0.102")),
            ("copilot", "copilot version: v1.34.0", None),
            ("pi", "another program 9.1", None),
            ("pi", "1.10.0\n", Some("1.10.0")),
            ("mine", "codex-cli 0.1.0", None),
        ] {
            let release = Release::parse(agent, printed);
            assert_eq!(release.as_ref().map(|it| it.version.as_str()), version, "{printed}");
        }
    }

    #[test]
    fn versions_are_compared_by_number() {
        for (version, is_too_old) in
            [("0.99.0", true), ("0.155.1", true), ("0.156.0", false), ("1.0.0", false)]
        {
            let release = Release::parse("codex", &format!("codex-cli {version}")).unwrap();
            assert_eq!(release.why_too_old().is_some(), is_too_old, "{version}");
        }
    }
}
