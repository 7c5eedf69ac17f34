//! Follows a topic on a thread, and connects again whenever the connection is lost.

use std::sync::mpsc::{self, Receiver, SendError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use fleet_model::phone::Post;

use super::{Connection, Ntfy};
use crate::error::{Error, Result};

/// Each connection starts with all that the server has kept, so no post is missed in between.
const QUERY: &str = "since=all";
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How many updates may wait to be read.
const BACKLOG: usize = 64;

pub enum Update {
    /// A post, which may have been reported before.
    Post(Post),
    /// An attempt to connect again has failed. There will be another.
    Disconnected(Error),
    Reconnected,
}

/// After this is dropped, its thread ends as soon as it has something to report.
pub struct Subscription {
    updates: Receiver<Update>,
    /// Whether fleet may read the topic to which the buttons post.
    pub(super) has_taps: bool,
}

impl Subscription {
    /// Connects. Every post from now on will be reported, after the posts that the server has kept.
    pub fn start(ntfy: &Ntfy) -> Result<Self> {
        let (connection, ntfy) = (ntfy.connect(QUERY)?, ntfy.clone());
        let has_taps = connection.has_taps;
        let (sender, updates) = mpsc::sync_channel(BACKLOG);
        thread::spawn(move || follow(&ntfy, connection, &sender));
        Ok(Self { updates, has_taps })
    }

    /// The next update. `None` if there is none within `wait`.
    pub fn next(&self, wait: Duration) -> Option<Update> {
        self.updates.recv_timeout(wait).ok()
    }
}

fn follow(
    ntfy: &Ntfy,
    mut connection: Connection,
    sender: &SyncSender<Update>,
) -> std::result::Result<(), SendError<Update>> {
    let mut pause = FIRST_PAUSE;
    loop {
        let connected = Instant::now();
        for post in connection.posts.map_while(Result::ok) {
            sender.send(Update::Post(post))?;
        }
        if connected.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        connection = loop {
            thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
            match ntfy.connect(QUERY) {
                Ok(connection) => break connection,
                Err(error) => sender.send(Update::Disconnected(error))?,
            }
        };
        sender.send(Update::Reconnected)?;
    }
}
