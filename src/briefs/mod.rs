//! Every text that an agent reads, from the templates in `briefs/`.

pub mod goal;
pub mod tracker;

use std::path::Path;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};

use fleet_model::{Branch, Check, CheckResult, CommitId, Evidence, MessageId, Repair, Spec, Task};

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../briefs/", $name)))),+] };
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the delimiters are the default ones"));
    templates.add_filter("quote", quote);
    templates.add_filter("fence", tracker::fence);
    templates.add_filter("code", tracker::code);
    for (name, source) in templates![
        "account.md",
        "advise.md",
        "advisor.md",
        "directives.md",
        "mail.md",
        "observed.md",
        "notice.md",
        "ticket.md",
        "unparked.md",
        "brief.md",
        "conflicts.md",
        "envelope.md",
        "followup.md",
        "headless.md",
        "line.md",
        "plan.md",
        "prime.md",
        "repair.md",
        "restart.md",
        "review.md",
        "unattended.md"
    ] {
        templates.add_template(name, source).expect("built-in templates parse");
    }
    templates
});

fn render(name: &str, values: impl Into<Value>) -> String {
    TEMPLATES
        .get_template(name)
        .and_then(|it| it.render(values))
        .expect("built-in templates render")
}

fn quote(text: &str) -> String {
    // Markdown also ends a line at a lone carriage return.
    text.trim_end()
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(|line| format!("> {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// What the user wrote in a brief or a follow-up, without fleet's part.
pub fn own_words(message: &str) -> &str {
    message.rsplit_once("\n\n---\n\n").map_or(message, |(words, _)| words)
}

pub fn brief(text: &str, draft: Option<&str>, task: &Task) -> String {
    let spec = &task.spec;
    let values = context! {
               text,
               draft,
        is_in_run => task.run.settings.is_some(),
               name => spec.name.as_str(),
               branch => spec.branch.0.as_str(),
               needs_commit => spec.acceptance.needs_commit,
               scope => spec.acceptance.scope.clone(),
               dir => spec.dir.as_ref().map(|dir| dir.display().to_string()),
               checks => spec.checks().into_iter().map(|check| as_typed(check, spec)).collect::<Vec<_>>(),
    };
    render("brief.md", values)
}

/// A check as the worker would type it in its own folder.
fn as_typed(check: Check, spec: &Spec) -> String {
    match &spec.dir {
        Some(dir) if check.dir.is_none() => {
            format!("(cd {} && {})", vec![".."; dir.iter().count()].join("/"), check.command)
        }
        _ => check.command,
    }
}

pub fn review(
    spec: &Spec,
    asked: Vec<String>,
    evidence: &Evidence,
    from: &CommitId,
    diff: &str,
) -> String {
    let checks: Vec<_> = evidence.checks.iter().map(CheckResult::describe).collect();
    let (name, head, from) = (spec.name.as_str(), evidence.head.0.as_str(), from.0.as_str());
    render("review.md", context! { name, head, from, asked, checks, diff })
}

pub fn plan(text: &str, spec: &Spec) -> String {
    render(
        "plan.md",
        context! { text, name => spec.name.as_str(), checks => spec.check_commands() },
    )
}

/// What a worker is told when its task is sent back.
#[derive(Default)]
pub struct Complaint {
    pub why: String,
    pub findings: Option<String>,
    /// Each failed command, and the end of its output.
    pub failures: Vec<(String, String)>,
    /// Each job's name, and the end of its log.
    pub ci: Vec<(String, String)>,
    pub into: Option<Branch>,
    pub conflicts: Vec<String>,
    /// For a rebuild: the brief, and where the earlier attempt is.
    pub text: String,
    pub rescued: String,
}

/// `asked` is the message that holds the task.
pub fn repair(repair: Repair, asked: MessageId, complaint: Complaint) -> String {
    let Complaint { why, findings, failures, ci, into, conflicts, text, rescued } = complaint;
    let (failures, ci) = (pairs(failures), pairs(ci));
    let (repair, into) = (repair.to_string(), into.map(|branch| branch.0));
    render(
        "repair.md",
        context! { asked => asked.file_name(), repair, why, findings, failures, ci, into, conflicts, text, rescued },
    )
}

fn pairs(pairs: Vec<(String, String)>) -> Vec<Vec<String>> {
    pairs.into_iter().map(|(one, other)| vec![one, other]).collect()
}

/// `merged` has the files in conflict after the target was merged in, or why it was not.
pub fn unparked(text: &str, into: &Branch, merged: Result<Vec<String>, String>) -> String {
    let values = context! { text, into => into.to_string(), trouble => merged.clone().err(), conflicts => merged.ok() };
    followup(render("unparked.md", values).trim_end())
}

pub fn followup(text: &str) -> String {
    render("followup.md", context! { text })
}

pub fn restart(task: &Task, afresh: bool) -> String {
    let cut_short = task.session.turn.as_ref().filter(|_| task.is_cut_short());
    let unfinished = cut_short.and_then(|turn| turn.answers).map(MessageId::file_name);
    let unread: Vec<_> = task.messages.queue.iter().map(|message| message.file_name()).collect();
    render(
        "restart.md",
        context! { is_advisor => task.goal.is_some(), afresh, unfinished, unread, limited => task.has_hit_limit(), is_new => task.live_worker().is_none() },
    )
}

pub fn headless(text: &str, artifact: Option<&Path>, is_repeat: bool) -> String {
    render(
        "headless.md",
        context! { text, is_repeat, artifact => artifact.map(|path| path.display().to_string()) },
    )
}

/// What a fresh main agent is told.
#[derive(Default)]
pub struct Primer {
    pub repo: String,
    pub tally: String,
    pub table: String,
    pub left_out: usize,
    pub notes: Vec<String>,
    pub actions: Vec<String>,
    pub is_driven: bool,
}

pub fn prime(primer: Primer, is_rollover: bool) -> String {
    let Primer { repo, tally, table, left_out, notes, actions, is_driven } = primer;
    render(
        "prime.md",
        context! { repo, tally, table, left_out, notes, actions, is_driven, is_rollover },
    )
}

pub fn unattended(names: &str) -> String {
    render("unattended.md", context! { names }).trim_end().into()
}

/// The only thing that is ever typed to a worker.
pub fn line(message: MessageId) -> String {
    render("line.md", context! { file => message.file_name() }).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use fleet_model::testing::spec;

    #[test]
    fn the_users_text_comes_first_and_unchanged() {
        let text = "  {{ name }} <b>&{% if %} $(x) `y`\n\n";
        let mut spec = spec("docs");
        spec.acceptance.checks = vec!["make test && echo <ok>".into()];
        spec.acceptance.scope = vec!["docs/**".into()];
        let brief =
            brief(text, None, &Task::new(Default::default(), spec, jiff::Timestamp::UNIX_EPOCH));
        assert_eq!(
            (own_words(&brief), own_words(&followup("a\n\n---\n\nb"))),
            (text, "a\n\n---\n\nb")
        );
        assert!(brief.starts_with(text) && followup(text).starts_with(text));
        for rule in
            ["fleet/docs", "    make test && echo <ok>\n", "`docs/**`", "FLEET_WORKER_BLOCKED"]
        {
            assert!(brief.contains(rule), "{rule} is missing from {brief}");
        }
    }
}
