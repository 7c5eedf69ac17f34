use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result};
use crate::ops::doctor::{self, Finding, Health};

/// Check the tools, the configuration and the ledger, and find leftovers
#[derive(clap::Args)]
pub struct Args {
    /// End stray processes, close dead panes, and remove expired logs and archives
    #[arg(long)]
    fix: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let findings = doctor::examine(super::caller::this_process()?, self.fix)?;
        if out.json {
            out.document(&json!({ "findings": findings }));
        } else {
            for Finding { subject, status, detail, remedy } in &findings {
                line(&format!("{status:<8} {subject}: {detail}"));
                remedy.iter().for_each(|remedy| line(&format!("         to mend it: {remedy}")));
            }
        }
        Ok(if findings.iter().any(|it| it.status == Health::Problem) {
            Exit::Refused
        } else {
            Exit::Success
        })
    }
}
