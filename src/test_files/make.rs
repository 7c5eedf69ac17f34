//! Reads the rules of a Makefile or a justfile, to see which recipes a goal runs.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::file_name;

/// How many times the variables in a variable's value are replaced in turn.
const MAX_EXPANSIONS: usize = 8;

/// The length, in bytes, from which a text's variables are no longer replaced.
const MAX_EXPANDED: usize = 1 << 16;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^\s*(?:(?:export|override)\s+)*(?<name>[\w.-]+)\s*(?<operator>[:+?!]*)=(?<value>.*)";
    Regex::new(pattern).expect("a valid pattern")
});

/// Matches `$(NAME)`, `${NAME}`, just's `{{name}}`, and a `$(wildcard …)` that has none of them.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\$[({]([\w.-]+)[)}]|\{\{ *([\w-]+) *\}\}|\$\(wildcard (?<glob>[^$()]*)\)";
    Regex::new(pattern).expect("a valid pattern")
});

/// The program that reads a file of recipes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Make,
    Just,
}

impl Tool {
    pub fn of(path: &Path) -> Self {
        if file_name(path).to_lowercase().contains("just") { Self::Just } else { Self::Make }
    }

    /// The files that the tool looks for, in its order.
    pub fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Make => &["GNUmakefile", "makefile", "Makefile"],
            Self::Just => &["justfile", "Justfile", ".justfile"],
        }
    }
}

#[derive(Default)]
pub struct Makefile {
    rules: Vec<Rule>,
    variables: HashMap<String, String>,
    /// The lines that belong to no rule, without comments.
    other_lines: Vec<String>,
}

struct Rule {
    targets: String,
    prerequisites: String,
    recipe: Vec<String>,
}

impl Makefile {
    /// Adds the text of one file, after any that was read before.
    pub fn read(&mut self, text: &str, tool: Tool) {
        let mut is_in_rule = false;
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let is_indented =
                line.starts_with('\t') || (tool == Tool::Just && line.starts_with(' '));
            if line.trim().is_empty() || line.trim_start().starts_with('#') {
                continue;
            }
            if let Some(rule) = self.rules.last_mut().filter(|_| is_in_rule && is_indented) {
                rule.recipe.push(line.trim().into());
            } else if let Some(assignment) = ASSIGNMENT.captures(line) {
                let value = self.variables.entry(assignment["name"].into()).or_default();
                if &assignment["operator"] != "+" {
                    value.clear();
                }
                *value = format!("{value} {}", assignment["value"].trim()).trim().into();
                self.other_lines.push(line.into());
                is_in_rule = false;
            } else if let Some((targets, rest)) = line.split_once(':') {
                let (prerequisites, recipe) = rest.split_once(';').unwrap_or((rest, ""));
                self.rules.push(Rule {
                    targets: targets.trim_start_matches('@').into(),
                    prerequisites: prerequisites.split('#').next().unwrap_or_default().into(),
                    recipe: Vec::from_iter((!recipe.is_empty()).then(|| recipe.trim().into())),
                });
                is_in_rule = true;
            } else {
                self.other_lines.push(line.into());
            }
        }
    }

    /// The files that the `include` and `import` lines name.
    pub fn includes(&self) -> Vec<String> {
        let mut named = Vec::new();
        for line in &self.other_lines {
            if let Some(("include" | "-include" | "sinclude" | "import", rest)) =
                line.trim().split_once(' ')
            {
                named.extend(self.words(rest));
            }
        }
        named
    }

    /// The `goals`, or else the default goal, and every target that they depend on.
    pub fn targets_for(&self, goals: &[String]) -> BTreeSet<String> {
        let mut unvisited = goals.to_vec();
        if goals.is_empty() {
            let first = self.rules.iter().find(|rule| !rule.applies_to_all());
            let default = self.variables.get(".DEFAULT_GOAL").or(first.map(|rule| &rule.targets));
            unvisited.extend(default.map(|goal| self.words(goal)).unwrap_or_default());
        }
        let mut needs: HashMap<String, Vec<String>> = HashMap::new();
        for rule in &self.rules {
            for target in self.words(&rule.targets) {
                needs.entry(target).or_default().extend(self.words(&rule.prerequisites));
            }
        }
        let mut targets = BTreeSet::new();
        while let Some(target) = unvisited.pop() {
            unvisited.extend(needs.remove(&target).unwrap_or_default());
            targets.insert(target);
        }
        targets
    }

    pub fn has_rule_for(&self, target: &str) -> bool {
        self.rules.iter().any(|rule| rule.targets.split_whitespace().any(|name| name == target))
    }

    /// Each line that may run to make `targets`, as the shell would get it.
    pub fn recipe_lines(&self, targets: &BTreeSet<String>) -> Vec<String> {
        let mut lines = Vec::new();
        for rule in self.rules_for(targets) {
            let prerequisites = self.words(&rule.prerequisites);
            let first = prerequisites.first().map_or("", String::as_str);
            for line in &rule.recipe {
                let line = line.replace("$<", first).replace("$^", &prerequisites.join(" "));
                let line = self.expand(&line.replace("$$", "\0")).replace('\0', "$");
                lines.push(line.trim_start_matches(['@', '-', '+']).into());
            }
        }
        lines
    }

    /// All that can affect how `targets` are made, for comparing two versions of a file.
    pub fn part_for(&self, targets: &BTreeSet<String>) -> Vec<String> {
        let mut lines = self.other_lines.clone();
        for Rule { targets, prerequisites, recipe } in self.rules_for(targets) {
            lines.push(format!("{}:{}", targets.trim(), prerequisites.trim()));
            lines.extend(recipe.iter().cloned());
        }
        lines
    }

    fn rules_for<'a>(&'a self, targets: &BTreeSet<String>) -> impl Iterator<Item = &'a Rule> {
        self.rules.iter().filter(|rule| {
            let is_named = self.words(&rule.targets).iter().any(|name| targets.contains(name));
            is_named || (rule.applies_to_all() && rule.targets.trim() != ".PHONY")
        })
    }

    fn words(&self, text: &str) -> Vec<String> {
        let text = self.expand(text);
        let words = text.split_whitespace().map(|word| word.trim_matches(['"', '\'', '(', ')']));
        words.map(String::from).collect()
    }

    /// Replaces each variable with its value, or with the wildcard `*` if it has none.
    fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_EXPANSIONS {
            let mut length = text.len();
            let value_of = |found: &Captures| {
                let (_, [name]) = found.extract();
                let value = match self.variables.get(name) {
                    _ if found.name("glob").is_some() => name,
                    Some(value) => value.trim_matches('"'),
                    None if name == "MAKE" => "make",
                    None => "*",
                };
                length += value.len();
                if length < MAX_EXPANDED { value.to_owned() } else { "*".into() }
            };
            text = REFERENCE.replace_all(&text, value_of).into_owned();
        }
        text
    }
}

impl Rule {
    /// Whether the rule is a pattern, or a special target such as `.IGNORE`.
    fn applies_to_all(&self) -> bool {
        self.targets.starts_with('.') || self.targets.contains('%')
    }
}
