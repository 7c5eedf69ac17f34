//! `fleet manual`, and the layout of `--help`. The help, the man pages and docs/cli.md are all
//! generated from the commands' clap definitions and from `contents`.

mod contents;

use std::path::PathBuf;

use clap::builder::styling::Style;
use clap::{Arg, Command, CommandFactory};
use serde_json::json;

use self::contents::GROUPS;
use super::render::line;
use super::{Cli, Exit, Out, Result, exit};
use crate::error::IoContext;

/// The examples at the end of `fleet --help`.
const FIRST_STEPS: &[&str] = &[
    "demo",
    r#"spawn api --prompt "Add the /health route" --check "make test""#,
    "wait --verify",
    "merge api",
];

/// Print the reference for all commands as Markdown, or write it as man pages
#[derive(clap::Args)]
pub struct Args {
    /// Write man pages to this folder, instead of printing Markdown
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        match &self.man {
            Some(dir) => {
                let written = std::fs::create_dir_all(dir)
                    .and_then(|()| clap_mangen::generate_to(with_examples(), dir));
                written.at("write man pages to", dir)?;
                if out.json {
                    out.document(&json!({ "folder": dir }));
                } else {
                    line(&format!("wrote the man pages to {}", dir.display()));
                }
            }
            None if out.json => out.document(&json!({ "markdown": markdown() })),
            None => line(markdown().trim_end()),
        }
        Ok(Exit::Success)
    }
}

/// Returns fleet's clap definition, with a `--help` that lists the commands in groups.
pub fn command() -> Command {
    let fleet = with_examples();
    let heading = Style::new().bold().underline();
    let bold = Style::new().bold();
    let mut contents = String::new();
    for group in GROUPS {
        contents += &format!("{heading}{}:{heading:#}\n", group.title);
        for (name, _) in group.commands {
            let about = fleet.find_subcommand(name).map(about).unwrap_or_default();
            contents += &format!("  {bold}{name:<12}{bold:#} {about}\n");
        }
        contents.push('\n');
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    fleet.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{contents}{options}"
    ))
}

/// Returns fleet's clap definition, with examples at the end of each command's help.
fn with_examples() -> Command {
    let section =
        |name: &str, lines: &[&str]| format!("Examples:\n{}", examples(name, lines, "  "));
    let mut fleet =
        Cli::command().after_help(format!("{}\n{}", section("", FIRST_STEPS), exit::HELP));
    for (name, lines) in GROUPS.iter().flat_map(|group| group.commands) {
        fleet = fleet.mut_subcommand(name, |command| command.after_help(section(name, lines)));
    }
    fleet
}

/// Returns one whole command line, `fleet NAME …`, for each of `lines`.
fn examples(name: &str, lines: &[&str], indent: &str) -> String {
    lines
        .iter()
        .map(|rest| format!("{indent}fleet {}\n", format!("{name} {rest}").trim()))
        .collect()
}

/// Returns the command's one-line summary, which has no full stop.
fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// Returns all that the command's help says of it, in whole sentences.
fn description(command: &Command) -> String {
    match command.get_long_about() {
        Some(paragraphs) => paragraphs.to_string(),
        None => format!("{}.", about(command)),
    }
}

/// Returns the text of docs/cli.md.
fn markdown() -> String {
    let mut fleet = Cli::command().disable_help_subcommand(true);
    fleet.build();
    let mut text = format!(
        "# Commands\n\n`fleet manual` writes this page. \
         Every command takes `--json` and `--help`.\n\n{}\n",
        exit::HELP
    );
    for group in GROUPS {
        text += &format!("\n## {}\n", group.title);
        for (name, lines) in group.commands {
            let command = fleet.find_subcommand(name).expect("the contents name only commands");
            text += &format!(
                "\n### {name}\n\n{}\n\n```sh\n{}```\n",
                description(command),
                examples(name, lines, "")
            );
            if command.has_subcommands() {
                for subcommand in command.get_subcommands() {
                    text += &reference(subcommand, &format!(" {}", description(subcommand)));
                }
            } else {
                text += &reference(command, "");
            }
        }
    }
    text
}

/// Returns the command's usage line in Markdown, followed by `remark` and a table of its arguments.
fn reference(command: &Command, remark: &str) -> String {
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ").replace('|', " or ");
    let rows: String = command
        .get_arguments()
        .filter(|arg| !matches!(arg.get_id().as_str(), "help" | "json"))
        .map(argument_row)
        .collect();
    let heading = if rows.is_empty() { "" } else { "\n| Argument | Meaning |\n|---|---|\n" };
    format!("\n`{usage}`{remark}\n{heading}{rows}")
}

fn argument_row(arg: &Arg) -> String {
    let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values()
        && let Some(default) = arg.get_default_values().first()
    {
        help += &format!(" [default: {}]", default.display());
    }
    // Markdown would read the `**` of a glob as emphasis.
    format!("| `{arg}` | {help} |\n").replace("**", r"\*\*")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let fleet = Cli::command();
        let shown = fleet.get_subcommands().filter(|command| !command.is_hide_set());
        let mut defined: Vec<_> = shown.map(Command::get_name).collect();
        let mut grouped: Vec<_> =
            GROUPS.iter().flat_map(|group| group.commands).map(|(name, _)| *name).collect();
        defined.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(defined, grouped);
    }

    #[test]
    fn each_example_parses() {
        let all = GROUPS.iter().flat_map(|group| group.commands).chain(&[("", FIRST_STEPS)]);
        for example in
            all.map(|(name, lines)| examples(name, lines, "")).collect::<String>().lines()
        {
            let words = shlex::split(example.split(" < ").next().unwrap()).unwrap();
            command()
                .try_get_matches_from(words)
                .unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }

    #[test]
    fn the_reference_is_up_to_date() {
        let stored = include_str!("../../../docs/cli.md");
        assert!(stored == markdown(), "run `cargo run -- manual > docs/cli.md`");
    }
}
