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
    /// Also write a file to attach to a bug report, about this task or all; it holds no brief and no secret
    #[arg(long, value_name = "NAME", num_args = 0..=1)]
    report: Option<Option<String>>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let caller = super::caller::this_process()?;
        let findings = doctor::examine(caller.clone(), self.fix)?;
        let write =
            |name: Option<String>| doctor::write_report(&caller, &findings, name.as_deref());
        let report = self.report.map(write).transpose()?;
        if out.json {
            let mut document = json!({ "findings": findings });
            if let Some(path) = &report {
                document["report"] = json!(path.to_string_lossy());
            }
            out.document(&document);
        } else {
            for Finding { subject, status, detail, remedy, .. } in &findings {
                line(&format!("{status:<8} {subject}: {detail}"));
                remedy.iter().for_each(|remedy| line(&format!("         to mend it: {remedy}")));
            }
            if let Some(path) = &report {
                line(&format!("\nWrote {}. Read it before you share it.", path.display()));
            }
        }
        Ok(if findings.iter().any(|it| it.status == Health::Problem) {
            Exit::Refused
        } else {
            Exit::Success
        })
    }
}
