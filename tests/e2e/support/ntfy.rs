//! The real ntfy server on loopback, and what a phone does with it.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::Value;
use ureq::Agent;

use super::{Text, World, eventually};

pub const TOPIC: &str = "hard-to-guess";

pub struct Ntfy {
    pub url: String,
    /// The token of the user `me`, on a private server. The phone is signed in with it.
    pub token: Option<String>,
    dir: PathBuf,
    settings: String,
    server: Option<Child>,
}

impl Ntfy {
    /// A server that anyone may read and write. `settings` are further lines of its server.yml.
    pub fn open(world: &World, settings: &str) -> Self {
        let dir = world.home.join("ntfy");
        fs::create_dir(&dir).unwrap();
        let settings = format!("cache-file: cache.db\n{settings}\n");
        let mut ntfy = Self { url: String::new(), token: None, dir, settings, server: None };
        // ntfy cannot report a port that the system chose, so another test may take this one first.
        eventually("ntfy has a port", || {
            ntfy.url = format!("http://{}", free_address());
            ntfy.try_start()
        });
        ntfy
    }

    /// A server on which only the user `me` may use the topic.
    pub fn private(world: &World) -> Self {
        let mut ntfy = Self::open(world, "auth-file: auth.db\nauth-default-access: deny-all");
        ntfy.admin(&["user", "add", "me"]);
        ntfy.admin(&["access", "me", TOPIC, "read-write"]);
        let printed = ntfy.admin(&["token", "add", "me"]);
        ntfy.token = printed.split_whitespace().find(|it| it.starts_with("tk_")).map(String::from);
        world.write("token", format!("{}\nnotes\n", ntfy.token.as_ref().unwrap()));
        ntfy
    }

    /// The `[phone]` table for this server.
    pub fn table(&self) -> String {
        let token = if self.token.is_some() { "token = { command = 'cat ~/token' }" } else { "" };
        format!("[phone]\nntfy = '{}/{TOPIC}'\n{token}\n", self.url)
    }

    /// Runs one of ntfy's commands for users and access, and returns what it prints.
    pub fn admin(&self, args: &[&str]) -> String {
        let output = self.command().args(args).env("NTFY_PASSWORD", "made-up").output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{printed}");
        printed
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    /// Starts the server again, with the same address and messages.
    pub fn start(&mut self) {
        eventually("ntfy has its port back", || self.try_start());
    }

    /// Every message on the topic, oldest first.
    pub fn messages(&self) -> Vec<Value> {
        let mut request = http().get(format!("{}/{TOPIC}/json?poll=1", self.url));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let lines = request.call().unwrap().body_mut().read_to_string().unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits for a message whose text has `part` in it.
    #[track_caller]
    pub fn shows(&self, part: &str) -> Value {
        let mut found = None;
        eventually(&format!("the topic shows {part:?}"), || {
            found = self.messages().into_iter().find(|it| (&it["message"]).text().contains(part));
            found.is_some()
        });
        found.unwrap()
    }

    /// Makes the request that the button describes, and adds no credentials, as ntfy's web app does.
    #[track_caller]
    pub fn tap(&self, message: &Value, label: &str) {
        let buttons = message["actions"].as_array().unwrap();
        let button = buttons.iter().find(|button| button["label"] == label).unwrap();
        assert_eq!([&button["action"], &button["method"]], ["http", "POST"]);
        assert!(button["headers"].is_null());
        http().post((&button["url"]).text()).send((&button["body"]).text()).unwrap();
    }

    /// Publishes text as a person does from the app.
    pub fn say(&self, text: &str) {
        self.publish(TOPIC, text);
    }

    /// Publishes to a topic, whose name may be followed by a query.
    pub fn publish(&self, path: &str, text: &str) {
        let mut request = http().post(format!("{}/{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        request.send(text).unwrap();
    }

    fn command(&self) -> Command {
        let program = std::env::var_os("FLEET_TEST_NTFY")
            .expect("run the tests through scripts/test, which installs ntfy");
        let mut command = Command::new(program);
        command.current_dir(&self.dir).env_clear().env("HOME", &self.dir);
        command.env("NTFY_CONFIG_FILE", "server.yml");
        command
    }

    /// Returns whether the server answers. It exits at once if its port is taken.
    fn try_start(&mut self) -> bool {
        // The tests look at the topic far more often than ntfy allows by default.
        let limit = "visitor-request-limit-burst";
        let ample =
            if self.settings.contains(limit) { "".into() } else { format!("{limit}: 1000000") };
        let address = self.url.trim_start_matches("http://");
        let settings = format!("listen-http: {address}\n{}{ample}\n", self.settings);
        fs::write(self.dir.join("server.yml"), settings).unwrap();
        let log = File::create(self.dir.join("log")).unwrap();
        let server = self.server.insert(self.command().arg("serve").stderr(log).spawn().unwrap());
        let health = format!("{}/v1/health", self.url);
        eventually("ntfy answers or has ended", || {
            http().get(&health).call().is_ok() || server.try_wait().unwrap().is_some()
        });
        let log = fs::read_to_string(self.dir.join("log")).unwrap();
        let is_running = server.try_wait().unwrap().is_none();
        assert!(is_running || log.contains("address already in use"), "{log}");
        is_running
    }
}

impl Drop for Ntfy {
    fn drop(&mut self) {
        self.stop();
    }
}

/// An address on loopback at which nothing listens just now.
pub fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

fn http() -> Agent {
    Agent::config_builder().proxy(None).build().new_agent()
}
