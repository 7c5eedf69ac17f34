//! Reads the fleet settings of clausona, a separate tool that manages agent accounts. They apply
//! wherever `config.toml` does not set the same thing.

use fleet_model::ProfileName;
use fleet_process::Environment;
use serde::Deserialize;

use super::parse::FILE_LIMIT;
use super::{ClaudeMode, CodexApproval, CodexSandbox, Config, Consent, RoutingRules};
use crate::error::{Code, Error, Result};
use crate::system::files;

/// The contents of `~/.clausona/fleet.json`. The file belongs to clausona, so a key that fleet does
/// not know is not an error.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    workers: Option<Vec<ProfileName>>,
    routing: Option<RoutingRules>,
    max_usage: Option<f64>,
    retire: Option<Consent>,
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Permissions {
    claude: Option<ClaudeMode>,
    codex: Option<SavedApproval>,
    codex_sandbox: Option<CodexSandbox>,
}

/// The approval policies that clausona has offered, including two that Codex no longer takes.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum SavedApproval {
    OnRequest,
    Never,
    OnFailure,
    Untrusted,
}

impl SavedApproval {
    /// The nearest policy of today that is no looser, and the sandbox that it needs for that.
    /// `untrusted` asked before any command that could write, as a read-only sandbox does.
    fn translate(self) -> (CodexApproval, Option<CodexSandbox>) {
        match self {
            Self::Never => (CodexApproval::Never, None),
            Self::OnRequest | Self::OnFailure => (CodexApproval::OnRequest, None),
            Self::Untrusted => (CodexApproval::OnRequest, Some(CodexSandbox::ReadOnly)),
        }
    }
}

/// Whether `clausona` is on the caller's `PATH`.
pub fn is_installed(env: &Environment) -> bool {
    env.find_program("clausona").is_some()
}

/// Fills the unset fields of `config` from clausona's file. Does nothing unless the file exists and
/// clausona is installed.
pub(super) fn fill_gaps(config: &mut Config, env: &Environment) -> Result<()> {
    let folder = env.home_dir().unwrap_or_default().join(".clausona");
    let paths = ["fleet.json", "superset-fleet.json"].map(|name| folder.join(name));
    let Some(path) = paths.into_iter().find(|path| path.exists()) else { return Ok(()) };
    if !is_installed(env) {
        return Ok(());
    }
    let theirs: Settings =
        serde_json::from_str(&files::read_text(&path, FILE_LIMIT)?).map_err(|error| {
            Error::new(Code::BadConfig, format!("{}: {error}", path.display()))
                .caused_by(error)
                .hint("correct that line, then run the command again")
        })?;
    config.workers = config.workers.take().or(theirs.workers);
    config.routing = config.routing.take().or(theirs.routing);
    config.max_usage = config.max_usage.or(theirs.max_usage);
    config.retire = config.retire.or(theirs.retire);
    let ours = &mut config.permissions;
    ours.claude = ours.claude.or(theirs.permissions.claude);
    if let (None, Some(saved)) = (ours.codex, theirs.permissions.codex) {
        let (approval, sandbox) = saved.translate();
        ours.codex = Some(approval);
        ours.codex_sandbox = ours.codex_sandbox.or(sandbox);
    }
    ours.codex_sandbox = ours.codex_sandbox.or(theirs.permissions.codex_sandbox);
    Ok(())
}
