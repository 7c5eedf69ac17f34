//! A plan's file. Every mistake in it is reported with its line.

use fleet_process::Environment;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::RunnerChoice;
use super::parse::Document;
use crate::error::{Code, Error, Result};
use crate::system::files;
use fleet_model::text::digest;
use fleet_model::{
    Branch, Choices, ProfileName, RunSettings, TaskName, TaskRequest, TaskSource, graph, limits,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    into: Option<String>,
    #[serde(default)]
    land: fleet_model::LandBy,
    #[serde(default)]
    checks: Vec<String>,
    review: Option<bool>,
    #[serde(default)]
    squash: bool,
    agent: Option<String>,
    profile: Option<ProfileName>,
    model: Option<String>,
    effort: Option<String>,
    permission_mode: Option<String>,
    reviewer: Option<String>,
    reviewer_profile: Option<ProfileName>,
    dir: Option<PathBuf>,
    #[serde(default)]
    tasks: BTreeMap<Spanned<String>, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    brief: Option<Spanned<PathBuf>>,
    prompt: Option<String>,
    after: Vec<Spanned<String>>,
    checks: Vec<String>,
    scope: Vec<String>,
    solo: bool,
    plan_first: bool,
    review: Option<bool>,
    reviewer: Option<String>,
    reviewer_profile: Option<ProfileName>,
    agent: Option<String>,
    profile: Option<ProfileName>,
    model: Option<String>,
    effort: Option<String>,
    permission_mode: Option<String>,
    mcp: bool,
    args: Vec<String>,
    base: Option<String>,
    branch: Option<String>,
    no_commit: bool,
    push: bool,
    runner: Option<RunnerChoice>,
    dir: Option<PathBuf>,
}

pub struct Plan {
    pub into: Option<Branch>,
    /// In the file's order.
    pub items: Vec<Item>,
}

pub struct Item {
    pub name: TaskName,
    pub order: TaskRequest,
    /// Its `into` is still to be filled in.
    pub settings: RunSettings,
    /// Where it was asked for, to put before an error.
    pub origin: String,
}

impl Item {
    pub fn blame(&self, error: Error) -> Error {
        Error { message: format!("{}: {}", self.origin, error.message), ..error }
    }
}

pub fn read(path: &Path, env: &Environment) -> Result<Plan> {
    let path = &env.expand_home(path);
    let document = Document::read(path, limits::MESSAGE, Code::BadPlan)?;
    let mut file: File = document.parse()?;
    let mut entries: Vec<_> = std::mem::take(&mut file.tasks).into_iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    if !(1..=limits::PLAN_TASKS).contains(&entries.len()) {
        let problem =
            format!("it has {} tasks, and a plan has 1 to {}", entries.len(), limits::PLAN_TASKS);
        return Err(document
            .fault(0, problem)
            .hint("each is a table such as [tasks.api], with a prompt"));
    }
    let edges = edges(&entries, &document)?;
    let places = graph::positions(&edges).map_err(|cycle| {
        let names: Vec<_> =
            cycle.iter().chain(&cycle[..1]).map(|&it| entries[it].0.get_ref().as_str()).collect();
        let (first, second) = (&entries[cycle[0]].1, names[1]);
        let edge =
            first.after.iter().find(|it| it.get_ref() == second).map_or(0, |it| it.span().start);
        document
            .fault(edge, format!("there is a cycle: {}", names.join(" after ")))
            .hint("take one of these out of `after`")
    })?;
    let names = entries.iter().map(|(name, _)| {
        name.get_ref().parse::<TaskName>().map_err(|why| {
            document
                .fault(name.span().start, format!("{:?} cannot name a task: {why}", name.get_ref()))
        })
    });
    let names = names.collect::<Result<Vec<_>>>()?;
    let real_path = path.canonicalize().unwrap_or_else(|_| path.into());

    let item = |(index, (name, entry)): (usize, (Spanned<String>, Entry))| {
        if entry.base.is_some() && !entry.after.is_empty() {
            let problem = format!("the task {} has both `base` and `after`", names[index]);
            return Err(document
                .fault(name.span().start, problem)
                .hint("a task with `after` starts from their merged work"));
        }
        let text = brief_of(&name, &entry, path, &document, env)?;
        let source = TaskSource::Plan { file: real_path.clone(), brief: digest(&text) };
        let settings = RunSettings {
            land: file.land,
            squash: file.squash,
            after: edges[index].iter().map(|&other| names[other].clone()).collect(),
            chain: places[index].chain,
            review: entry.review.or(file.review).unwrap_or(true),
            reviewer: file.reviewer_of(&entry),
            solo: entry.solo,
            plan_first: entry.plan_first,
            ..RunSettings::new(source, Branch::default())
        };
        let origin =
            document.fault(name.span().start, format!("the task {}", names[index])).message;
        Ok(Item {
            name: names[index].clone(),
            order: file.order(name.into_inner(), text, entry, env),
            settings,
            origin,
        })
    };
    let items = entries.into_iter().enumerate().map(item).collect::<Result<_>>()?;
    Ok(Plan { into: file.into.map(Branch), items })
}

