//! Makes a described agent's command line, files and variables for one launch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use fleet_model::{Agent, Conversation};
use fleet_process::Environment;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::Described;
use super::event::{EVENTS_VARIABLE, INBOX_VARIABLE, SESSION_VARIABLE};
use crate::error::{Code, Error, Result};
use crate::home::WorkerDir;
use crate::system::{files, program};

/// The variable that has the name of the launch's mode.
const MODE_VARIABLE: &str = "FLEET_MODE";
const SHORT_SESSION: usize = 8;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("the pattern is valid"));

/// What is decided for one launch. It is kept in the worker's folder, for whoever follows the agent.
#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    is_resumed: bool,
    mode: String,
    /// The file for an agent that writes fleet's own format.
    events: PathBuf,
    /// The file that `log` named before the launch, and its length.
    pub log_before: Option<(PathBuf, u64)>,
}

impl Session {
    pub fn read(dir: &WorkerDir) -> Self {
        serde_json::from_slice(&std::fs::read(dir.session()).unwrap_or_default())
            .unwrap_or_default()
    }
}

/// What a command line is made from.
pub struct Request<'a> {
    pub agent: &'a Agent,
    pub dir: &'a WorkerDir,
    pub env: &'a Environment,
    pub mode: &'a str,
    pub resume: Option<&'a Conversation>,
    pub prompt: Option<&'a str>,
    pub folders: &'a [PathBuf],
    pub is_headless: bool,
}

/// The value of each placeholder.
#[derive(Clone)]
pub struct Values(BTreeMap<&'static str, String>);

impl Values {
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut more = self.clone();
        more.0.insert(name, value.into());
        more
    }

    /// Replaces the placeholders in one pass, so that none in a prompt or a path is replaced in turn.
    pub fn fill(&self, template: &str) -> String {
        let value = |found: &Captures| self.0.get(&found[1]).map_or(&found[0], |it| it).to_owned();
        PLACEHOLDER.replace_all(template, value).into()
    }

    fn fill_all(&self, templates: &[String]) -> Vec<String> {
        templates.iter().map(|template| self.fill(template)).collect()
    }

    /// Adds `more` to `json`: lists are joined, objects are merged, and any other value is replaced.
    fn merge(&self, json: &mut Value, more: &Value) {
        match more {
            Value::Object(fields) => {
                if !json.is_object() {
                    *json = json!({});
                }
                fields.iter().for_each(|(name, value)| self.merge(&mut json[name], value));
            }
            Value::Array(items) => {
                let filled = items
                    .iter()
                    .map(|it| it.as_str().map_or(it.clone(), |it| self.fill(it).into()));
                *json = json.as_array().into_iter().flatten().cloned().chain(filled).collect();
            }
            Value::String(text) => *json = self.fill(text).into(),
            other => *json = other.clone(),
        }
    }
}

impl Described {
    pub(super) fn values(&self, session: &Session, dir: &WorkerDir, env: &Environment) -> Values {
        let path = |path: &Path| path.to_string_lossy().into_owned();
        Values(BTreeMap::from([
            ("session", session.id.clone()),
            ("short_session", session.id.chars().take(SHORT_SESSION).collect()),
            ("events", path(&session.events)),
            ("home", path(&self.facts.home.locate(env))),
            ("files", path(&dir.agent_files())),
            ("records", path(&dir.records())),
        ]))
    }

    /// Builds the command line and, unless this is a dry run, writes the launch's files.
    pub(super) fn prepare(&self, request: &Request) -> Result<Vec<String>> {
        let Request { dir, resume, .. } = *request;
        let new_id = Uuid::new_v4().to_string();
        let mut session = Session {
            events: resume
                .map_or(dir.records().join(format!("{new_id}.events")), |it| it.record.clone()),
            id: resume.map_or(new_id, |it| it.id.clone()),
            is_resumed: resume.is_some(),
            mode: request.mode.into(),
            log_before: None,
        };
        let values = self.values(&session, dir, request.env);
        if let Some(log) = &self.definition.log {
            let file = files::real_path(values.fill(log).as_ref());
            session.log_before = file.metadata().ok().map(|it| (file, it.len()));
        }
        if dir.0.exists() {
            files::make_dir(&dir.records())?;
            files::make_dir(&dir.agent_files())?;
            for (name, text) in &self.definition.files {
                files::replace(&dir.agent_files().join(name), text)?;
            }
            files::replace(&dir.session(), &json!(session).to_string())?;
        }
        self.command_line(request, &values)
    }

