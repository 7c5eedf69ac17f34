//! The feeds: background threads that read the data that the board shows. To keep the board cheap,
//! the details, diff sizes and profiles are read only while they are on the screen.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use fleet_model::Task;
use fleet_process::Environment;

use super::detail::Detail;
use super::drift::{self, DriftCache};
use super::state::{Board, Page, Tab, Update};
use super::{Message, detail, load_tasks};
use crate::error::Result;
use crate::ops::context::{Context, View};
use crate::ops::landing::PrRefresh;
use crate::ops::{accounts, landing, worktree};
use crate::system::wake_pipe::WakePipe;

/// How often the tasks are read without an event. A new event causes a reading at once, but a
/// commit or the death of a host records no event.
const TASKS_INTERVAL: Duration = Duration::from_secs(2);
/// The least time between two readings of the tasks, so that a burst of events causes only one.
const DEBOUNCE: Duration = Duration::from_millis(30);
/// How often a pane is captured while it changes.
const BUSY_PANE_INTERVAL: Duration = Duration::from_millis(150);
/// The interval to which capturing slows down while a pane stays the same.
const STILL_PANE_INTERVAL: Duration = Duration::from_secs(1);
const DIFF_INTERVAL: Duration = Duration::from_secs(2);
const SIZES_INTERVAL: Duration = Duration::from_secs(10);
/// How often the targets are looked at, since a commit on one records no event.
const DRIFT_INTERVAL: Duration = Duration::from_secs(5);
const PROFILES_INTERVAL: Duration = Duration::from_secs(5);
const PULL_REQUESTS_INTERVAL: Duration = Duration::from_secs(5);

/// The main thread's handles on the feeds.
pub struct Feeds {
    /// Whether the tasks' thread reads the tasks of every repository.
    global: Arc<AtomicBool>,
    /// Wakes the tasks' thread. The ledger also writes to this pipe for each new event.
    wake_pipe: Arc<WakePipe>,
    /// Reads one tab of one task. The request is `None` if no task is shown.
    detail: Feed<Option<(View, Tab)>>,
    /// Measures the changes of the tasks that are on the screen.
    sizes: Feed<Vec<View>>,
    /// Compares the tasks on the screen with their targets, and with all tasks.
    drifts: Feed<(Vec<View>, Vec<View>)>,
    /// Reads the profiles while the request is `true`.
    profiles: Feed<bool>,
    /// Refreshes the pull requests of these tasks.
    pull_requests: Feed<Vec<Task>>,
}

impl Feeds {
    /// Starts the threads, which send what they read to `sender`. Each thread that uses the ledger
    /// gets a context of its own.
    pub fn start(cx: &Context, global: bool, sender: &Sender<Message>) -> Result<Self> {
        let new_context = || Context::open(cx.caller.clone());
        let global = Arc::new(AtomicBool::new(global));
        let wake_pipe = Arc::new(cx.ledger.listen()?);
        watch_tasks(new_context()?, global.clone(), wake_pipe.clone(), sender.clone());
        Ok(Self {
            global,
            wake_pipe,
            profiles: profiles_feed(new_context()?, sender.clone()),
            pull_requests: pull_requests_feed(new_context()?),
            detail: detail_feed(new_context()?, sender.clone()),
            drifts: drifts_feed(new_context()?, sender.clone()),
            sizes: sizes_feed(cx.env().clone(), sender.clone()),
        })
    }

    /// Stops reading about single tasks, until the next `follow`.
    pub fn pause(&mut self) {
        self.detail.request(None);
        self.sizes.request(Vec::new());
        self.drifts.request(Default::default());
    }

    /// Tells each feed what the board now shows.
    pub fn follow(&mut self, board: &Board) {
        if self.global.swap(board.global, Ordering::SeqCst) != board.global {
            self.wake_pipe.wake();
        }
        if board.page == Page::Profiles {
            self.pause();
        } else {
            let visible = board.list.get(board.viewport.rows.clone()).unwrap_or_default();
            self.detail.request(board.selection().map(|view| (view.clone(), board.tab)));
            let visible: Vec<_> = visible.iter().map(|row| board.view(row).clone()).collect();
            self.drifts.request((visible.clone(), board.views.clone()));
            self.sizes.request(visible);
        }
        self.profiles.request(board.page == Page::Profiles);
        let tasks = board.views.iter().map(|view| &view.task);
        self.pull_requests
            .request(tasks.filter(|task| task.open_pr().is_some()).cloned().collect());
    }
}

/// Sends an update to the main thread. If the board has closed, the update is dropped.
fn send(sender: &Sender<Message>, update: Update) {
    let _ = sender.send(Message::Update(update));
}

/// Starts the thread that reads the tasks whenever `wake_pipe` is woken.
fn watch_tasks(
    cx: Context,
    global: Arc<AtomicBool>,
    wake_pipe: Arc<WakePipe>,
    sender: Sender<Message>,
) {
    thread::spawn(move || {
        loop {
            let global = global.load(Ordering::SeqCst);
            let views = load_tasks(&cx, global).map_err(|error| error.message);
            send(&sender, Update::Tasks { global, views });
            thread::sleep(DEBOUNCE);
            wake_pipe.wait(Some(TASKS_INTERVAL));
        }
    });
}

