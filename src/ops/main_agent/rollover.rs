//! Starts a fresh main agent in a new pane, and sees it take up the work. It has no host: it is the
//! user's own agent, and fleet neither follows nor ends it.

use fleet_process::Environment;
use fleet_process::Process;
use std::path::Path;
use std::time::{Duration, Instant};

use fleet_model::Choices;
use fleet_model::text::last_lines;
use fleet_runners::{Label, Pane, PaneSpec, PaneStatus, RunnerKind};

use super::notes::keep_note;
use crate::agents::successor::{self, FirstReplyWatch};
use crate::agents::{self, Screen};
use crate::error::{Code, Error, IoContext, Result};
use crate::home::{self, WorkerDir};
use crate::host::launch::{Launch, LaunchSender};
use crate::ledger::Lifetime;
use crate::ops::context::{Context, refuse_workers};
use crate::system::files;
use crate::system::program::own_path;
use crate::system::wake_pipe::{self, WakePipe};

/// In the successor's environment: the bell that its `fleet prime` rings.
const WAKE_PIPE_VARIABLE: &str = "FLEET_ROLLOVER";

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Linux allows one argument 128 KiB.
const LONGEST_PROMPT: usize = 100_000;

pub const PANE_NAME: &str = "main-agent";

pub struct Successor {
    pub agent: String,
    pub runner: RunnerKind,
    pub pane: Pane,
}

/// `primer` is asked once the carried note is kept.
pub fn rollover(
    cx: &Context,
    asked: &Choices,
    carry: Option<&str>,
    patience: Duration,
    primer: impl Fn() -> Result<String>,
) -> Result<Successor> {
    refuse_workers(&cx.caller, "start a main agent")?;
    let (config, repo, callers) = (cx.users_config()?, cx.repo_paths()?, cx.env().clone());
    let wanted = asked.agent.as_deref().or(agents::environment::calling_agent(&callers));
    let (agent, kind) =
        (agents::name_of(wanted, &config, &callers)?, config.runner.resolve(cx.env()));
    agents::ensure_installed(&successor::argv(&agent, asked, &config, "")[0], cx.env())?;
    fleet_runners::connect(kind, cx.env()).version()?;
    let carried = carry.map(|text| keep_note(cx, text, Lifetime::UntilNextCarry)).transpose()?;

    let token = uuid::Uuid::new_v4().simple().to_string();
    let (dir, primer) = (cx.ledger.dir.rollover(&token), primer()?);
    let prompt =
        format!("{}\n(rollover {token})", &primer[..primer.floor_char_boundary(LONGEST_PROMPT)]);
    let mut env = agents::environment::for_successor(cx.caller.portable_environment());
    env.insert(WAKE_PIPE_VARIABLE.into(), dir.wake_pipe().into());
    let first_reply = FirstReplyWatch::watch(&agent, &env, &token);
    let launch =
        Launch { argv: successor::argv(&agent, asked, &config, &prompt), env, ..Launch::default() };

    let paths = [own_path()?, dir.0.clone(), cx.users_checkout()?.top.clone()];
    let [fleet, rollover, folder] = paths.map(|path| path.to_string_lossy().into_owned());
    let pane = PaneSpec {
        argv: vec![fleet, "successor".into(), rollover, folder],
        group: format!("fleet-{}", home::repo_slug(&repo)),
        label: Label {
            name: PANE_NAME.into(),
            account: String::new(),
            account_matters: false,
            state: agent.clone(),
            status: PaneStatus::Idle,
        },
    };
    files::make_dir(&dir.0)?;
    let start = || {
        let (wake_pipe, mut sender) =
            (WakePipe::create(dir.wake_pipe())?, LaunchSender::open(&dir)?);
        let successor = Successor {
            pane: fleet_runners::connect(kind, cx.env()).open(&pane)?,
            agent,
            runner: kind,
        };
        sender.send(&launch, patience)?;
        successor.await_first_reply(cx.env(), &wake_pipe, first_reply, patience).map(|()| successor)
    };
    let successor = start();
    files::remove_tree(&dir.0)?;
    match (carried, &successor) {
        (None, _) => {}
        // One that is slow may yet take over.
        (Some(note), Err(error)) if error.code != Code::TimedOut => cx.ledger.drop_note(note.id)?,
        (Some(note), _) => cx.ledger.drop_carried_before(&repo.git_dir, note.id)?,
    }
    if let (Ok(_), Some(session)) = (&successor, cx.env().text("CLAUDE_CODE_SESSION_ID")) {
        files::write_durably(&cx.ledger.dir.rolled_over_session(&repo), session)?;
    }
    successor
}

impl Successor {
    fn await_first_reply(
        &self,
        env: &Environment,
        wake_pipe: &WakePipe,
        mut first_reply: Option<FirstReplyWatch>,
        patience: Duration,
    ) -> Result<()> {
        let Self { agent, runner, pane } = self;
        let (started, mut last_seen) = (Instant::now(), String::new());
        loop {
            let screen = fleet_runners::connect(*runner, env)
                .capture(pane)
                .map(|it| last_lines(&Screen::from(it).text(), 12));
            if wake_pipe.wait(Some(LOOK_EVERY))
                || first_reply.as_mut().is_some_and(FirstReplyWatch::has_happened)
            {
                return Ok(());
            }
            match screen {
                Err(_) => {
                    return Err(Error::new(
                        Code::LaunchFailed,
                        format!("{agent} ended before it took up the work\n{last_seen}").trim_end(),
                    )
                    .hint(format!(
                        "you are still the main agent; run {agent} by hand to see the fault"
                    )));
                }
                Ok(screen) if started.elapsed() > patience => {
                    return Err(Error::new(Code::TimedOut, format!("{agent} has not taken up the work; its pane shows:\n{screen}"))
                        .hint(format!("you are still the main agent; the user can answer or close {PANE_NAME}, the {runner} pane {}", pane.id)));
                }
                Ok(screen) => last_seen = screen,
            }
        }
    }
}

/// Runs in the new pane. Returns only if the agent cannot be started.
pub fn become_successor(dir: &WorkerDir, folder: &Path, pane_env: &Environment) -> Error {
    let start = |Launch { argv, env, .. }| {
        let env = fleet_runners::environment::for_pane(env, pane_env);
        let error = Process::from_argv(&argv, &env).current_dir(folder).env("PWD", folder).exec();
        Err::<std::convert::Infallible, _>(error).cannot(format_args!("start {}", argv[0]))
    };
    let Err(error) = crate::host::launch::receive(dir).and_then(start);
    error
}

/// Tells the rollover that started this agent, if one still waits, that it has read the primer.
pub fn acknowledge(env: &Environment) {
    let _ = env.var(WAKE_PIPE_VARIABLE).map(|path| wake_pipe::ring(path.as_ref()));
}
