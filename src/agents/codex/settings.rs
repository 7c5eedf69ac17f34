//! Chooses the approval policy and the sandbox that Codex runs a task with.

use std::path::Path;

use fleet_model::Agent;
use serde::{Deserialize, Serialize};
use strum::VariantNames;
use toml::{Table, Value};

use super::layers::{self, Layers, first};
use super::profile::{FULL_ACCESS, Profile, READ_ONLY, WORKSPACE};
use super::sandbox;
use crate::agents::adapter::{Permissions, SettingsRequest, stored_settings, unknown_mode};
use crate::agents::arguments::conflict_with_unattended;
use crate::config::{CodexApproval, CodexSandbox};
use crate::error::Result;

/// Codex's permissions for one task. They are stored with the task, so this type is part of the
/// state format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub approval: CodexApproval,
    /// The most that a command may write. A permission profile may narrow it.
    pub sandbox: CodexSandbox,
    /// Whether Codex's own configuration has a policy that `approval` cannot express, such as a
    /// granular one. That policy then applies in place of `approval`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_own_approval: bool,
}

impl Settings {
    /// Chooses a new task's permissions. Each setting comes from `--permission-mode`, or else from
    /// fleet's configuration, or else from Codex's own. `--permission-mode` names either setting,
    /// or both with a comma between them.
    pub fn choose(request: &SettingsRequest) -> Result<Self> {
        let (asked_approval, asked_sandbox) = parse_mode(request.mode)?;
        if request.is_unattended {
            if asked_sandbox == Some(CodexSandbox::DangerFullAccess) {
                return Err(conflict_with_unattended("the mode danger-full-access"));
            }
            sandbox::refuse_conflicting_args(request.own.args)?;
        }
        let configured = &request.config.permissions;
        let own = Layers::read(request.own.home, request.own.project, request.own.args);
        let sandbox =
            asked_sandbox.or(configured.codex_sandbox).unwrap_or_else(|| own_sandbox(&own));
        let approval = match (asked_approval.or(configured.codex), own_approval(&own)) {
            (Some(approval), _) => Some(approval),
            (None, Some(policy)) => policy.as_str().and_then(|name| name.parse().ok()),
            (None, None) => Some(CodexApproval::OnRequest),
        };
        Ok(Self {
            approval: approval.unwrap_or(CodexApproval::OnRequest),
            sandbox,
            keeps_own_approval: approval.is_none(),
        })
    }

    /// Reads back the settings that were stored with `agent`. A read-only or unattended agent never
    /// asks, and always has a sandbox.
    pub fn of(agent: &Agent) -> Result<Self> {
        let never_asking =
            |sandbox| Self { approval: CodexApproval::Never, sandbox, keeps_own_approval: false };
        if agent.is_read_only {
            return Ok(never_asking(CodexSandbox::ReadOnly));
        }
        let stored: Self = stored_settings(agent)?;
        if agent.is_unattended {
            return Ok(never_asking(stored.sandbox.min(CodexSandbox::WorkspaceWrite)));
        }
        Ok(stored)
    }

    /// Describes these settings for the user.
    pub fn permissions(self) -> Permissions {
        let Self { approval, sandbox, keeps_own_approval } = self;
        let policy = if keeps_own_approval { "own policy".into() } else { approval.to_string() };
        Permissions {
            mode: format!("{policy}, {sandbox}"),
            can_ask: approval != CodexApproval::Never,
        }
    }
}

fn parse_mode(mode: Option<&str>) -> Result<(Option<CodexApproval>, Option<CodexSandbox>)> {
    let (mut approval, mut sandbox) = (None, None);
    for word in mode.iter().flat_map(|mode| mode.split(',')).map(str::trim) {
        if let Ok(named) = word.parse() {
            approval = Some(named);
        } else if let Ok(named) = word.parse() {
            sandbox = Some(named);
        } else {
            let known = [CodexApproval::VARIANTS, CodexSandbox::VARIANTS].concat();
            return Err(unknown_mode(word, &known));
        }
    }
    Ok((approval, sandbox))
}

/// The approval policy in Codex's own configuration. The repository's counts unless it would let
/// Codex ask to leave its sandbox where the user's does not.
fn own_approval(own: &Layers) -> Option<&Value> {
    let users = first(&own.users, "approval_policy");
    match first(&own.repositorys, "approval_policy") {
        Some(policy) if policy.as_str() == Some("never") => Some(policy),
        Some(policy) if users.is_none_or(|users| users.as_str() == Some("on-request")) => {
            Some(policy)
        }
        _ => users,
    }
}

/// The sandbox in Codex's own configuration: the user's, or the repository's if that is narrower.
fn own_sandbox(own: &Layers) -> CodexSandbox {
    let of_layer = |layer: &Table| {
        if let Some(mode) = layer.get("sandbox_mode") {
            return mode.as_str()?.parse().ok();
        }
        Some(match layer.get("default_permissions")?.as_str()? {
            FULL_ACCESS => CodexSandbox::DangerFullAccess,
            WORKSPACE => CodexSandbox::WorkspaceWrite,
            READ_ONLY => CodexSandbox::ReadOnly,
            name if Profile::resolve(name, own).can_write() => CodexSandbox::WorkspaceWrite,
            _ => CodexSandbox::ReadOnly,
        })
    };
    let users = own.users.iter().find_map(of_layer).unwrap_or(CodexSandbox::WorkspaceWrite);
    own.repositorys.iter().find_map(of_layer).map_or(users, |narrower| narrower.min(users))
}

/// Reads a top-level string from the account's own config.toml. `None` if it is not set, or if the
/// file cannot be read.
pub fn account_setting(home: &Path, key: &str) -> Option<String> {
    layers::read(&home.join("config.toml")).get(key)?.as_str().map(String::from)
}
