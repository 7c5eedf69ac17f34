//! Follows a topic on a thread, and connects again whenever the connection is lost.

use std::sync::mpsc::{self, Receiver, SendError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use fleet_model::phone::Post;

use super::Ntfy;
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
pub struct Subscription(Receiver<Update>);

impl Subscription {
    /// Connects. Every post from now on will be reported, after the posts that the server has kept.
    pub fn start(ntfy: &Ntfy) -> Result<Self> {
        let (posts, ntfy) = (ntfy.read_posts(QUERY)?, ntfy.clone());
        let (sender, receiver) = mpsc::sync_channel(BACKLOG);
        thread::spawn(move || follow(&ntfy, Box::new(posts), &sender));
        Ok(Self(receiver))
    }

    /// The next update. `None` if there is none within `wait`.
    pub fn next(&self, wait: Duration) -> Option<Update> {
        self.0.recv_timeout(wait).ok()
    }
}

fn follow(
    ntfy: &Ntfy,
    mut posts: Box<dyn Iterator<Item = Result<Post>>>,
    sender: &SyncSender<Update>,
) -> std::result::Result<(), SendError<Update>> {
    let mut pause = FIRST_PAUSE;
    loop {
        let connected = Instant::now();
        for post in posts.map_while(Result::ok) {
            sender.send(Update::Post(post))?;
        }
        if connected.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        posts = loop {
            thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
            match ntfy.read_posts(QUERY) {
                Ok(posts) => break Box::new(posts),
                Err(error) => sender.send(Update::Disconnected(error))?,
            }
        };
        sender.send(Update::Reconnected)?;
    }
}
