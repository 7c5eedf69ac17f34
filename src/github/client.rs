//! One request through `gh api`, which has the sign-in. Pages, rate limits and errors are read here.

use fleet_process::Environment;
use fleet_process::Process;
use std::io::{self, Seek};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Code, Error, IoContext, Result};
use crate::system::lock::Lock;
use crate::system::shell::Program;
use crate::system::time::clock;
use fleet_model::GithubRepo;
use fleet_model::text::{Excerpt, one_line};

const API_VERSION: &str = "X-GitHub-Api-Version: 2022-11-28";
const RAW: &str = "--allow-escape-sequences";
const LARGEST_PAGE: &str = "per_page=100";
const TIMEOUT: Duration = Duration::from_secs(120);
/// A hundred texts of 65,536 characters fit, however they are escaped.
const LARGEST_ANSWER: usize = 96 << 20;
/// GitHub asks for this when a limit names no time.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const WAITS: usize = 3;

/// GitHub may ban a client that goes on asking, so a limit holds for every thread.
static LIMITED_UNTIL: Mutex<Timestamp> = Mutex::new(Timestamp::MIN);

#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub(super) enum Method {
    Get,
    Post,
    Patch,
    Put,
    Delete,
}

pub struct GitHub<'a> {
    pub github_repo: &'a GithubRepo,
    env: &'a Environment,
    /// A `gh` that outlives a killed fleet keeps it, so its write is over before another looks for it.
    lock: Option<&'a Lock>,
    timeout: Duration,
    /// The longest rate limit that is waited out.
    patience: Duration,
}

pub(super) struct Answer {
    pub status: u16,
    headers: String,
    pub body: String,
    request: String,
}

impl<'a> GitHub<'a> {
    pub fn reader(github_repo: &'a GithubRepo, env: &'a Environment) -> Self {
        Self { github_repo, env, lock: None, timeout: TIMEOUT, patience: USUAL_WAIT }
    }

    pub fn writer(github_repo: &'a GithubRepo, lock: &'a Lock, env: &'a Environment) -> Self {
        Self { lock: Some(lock), ..Self::reader(github_repo, env) }
    }

    /// For a table, which is better stale than late.
    pub fn hasty(github_repo: &'a GithubRepo, env: &'a Environment) -> Self {
        Self {
            timeout: Duration::from_secs(10),
            patience: Duration::ZERO,
            ..Self::reader(github_repo, env)
        }
    }

    pub fn login(&self) -> Result<String> {
        Ok(self.get("/user")?.json::<super::User>()?.login)
    }

    pub(super) fn get(&self, path: &str) -> Result<Answer> {
        self.send(Method::Get, path, None)
    }

    /// Every page of a list, which is the whole answer or its `field`. `None` if there is no such list.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        field: Option<&str>,
    ) -> Result<Option<Vec<T>>> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let (mut items, mut next) = (Vec::new(), Some(format!("{LARGEST_PAGE}&{query}")));
        while let Some(query) = next {
            let answer = self.get(&format!("{path}?{}", query.trim_end_matches('&')))?;
            if answer.is_missing() && items.is_empty() {
                return Ok(None);
            }
            let page: Value = answer.json()?;
            items.extend(
                Vec::deserialize(field.map_or(&page, |field| &page[field]))
                    .map_err(|error| answer.unreadable(&error))?,
            );
            next = answer.query_of_next_page();
        }
        Ok(Some(items))
    }

    /// A path is inside the repository, unless it starts with a slash.
    pub(super) fn send(&self, method: Method, path: &str, body: Option<Value>) -> Result<Answer> {
        let whole = format!("repos/{}/{path}", self.github_repo.slug);
        let path = path.strip_prefix('/').unwrap_or(whole.trim_end_matches('/'));
        let limit = || LIMITED_UNTIL.lock().unwrap_or_else(PoisonError::into_inner);
        for _ in 0..=WAITS {
            let wait =
                Duration::try_from(limit().duration_since(Timestamp::now())).unwrap_or_default();
            if wait > self.patience {
                break;
            }
            std::thread::sleep(wait);
            let answer = self.ask_gh(method, path, body.as_ref(), &[])?;
            match (answer.limited_until(), answer.status) {
                (Some(reset), _) => *limit() = reset,
                (None, 401) => return Err(self.signed_out(&answer.message())),
                (None, 500..) => return Err(Error { code: Code::Unreachable, ..answer.error() }),
                (None, _) => return Ok(answer),
            }
        }
        let reset = *limit();
        let error = Error::new(
            Code::RateLimited,
            format!("GitHub's rate limit holds until {}", clock(reset)),
        );
        Err(Error {
            resets_at: Some(reset),
            ..error.hint("run the same command then; nothing is lost")
        })
    }

    fn ask_gh(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        flags: &[&str],
    ) -> Result<Answer> {
        let mut command = gh(self.env)?.args([
            "api",
            "--include",
            "--hostname",
            &self.github_repo.host,
            "--header",
            API_VERSION,
        ]);
        command = command.args(["--method", &method.to_string(), path]).args(flags);
        let input = tempfile::NamedTempFile::new().cannot("write a temporary file")?;
        if let Some(body) = body {
            serde_json::to_writer(&input, body).cannot("write a temporary file")?;
            command = command.arg("--input").arg(input.path());
        }
        if let Some(lock) = self.lock {
            command = command.stdin(lock.share()?);
        }
        let (mut output, mut errors) =
            (Excerpt::new(LARGEST_ANSWER), tempfile::tempfile().cannot("write a temporary file")?);
        let program = Program {
            command,
            errors: Some(errors.try_clone().cannot("run gh")?.into()),
            owner: None,
            timeout: self.timeout,
        };
        let code = program.run(&mut output, &|| false).cannot("run gh")?;
        let said = errors.rewind().and_then(|()| io::read_to_string(errors)).unwrap_or_default();
        let unreachable = |why: &str| {
            Error::new(
                Code::Unreachable,
                format!("cannot reach {}: {}", self.github_repo.host, one_line(why, 400)),
            )
        };
        match (code, Answer::parse(&output.finish(), format!("{method} {path}"))) {
            (None, _) => {
                Err(unreachable(&format!("no answer within {} seconds", self.timeout.as_secs())))
            }
            (Some(code), Some(answer)) if code == 0 || answer.status >= 300 => Ok(answer),
            // A newer gh holds a coloured log back unless it gets this flag, and an older one refuses the flag.
            _ if matches!(method, Method::Get) && flags.is_empty() && said.contains(RAW) => {
                self.ask_gh(method, path, body, &[RAW])
            }
            // gh's exit code for a missing sign-in.
            (Some(4), _) => Err(self.signed_out("it has no token")),
            _ => Err(unreachable(&said)),
        }
    }

    fn signed_out(&self, why: &str) -> Error {
        let host = &self.github_repo.host;
        Error::new(Code::SignedOut, format!("gh is not signed in to {host}: {why}"))
            .hint(format!("run `gh auth login --hostname {host}`"))
    }
}