    fn command_line(&self, request: &Request, values: &Values) -> Result<Vec<String>> {
        let Request { agent, prompt, is_headless, .. } = *request;
        let (definition, args) = (&self.definition, &self.definition.args);
        let mut argv = Vec::new();
        if !definition.acp.is_empty() {
            argv.extend([program::own_path()?.to_string_lossy().into(), "acp".into()]);
            argv.extend(is_headless.then(|| "--print".into()));
            argv.push("--".into());
        }
        argv.extend(agent.profile.launcher(&definition.argv()[0]));
        argv.extend(values.fill_all(&definition.argv()[1..]));
        let with = |name, value: Option<&str>, templates: &[String]| {
            value.map(|value| values.with(name, value).fill_all(templates)).unwrap_or_default()
        };
        if is_headless {
            argv.extend(with("prompt", prompt, args.headless.as_deref().unwrap_or_default()));
        }
        argv.extend(values.fill_all(&args.always));
        argv.extend(values.fill_all(if request.resume.is_some() {
            &args.resume
        } else {
            &args.new
        }));
        argv.extend(with("model", agent.model.as_deref(), &args.model));
        argv.extend(with("effort", agent.effort.as_deref(), &args.effort));
        for folder in request.folders {
            let templates = if is_headless { &args.add_dir } else { &args.task_dir };
            argv.extend(with("folder", Some(&folder.to_string_lossy()), templates));
        }
        if !agent.mcp || request.mode == super::READ_ONLY {
            argv.extend(values.fill_all(&args.no_mcp));
        }
        argv.extend(agent.extra_args.iter().cloned());
        argv.extend(values.fill_all(&self.mode(request.mode)?.args));
        argv.extend(values.fill_all(&args.last));
        argv.extend(with("prompt", prompt.filter(|_| !is_headless), &args.prompt));
        Ok(argv)
    }

    /// Adds the variables of the launch that [`Self::prepare`] has made in `dir`.
    pub(super) fn set_variables(&self, dir: &WorkerDir, env: &mut Environment) -> Result<()> {
        let session = Session::read(dir);
        let values = self.values(&session, dir, env);
        let mode = self.definition.modes.get(&session.mode);
        for (name, more) in
            self.definition.json_env.iter().chain(mode.iter().flat_map(|it| &it.json_env))
        {
            let present = env.text(name).filter(|text| !text.is_empty()).unwrap_or("{}");
            let mut json = serde_json::from_str(present).map_err(|error| {
                let problem =
                    format!("fleet has to add to {name}, which is not plain JSON: {error}");
                Error::new(Code::BadInput, problem).hint("correct that variable, or unset it")
            })?;
            values.merge(&mut json, more);
            env.insert(name.into(), json.to_string().into());
        }
        env.extend(
            self.definition.env.iter().map(|(name, it)| (name.into(), values.fill(it).into())),
        );
        env.insert(EVENTS_VARIABLE.into(), session.events.into());
        env.insert(INBOX_VARIABLE.into(), dir.inbox().into());
        env.insert(MODE_VARIABLE.into(), session.mode.into());
        match session.is_resumed {
            true => env.insert(SESSION_VARIABLE.into(), session.id.into()),
            false => env.remove(std::ffi::OsStr::new(SESSION_VARIABLE)),
        };
        Ok(())
    }
}

/// The newest file that `template` names.
pub fn find_file(template: &str, values: &Values) -> Option<PathBuf> {
    find_files(template, values)?.into_iter().max().map(|(_, path)| path)
}

/// Each file that `template` names, with the time of its last change. Only a `*` that the template itself has stands
/// for other characters.
pub fn find_files(template: &str, values: &Values) -> Option<Vec<(SystemTime, PathBuf)>> {
    let mut found = vec![PathBuf::new()];
    for part in template.split('/') {
        if !part.contains('*') {
            let name = if part.is_empty() { "/".into() } else { values.fill(part) };
            found.iter_mut().for_each(|path| path.push(&name));
            continue;
        }
        let pieces: Vec<_> =
            part.split('*').map(|piece| regex::escape(&values.fill(piece))).collect();
        let name = Regex::new(&format!("^{}$", pieces.join(".*"))).ok()?;
        found = found.iter().flat_map(|folder| files::children(folder)).collect();
        found
            .retain(|path| path.file_name().is_some_and(|it| name.is_match(&it.to_string_lossy())));
    }
    let dated =
        found.into_iter().filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    Some(dated.collect())
}
