//! Checks what fleet depends on, and finds what crashes and old tasks have left.

mod leftovers;
mod report;
mod tools;

use crate::ops::context::Caller;
pub use report::write_report;
use serde::Serialize;

use self::leftovers::find_leftovers;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::ledger::Channel;
use crate::ops::context::{Context, refuse_workers};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Ok,
    Fixed,
    Warning,
    /// fleet cannot work until this is mended.
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: String,
    pub status: Health,
    pub detail: String,
    pub remedy: Option<String>,
    /// What a bug report says in place of `detail`, if that quotes a worker or a command's output.
    #[serde(skip)]
    shareable_detail: Option<&'static str>,
}

impl Finding {
    fn ok(subject: &str, detail: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            status: Health::Ok,
            detail: detail.into(),
            remedy: None,
            shareable_detail: None,
        }
    }

    fn warning(subject: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Health::Warning, remedy: Some(remedy.into()), ..Self::ok(subject, detail) }
    }

    fn shared_as(self, detail: &'static str) -> Self {
        Self { shareable_detail: Some(detail), ..self }
    }

    fn shareable_line(&self) -> String {
        format!(
            "{} {}: {}",
            self.status,
            self.subject,
            self.shareable_detail.unwrap_or(&self.detail)
        )
    }

    fn problem(caller: &Caller, subject: &str, error: Error) -> Self {
        Self {
            status: Health::Problem,
            remedy: caller.remedy(&error),
            ..Self::ok(subject, error.message)
        }
    }
}

/// Goes on past whatever is broken, the ledger included.
pub fn examine(caller: Caller, fix: bool) -> Result<Vec<Finding>> {
    if fix {
        refuse_workers(&caller, "clear up after other tasks")?;
    }
    let home = caller.home()?;
    let cx = Context::open(caller.clone());
    let config = match cx.as_ref().ok().filter(|cx| cx.repo().is_ok()) {
        Some(cx) => cx.config(),
        None => Config::load(&home.config_file, &caller.env, &crate::agents::built_in_names()),
    };
    let (config, verdict) = match config {
        Ok(config) if home.config_file.exists() => {
            (Some(config), Finding::ok("configuration", home.config_file.to_string_lossy()))
        }
        Ok(config) => (
            Some(config),
            Finding::ok(
                "configuration",
                format!("the defaults; there is no {}", home.config_file.display()),
            ),
        ),
        Err(error) => (None, Finding::problem(&caller, "configuration", error)),
    };
    let mut findings = tools::examine(&caller, config.as_ref().unwrap_or(&Config::default()));
    findings.push(verdict);
    for (channel, subject) in [(Channel::OnEvent, "on_event"), (Channel::Desktop, "notify")] {
        if let Ok(failure) = std::fs::read_to_string(home.state.notifier(channel).failure()) {
            findings.push(
                Finding::warning(
                    subject,
                    format!("the last time, {failure}"),
                    format!("correct `{subject}` in config.toml, or install what it runs"),
                )
                .shared_as("its command failed the last time"),
            );
        }
    }
    let ledger = home.state.ledger();
    // With a broken configuration the retention is unknown, so nothing expires.
    let retention = config.as_ref().and_then(|config| config.retention);
    if config.is_some() && retention.is_none() {
        findings.push(Finding::warning(
            "retention",
            "it has no unit, so nothing expires",
            r#"give it one in config.toml, as in retention = "30d""#,
        ));
    }
    match cx.and_then(|cx| cx.ledger.check().and_then(|()| find_leftovers(&cx, retention, fix))) {
        Ok(leftovers) => findings
            .extend([Finding::ok("ledger", ledger.to_string_lossy())].into_iter().chain(leftovers)),
        Err(error) => findings.push(Finding::problem(&caller, "ledger", error)),
    }
    Ok(findings)
}