pub(super) fn gh(env: &Environment) -> Result<Process> {
    let program = env.find_program("gh").ok_or_else(|| {
        Error::new(Code::MissingProgram, "gh is not installed, or not on PATH")
            .hint("install GitHub's command line, then run `gh auth login`")
    })?;
    Ok(Process::new(program, env)
        .log_arguments()
        .without_env(&["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"])
        .env("NO_COLOR", "1")
        .env("GH_PROMPT_DISABLED", "1")
        .env("GH_NO_UPDATE_NOTIFIER", "1"))
}

/// For one part of a path, or one value of a query.
pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Answer {
    fn parse(printed: &str, request: String) -> Option<Self> {
        let (headers, body) = printed.split_once("\r\n\r\n").unwrap_or((printed, ""));
        let status = headers.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        Some(Self { status, headers: headers.into(), body: body.into(), request })
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        let mut headers = self.headers.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    }

    /// Only the query is taken from the link, so no answer can send the token to another host.
    fn query_of_next_page(&self) -> Option<String> {
        let next = self.header("link")?.split('<').find(|link| link.contains(r#"rel="next""#))?;
        Some(next.split_once('>')?.0.split_once('?')?.1.into())
    }

    fn limited_until(&self) -> Option<Timestamp> {
        let number = |name| self.header(name)?.parse::<u32>().ok();
        let from_now = |wait: Duration| Timestamp::now() + wait;
        match (
            self.status,
            number("retry-after"),
            number("x-ratelimit-remaining"),
            number("x-ratelimit-reset"),
        ) {
            (403 | 429, Some(seconds), ..) => Some(from_now(Duration::from_secs(seconds.into()))),
            (403 | 429, _, Some(0), Some(reset)) => {
                Timestamp::from_second(i64::from(reset) + 1).ok()
            }
            (403, ..) if !self.message().contains("rate limit") => None,
            (403 | 429, ..) => Some(from_now(USUAL_WAIT)),
            _ => None,
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.status, 404 | 410)
    }

    pub fn succeeded(&self) -> Result<()> {
        if self.status < 300 { Ok(()) } else { Err(self.error()) }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.succeeded()?;
        serde_json::from_str(&self.body).map_err(|error| self.unreadable(&error))
    }

    pub fn message(&self) -> String {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten().map(|error| {
            match error["message"].as_str().or(error.as_str()) {
                Some(message) => message.into(),
                None => format!("{} is {}", error["field"], error["code"]).replace('"', ""),
            }
        });
        let parts: Vec<String> =
            body["message"].as_str().map(String::from).into_iter().chain(details).collect();
        one_line(&parts.join(": "), 400)
    }

    fn error(&self) -> Error {
        Error::new(
            Code::Github,
            format!("GitHub answered {} with {}: {}", self.request, self.status, self.message()),
        )
    }

    fn unreadable(&self, error: &serde_json::Error) -> Error {
        Error::new(
            Code::Github,
            format!("cannot read GitHub's answer to {}: {error}", self.request),
        )
    }
}
