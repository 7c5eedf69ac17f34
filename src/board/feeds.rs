//! The threads that read what the board shows. Each reads only what is in sight.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::state::{Board, Page, Tab, Update};
use super::{News, detail, survey};
use crate::error::Result;
use crate::ops::context::{Context, View};
use crate::ops::{accounts, landing, worktree};
use crate::system::wake_pipe::WakePipe;

/// Events wake the table at once. This is for what records none: a commit, or a host's death.
const TABLE_EVERY: Duration = Duration::from_secs(2);
/// Lets a burst of events cost one reading.
const REST: Duration = Duration::from_millis(30);
const BUSY_PANE_EVERY: Duration = Duration::from_millis(150);
const STILL_PANE_EVERY: Duration = Duration::from_secs(1);
const DIFF_EVERY: Duration = Duration::from_secs(2);
const SIZES_EVERY: Duration = Duration::from_secs(10);
/// For profiles and pull requests.
const ELSEWHERE_EVERY: Duration = Duration::from_secs(5);

pub struct Feeds {
    global: Arc<AtomicBool>,
    table_bell: Arc<WakePipe>,
    detail: Feed<Option<(View, Tab)>>,
    sizes: Feed<Vec<View>>,
    profiles: Feed<bool>,
    pulls: Feed<Vec<fleet_model::Task>>,
}

impl Feeds {
    pub fn start(cx: &Context, global: bool, messenger: &Sender<News>) -> Result<Self> {
        let teller = || {
            let messenger = messenger.clone();
            move |update| drop(messenger.send(News::Update(update)))
        };
        let (global, table_bell) =
            (Arc::new(AtomicBool::new(global)), Arc::new(cx.ledger.listen()?));
        let (own, wanted, wake_pipe, tell) =
            (Context::open(cx.caller.clone())?, global.clone(), table_bell.clone(), teller());
        thread::spawn(move || {
            loop {
                let global = wanted.load(Ordering::SeqCst);
                tell(Update::Tasks {
                    global,
                    views: survey(&own, global).map_err(|error| error.message),
                });
                thread::sleep(REST);
                wake_pipe.wait(Some(TABLE_EVERY));
            }
        });
        let (own, tell) = (Context::open(cx.caller.clone())?, teller());
        let profiles = Feed::start(move |in_sight: &bool| {
            in_sight.then(|| {
                tell(Update::Profiles(accounts::list_profiles(&own).map_err(|error| error.message)))
            })?;
            Some(ELSEWHERE_EVERY)
        });
        let own = Context::open(cx.caller.clone())?;
        // What it finds is recorded, and so wakes the table.
        let pulls = Feed::start(move |tasks: &Vec<_>| {
            let _ = landing::refresh_prs(&own, tasks.clone(), false);
            tasks.first().map(|_| ELSEWHERE_EVERY)
        });
        Ok(Self {
            pulls,
            global,
            table_bell,
            detail: details(Context::open(cx.caller.clone())?, teller()),
            sizes: sizes(cx.env().clone(), teller()),
            profiles,
        })
    }

    pub fn follow(&mut self, board: &Board) {
        if self.global.swap(board.global, Ordering::SeqCst) != board.global {
            self.table_bell.wake();
        }
        let shows_tasks = board.page != Page::Profiles;
        let rows =
            board.list.get(board.viewport.rows.clone()).filter(|_| shows_tasks).unwrap_or_default();
        self.detail.request(
            board.selection().filter(|_| shows_tasks).map(|view| (view.clone(), board.tab)),
        );
        self.sizes.request(rows.iter().map(|listed| board.view(listed).clone()).collect());
        self.profiles.request(!shows_tasks);
        self.pulls.request(
            board
                .views
                .iter()
                .map(|view| &view.task)
                .filter(|task| task.open_pr().is_some())
                .cloned()
                .collect(),
        );
    }
}

fn details(cx: Context, tell: impl Fn(Update) + Send + 'static) -> Feed<Option<(View, Tab)>> {
    let (mut last, mut pause) = (None, BUSY_PANE_EVERY);
    Feed::start(move |request: &Option<(View, Tab)>| {
        let (view, tab) = request.as_ref()?;
        let read = (view.task.id, *tab, detail::read(&cx, view, *tab));
        pause = (pause * 3 / 2).min(STILL_PANE_EVERY);
        if last.as_ref() != Some(&read) {
            (last, pause) = (Some(read.clone()), BUSY_PANE_EVERY);
            tell(Update::Detail(read.0, read.1, read.2));
        }
        match tab {
            Tab::Pane => Some(pause),
            Tab::Diff => Some(DIFF_EVERY),
            Tab::Reply | Tab::Checks | Tab::Findings => None,
        }
    })
}

/// A task at rest is measured once for each commit and turn.
fn sizes(
    env: fleet_process::Environment,
    tell: impl Fn(Update) + Send + 'static,
) -> Feed<Vec<View>> {
    let mut measured = HashMap::new();
    Feed::start(move |views: &Vec<View>| {
        for view @ View { task, head, .. } in views {
            let version = (head.clone(), task.rested_at);
            let is_fresh = |(of, at): &(_, Instant)| {
                *of == version && (task.is_at_rest() || at.elapsed() < SIZES_EVERY)
            };
            if !measured.get(&task.id).is_some_and(is_fresh) {
                measured.insert(task.id, (version, Instant::now()));
                tell(Update::Size(task.id, worktree::size(&env, view).ok()));
            }
        }
        views.iter().any(|view| !view.task.is_at_rest()).then_some(SIZES_EVERY)
    })
}

/// A thread that works on the latest wish, when it changes and as often as `look` asks to.
struct Feed<Wish> {
    latest: Option<Wish>,
    wishes: Sender<Wish>,
}

impl<Wish: Clone + PartialEq + Send + 'static> Feed<Wish> {
    fn start(mut look: impl FnMut(&Wish) -> Option<Duration> + Send + 'static) -> Self {
        let (wishes, wished) = mpsc::channel();
        thread::spawn(move || {
            let Ok(mut request) = wished.recv() else { return };
            loop {
                request = wished.try_iter().last().unwrap_or(request);
                match wished.recv_timeout(look(&request).unwrap_or(Duration::MAX)) {
                    Ok(newer) => request = newer,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Self { latest: None, wishes }
    }

    fn request(&mut self, request: Wish) {
        if self.latest.as_ref() != Some(&request) {
            let _ = self.wishes.send(self.latest.insert(request).clone());
        }
    }
}
