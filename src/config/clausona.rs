//! clausona's `fleet.json`, whose settings apply where ours are silent.

use fleet_process::Environment;
use serde::Deserialize;

use super::{ClaudeMode, CodexApproval, CodexSandbox, Config, Consent, Rules};
use crate::error::{Code, Error, Result};
use crate::system::files;
use fleet_model::ProfileName;

/// The file is clausona's, so a key that we do not know is no error.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    workers: Option<Vec<ProfileName>>,
    routing: Option<Rules>,
    max_usage: Option<f64>,
    retire: Option<Consent>,
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Permissions {
    claude: Option<ClaudeMode>,
    codex: Option<CodexApproval>,
    codex_sandbox: Option<CodexSandbox>,
}

pub fn is_installed(env: &Environment) -> bool {
    env.find_program("clausona").is_some()
}

pub(super) fn fill_gaps(config: &mut Config, env: &Environment) -> Result<()> {
    let folder = env.home_dir().unwrap_or_default().join(".clausona");
    let mut paths = ["fleet.json", "superset-fleet.json"].map(|name| folder.join(name)).into_iter();
    let Some(path) = paths.find(|path| path.exists()).filter(|_| is_installed(env)) else {
        return Ok(());
    };
    let theirs: Settings =
        serde_json::from_str(&files::read_text(&path, 1 << 20)?).map_err(|error| {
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
    ours.codex = ours.codex.or(theirs.permissions.codex);
    ours.codex_sandbox = ours.codex_sandbox.or(theirs.permissions.codex_sandbox);
    Ok(())
}