fn edges(entries: &[(Spanned<String>, Entry)], document: &Document) -> Result<Vec<Vec<usize>>> {
    let indices: HashMap<_, _> = entries.iter().map(|(name, _)| name.get_ref()).zip(0..).collect();
    let index_of = |name: &Spanned<String>| {
        indices.get(name.get_ref()).copied().ok_or_else(|| {
            let known = entries.iter().map(|(name, _)| name.get_ref());
            let nearest = known.min_by_key(|it| strsim::damerau_levenshtein(name.get_ref(), it));
            document
                .fault(
                    name.span().start,
                    format!("the plan has no task named {:?}", name.get_ref()),
                )
                .hint(format!("the nearest is {}", nearest.unwrap_or(name.get_ref())))
        })
    };
    entries.iter().map(|(_, entry)| entry.after.iter().map(index_of).collect()).collect()
}

fn brief_of(
    name: &Spanned<String>,
    entry: &Entry,
    plan: &Path,
    document: &Document,
    env: &Environment,
) -> Result<String> {
    let fault = |problem: &str| {
        document.fault(name.span().start, format!("the task {} {problem}", name.get_ref()))
    };
    let text = match (&entry.brief, &entry.prompt) {
        (Some(brief), None) => {
            let path =
                plan.parent().unwrap_or(plan).join(".").join(env.expand_home(brief.get_ref()));
            files::read_text(&path, limits::MESSAGE).map_err(|error| Error {
                hint: error
                    .hint
                    .clone()
                    .or(Some("a brief's path starts at the plan's folder".into())),
                ..document.fault(brief.span().start, error)
            })?
        }
        (None, Some(prompt)) => prompt.clone(),
        _ => return Err(fault("needs either `brief` or `prompt`").hint("give it one of them")),
    };
    match text.trim().is_empty() {
        true => Err(fault("has an empty brief").hint("say what the worker should do")),
        false => Ok(text),
    }
}

impl File {
    fn reviewer_of(&self, entry: &Entry) -> Choices {
        let (agent, profile) = match (&entry.reviewer, &entry.reviewer_profile) {
            (None, None) => (&self.reviewer, &self.reviewer_profile),
            own => own,
        };
        Choices { agent: agent.clone(), profile: profile.clone(), ..Choices::default() }
    }

    fn order(&self, name: String, text: String, entry: Entry, env: &Environment) -> TaskRequest {
        // The plan's profile, model and mode are those of the plan's agent.
        let is_usual = entry.agent.is_none() || self.agent.is_none() || entry.agent == self.agent;
        let or_usual = |own: Option<String>, usual: &Option<String>| {
            own.or(usual.clone().filter(|_| is_usual))
        };
        let choices = Choices {
            agent: entry.agent.or(self.agent.clone().filter(|_| entry.profile.is_none())),
            profile: entry.profile.or(self.profile.clone().filter(|_| is_usual)),
            model: or_usual(entry.model, &self.model),
            effort: or_usual(entry.effort, &self.effort),
            permission_mode: or_usual(entry.permission_mode, &self.permission_mode),
            mcp: entry.mcp,
            extra_args: entry.args,
        };
        let Entry { base, branch, scope, no_commit, push, .. } = entry;
        let checks = self.checks.iter().cloned().chain(entry.checks).collect();
        let runner = entry.runner.map(|choice| choice.resolve(env));
        let dir = entry.dir.or(self.dir.clone());
        TaskRequest {
            name,
            text,
            choices,
            base,
            branch,
            checks,
            scope,
            no_commit,
            push,
            runner,
            dir,
        }
    }
}
