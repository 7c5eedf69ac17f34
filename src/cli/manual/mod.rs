//! `--help`, the man pages and docs/cli.md, all from the commands' definitions.

mod contents;

use std::path::PathBuf;

use clap::builder::styling::Style;
use clap::{Arg, Command, CommandFactory};
use serde_json::json;

use super::render::line;
use super::{Cli, Exit, Out, Result, exit};
use crate::error::IoContext;
use contents::GROUPS;

const FIRST_STEPS: &[&str] = &[
    "demo",
    r#"spawn api --prompt "Add the /health route" --check "make test""#,
    "wait --verify",
    "merge api",
];

/// Print the reference of every command in Markdown, or write it as man pages
#[derive(clap::Args)]
pub struct Args {
    /// The folder to write man pages to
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

/// The command line, with its help.
pub fn command() -> Command {
    let (fleet, heading, bold) =
        (with_examples(), Style::new().bold().underline(), Style::new().bold());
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

fn with_examples() -> Command {
    let section =
        |name: &str, lines: &[&str]| format!("Examples:\n{}", examples(name, lines, "  "));
    let fleet = Cli::command().after_help(format!("{}\n{}", section("", FIRST_STEPS), exit::HELP));
    let commands = GROUPS.iter().flat_map(|group| group.commands);
    commands.fold(fleet, |fleet, (name, lines)| {
        fleet.mut_subcommand(name, |it| it.after_help(section(name, lines)))
    })
}

fn examples(name: &str, lines: &[&str], indent: &str) -> String {
    lines
        .iter()
        .map(|rest| format!("{indent}fleet {}\n", format!("{name} {rest}").trim()))
        .collect()
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn markdown() -> String {
    let mut fleet = Cli::command().disable_help_subcommand(true);
    fleet.build();
    let mut text = format!(
        "# Commands\n\n`fleet manual` writes this page. Every command takes `--json` and `--help`.\n\n{}\n",
        exit::HELP
    );
    for group in GROUPS {
        text += &format!("\n## {}\n", group.title);
        for (name, lines) in group.commands {
            let command = fleet.find_subcommand(name).expect("the contents name only commands");
            text += &format!(
                "\n### {name}\n\n{}.\n\n```sh\n{}```\n",
                about(command),
                examples(name, lines, "")
            );
            if command.has_subcommands() {
                text.extend(
                    command.get_subcommands().map(|it| reference(it, &format!(" {}.", about(it)))),
                );
            } else {
                text += &reference(command, "");
            }
        }
    }
    text
}

fn reference(command: &Command, about: &str) -> String {
    let usage = command.clone().render_usage().to_string();
    let row = |arg: &Arg| {
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        let default = arg.get_default_values().first().filter(|_| arg.get_action().takes_values());
        let default = default.map(|it| format!(" [default: {}]", it.display())).unwrap_or_default();
        format!("| `{arg}` | {help}{default} |\n").replace("**", r"\*\*")
    };
    let own =
        command.get_arguments().filter(|arg| !matches!(arg.get_id().as_str(), "help" | "json"));
    let rows: String = own.map(row).collect();
    let heading = if rows.is_empty() { "" } else { "\n| Argument | Meaning |\n|---|---|\n" };
    format!(
        "\n`{}`{about}\n{heading}{rows}",
        usage.trim_start_matches("Usage: ").replace('|', " or ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let fleet = Cli::command();
        let shown = fleet.get_subcommands().filter(|it| !it.is_hide_set());
        let mut defined: Vec<_> = shown.map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|it| it.commands).map(|it| it.0).collect();
        defined.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(defined, grouped);
    }

    #[test]
    fn each_example_parses() {
        let all = GROUPS.iter().flat_map(|it| it.commands).chain(&[("", FIRST_STEPS)]);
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
