//! Fills a sandbox with the demo's project, plan and agent.

use fleet_process::Environment;

use super::Presentation;
use crate::config::CONFIG_FILE;
use crate::error::Result;
use crate::sandbox::Sandbox;

/// The scratch project's only check.
const TEST_SCRIPT: &str = r#"said=$(sh greet)
[ "$said" = hello ] || { echo "expected hello, got $said"; exit 1; }
"#;

const SETTINGS: &str = "checks = [\"sh test.sh\"]\nstrict = true\n";

/// Builds the sandbox that the demo runs in.
pub fn build_sandbox(caller_env: &Environment, presentation: Presentation) -> Result<Sandbox> {
    let project = [("greet", "echo hello\n"), ("test.sh", TEST_SCRIPT), (CONFIG_FILE, SETTINGS)];
    let mut sandbox = Sandbox::build("demo", &project, caller_env)?;
    let agent = sandbox.home().join("agent.sh");
    let config =
        format!("[agents.scripted]\ncommand = ['sh', '{}', '{{prompt}}']\n", agent.display());
    sandbox.write(&agent, include_str!("agent.sh"))?;
    sandbox.write("plan.toml", include_str!("plan.toml"))?;
    sandbox.write("config.toml", &config)?;
    // The scripted agent sleeps for this many seconds after each step.
    let pause = match presentation {
        Presentation::LivePanes => "1",
        Presentation::TextOnly => "0",
    };
    sandbox.env.insert("DEMO_PAUSE".into(), pause.into());
    Ok(sandbox)
}
