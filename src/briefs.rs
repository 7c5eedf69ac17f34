//! Every text that a worker reads, from the templates in `briefs/`.

use std::path::Path;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};

use crate::model::{MessageId, Spec, Task};

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../briefs/", $name)))),+] };
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the delimiters are the default ones"));
    for (name, source) in
        templates!["brief.md", "envelope.md", "followup.md", "headless.md", "line.md", "restart.md"]
    {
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

pub fn brief(text: &str, spec: &Spec) -> String {
    let values = context! {
        text,
        name => spec.name.as_str(),
        branch => spec.branch.0.as_str(),
        needs_commit => spec.acceptance.needs_commit,
        scope => spec.acceptance.scope.clone(),
        checks => spec.acceptance.checks.clone(),
    };
    render("brief.md", values)
}

pub fn followup(text: &str) -> String {
    render("followup.md", context! { text })
}

pub fn restart(task: &Task, afresh: bool) -> String {
    let cut_short = task.turn.as_ref().filter(|_| task.is_cut_short());
    let unfinished = cut_short.and_then(|turn| turn.answers).map(MessageId::file_name);
    let unread: Vec<_> = task.queue.iter().map(|message| message.file_name()).collect();
    render(
        "restart.md",
        context! { afresh, unfinished, unread, limited => task.has_hit_limit(), is_new => task.live_worker().is_none() },
    )
}

pub fn headless(text: &str, artifact: Option<&Path>, is_repeat: bool) -> String {
    render(
        "headless.md",
        context! { text, is_repeat, artifact => artifact.map(|path| path.display().to_string()) },
    )
}

/// The only thing that is ever typed to a worker.
pub fn line(message: MessageId) -> String {
    render("line.md", context! { file => message.file_name() }).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::spec;

    #[test]
    fn the_users_text_comes_first_and_unchanged() {
        let text = "  {{ name }} <b>&{% if %} $(x) `y`\n\n";
        let mut spec = spec("docs");
        spec.acceptance.checks = vec!["make test && echo <ok>".into()];
        spec.acceptance.scope = vec!["docs/**".into()];
        let brief = brief(text, &spec);
        assert!(brief.starts_with(text) && followup(text).starts_with(text));
        for rule in
            ["fleet/docs", "    make test && echo <ok>\n", "`docs/**`", "FLEET_WORKER_BLOCKED"]
        {
            assert!(brief.contains(rule), "{rule} is missing from {brief}");
        }
    }
}