fn profiles_feed(cx: Context, sender: Sender<Message>) -> Feed<bool> {
    Feed::start(move |is_shown: &bool| {
        if !is_shown {
            return None;
        }
        let profiles = accounts::list_profiles(&cx).map_err(|error| error.message);
        send(&sender, Update::Profiles(profiles));
        Some(PROFILES_INTERVAL)
    })
}

/// This feed sends nothing. It records changes in the ledger, which wakes the tasks' thread.
fn pull_requests_feed(cx: Context) -> Feed<Vec<Task>> {
    Feed::start(move |tasks: &Vec<Task>| {
        let _ = landing::refresh_prs(&cx, tasks.clone(), PrRefresh::Stale);
        (!tasks.is_empty()).then_some(PULL_REQUESTS_INTERVAL)
    })
}

/// Sends the detail whenever it differs from what was sent last.
fn detail_feed(cx: Context, sender: Sender<Message>) -> Feed<Option<(View, Tab)>> {
    let mut last_sent = None;
    let mut pane_interval = BUSY_PANE_INTERVAL;
    Feed::start(move |request: &Option<(View, Tab)>| {
        let (view, tab) = request.as_ref()?;
        let current = (view.task.id, *tab, detail::read(&cx, view, *tab));
        if last_sent.as_ref() == Some(&current) {
            pane_interval = (pane_interval * 3 / 2).min(STILL_PANE_INTERVAL);
        } else {
            pane_interval = BUSY_PANE_INTERVAL;
            last_sent = Some(current.clone());
            let update = match current {
                (id, tab, Detail::Text(text)) => Update::Detail(id, tab, text),
                (id, _, Detail::Patch(output)) => {
                    Update::Patch(id, detail::coloured_patch(&output, &view.task.spec.worktree))
                }
            };
            send(&sender, update);
        }
        match tab {
            Tab::Pane => Some(pane_interval),
            Tab::Diff => Some(DIFF_INTERVAL),
            // These change only when the task does, and that makes a new request.
            Tab::Reply | Tab::Checks | Tab::Findings => None,
        }
    })
}

/// Measures a working task every `SIZES_INTERVAL`, and an idle task once for each commit and turn.
fn sizes_feed(env: Environment, sender: Sender<Message>) -> Feed<Vec<View>> {
    let mut measured = HashMap::new();
    Feed::start(move |views: &Vec<View>| {
        for view @ View { task, head, .. } in views {
            let version = (head.clone(), task.last_rest);
            let is_fresh = |(measured_version, measured_at): &(_, Instant)| {
                *measured_version == version
                    && (task.is_at_rest() || measured_at.elapsed() < SIZES_INTERVAL)
            };
            if !measured.get(&task.id).is_some_and(is_fresh) {
                measured.insert(task.id, (version, Instant::now()));
                send(&sender, Update::Size(task.id, worktree::size(&env, view).ok()));
            }
        }
        views.iter().any(|view| !view.task.is_at_rest()).then_some(SIZES_INTERVAL)
    })
}

/// Compares again when a task's commit has changed, and otherwise every `DRIFT_INTERVAL`.
fn drifts_feed(cx: Context, sender: Sender<Message>) -> Feed<(Vec<View>, Vec<View>)> {
    let mut cache = DriftCache::default();
    let mut last = None;
    Feed::start(move |(visible, all): &(Vec<View>, Vec<View>)| {
        if visible.is_empty() {
            return None;
        }
        let versions = [drift::versions(visible), drift::versions(all)];
        let is_fresh =
            |(compared, at): &(_, Instant)| *compared == versions && at.elapsed() < DRIFT_INTERVAL;
        if !last.as_ref().is_some_and(is_fresh) {
            last = Some((versions, Instant::now()));
            for (id, drift) in cache.read(&cx, visible, all) {
                send(&sender, Update::Drift(id, drift));
            }
        }
        Some(DRIFT_INTERVAL)
    })
}

/// A thread that works on the latest request, and skips any that were superseded meanwhile.
struct Feed<Request> {
    latest: Option<Request>,
    requests: Sender<Request>,
}

impl<Request: Clone + PartialEq + Send + 'static> Feed<Request> {
    /// Starts the thread. It calls `work` for each new request, and again after the time that
    /// `work` returns. If `work` returns `None`, the thread sleeps until the request changes.
    fn start(mut work: impl FnMut(&Request) -> Option<Duration> + Send + 'static) -> Self {
        let (requests, receiver) = mpsc::channel();
        thread::spawn(move || {
            let Ok(mut request) = receiver.recv() else { return };
            loop {
                request = receiver.try_iter().last().unwrap_or(request);
                match receiver.recv_timeout(work(&request).unwrap_or(Duration::MAX)) {
                    Ok(newer) => request = newer,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Self { latest: None, requests }
    }

    /// Passes a request to the thread, unless it equals the previous request.
    fn request(&mut self, request: Request) {
        if self.latest.as_ref() != Some(&request) {
            let _ = self.requests.send(self.latest.insert(request).clone());
        }
    }
}
