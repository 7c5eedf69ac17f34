//! A sealed machine for one test: its own home, repository and tmux server, and no inherited
//! variable but PATH.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::model::Model;
use super::{Text, WORK, eventually};

pub struct World {
    pub home: PathBuf,
    pub repo: PathBuf,
    pub env: BTreeMap<String, String>,
    pub model: Option<Model>,
    /// The fleet that `start` runs.
    pub program: PathBuf,
    /// The socket of the world's tmux server, if that runs as another user than the tests.
    pub tmux_socket: Option<PathBuf>,
    _root: TempDir,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    pub fn new() -> Self {
        Self::with_repo_at("app")
    }

    pub fn with_repo_at(folder: &str) -> Self {
        // Not /tmp, which Codex's sandbox leaves writable.
        let root = tempfile::Builder::new().prefix("fleet-").tempdir_in("/var/tmp").unwrap();
        let home = root.path().canonicalize().unwrap();
        let bin = home.join("bin");
        fs::create_dir(&bin).unwrap();
        // Another build can be named, to see what a release does in the same test.
        let program = std::env::var_os("FLEET_TEST_PROGRAM")
            .map_or(env!("CARGO_BIN_EXE_fleet").into(), PathBuf::from);
        std::os::unix::fs::symlink(&program, bin.join("fleet")).unwrap();
        // Whatever agents this machine has must never be run, so PATH holds stand-ins that fail.
        for agent in ["claude", "codex", "agy"].into_iter().chain(super::more_agents::MORE_AGENTS) {
            std::os::unix::fs::symlink("/usr/bin/false", bin.join(agent)).unwrap();
        }
        let env = [
            ("HOME", home.display().to_string()),
            ("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())),
            ("TMUX_TMPDIR", home.display().to_string()),
            ("SHELL", "/bin/sh".into()),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let world = Self {
            repo: home.join(folder),
            home,
            env,
            model: None,
            program,
            tmux_socket: None,
            _root: root,
        };
        world.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[protocol.file]\nallow = always\n");
        world.write("shell-agent.sh", include_str!("shell-agent.sh"));
        world.write("crew.sh", include_str!("crew.sh"));
        world.configure("");
        fs::create_dir_all(&world.repo).unwrap();
        world.sh("git init -q && echo hello > README && git add . && git commit -qm start");
        world
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> String {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.home.join(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    /// For a file that something else appends to, and may not have created yet.
    #[track_caller]
    pub fn read_so_far(&self, path: impl AsRef<Path>) -> String {
        match fs::read_to_string(self.home.join(path)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            result => result.unwrap(),
        }
    }

    pub fn configure(&self, settings: &str) {
        let agent = |name: &str, script: &str| {
            let script = self.home.join(script);
            format!("[agents.{name}]\ncommand = ['sh', '{}', '{{prompt}}']\n", script.display())
        };
        let agents = agent("crew", "crew.sh") + &agent("shell", "shell-agent.sh");
        self.write(".config/fleet/config.toml", format!("{settings}\n{agents}"));
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, path: &str, lines: &str) -> String {
        let path = self.write(path, format!("#!/bin/sh\n{lines}\n"));
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    /// Puts a folder of the home at the front of PATH.
    pub fn put_on_path(&mut self, folder: &str) {
        let path = format!("{}:{}", self.home.join(folder).display(), self.env["PATH"]);
        self.env.insert("PATH".into(), path);
    }

    /// Copies a build of fleet into place as an installer would, and uses that from now on.
    pub fn install(&mut self, build: &Path) {
        self.program = self.home.join("bin/fleet");
        fs::create_dir_all(self.home.join("new")).unwrap();
        self.sh(&format!("cp '{}' ~/new/fleet && mv ~/new/fleet ~/bin/fleet", build.display()));
    }

    pub fn ledger(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home.join(".local/state/fleet/ledger.sqlite")).unwrap()
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.repo).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    pub fn fleet(&self, args: &[&str]) -> Ran {
        self.start(args).wait_with_output().unwrap().into()
    }

    pub fn start(&self, args: &[&str]) -> Child {
        let mut fleet = self.command(self.program.to_str().unwrap(), args);
        fleet.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str], code: i32) -> Value {
        self.fleet(&[&["--json"], args].concat()).exits(code).json()
    }

    /// The only row that the command prints.
    #[track_caller]
    pub fn row(&self, args: &[&str], code: i32) -> Value {
        let tasks = self.json(args, code)["tasks"].take();
        assert_eq!(tasks.as_array().unwrap().len(), 1, "{tasks}");
        tasks[0].clone()
    }

    #[track_caller]
    pub fn status(&self, name: &str) -> Value {
        self.row(&["status", name], 0)
    }

    #[track_caller]
    pub fn rest(&self, name: &str, code: i32) -> Value {
        self.row(&["wait", name, "--timeout", "90s"], code)
    }

    #[track_caller]
    pub fn reaches(&self, name: &str, state: &str) -> Value {
        let mut row = Value::Null;
        eventually(&format!("{name} is {state}"), || {
            row = self.status(name);
            row["state"] == state
        });
        row
    }

    /// Spawns the shell agent, which runs `script`.
    #[track_caller]
    pub fn spawn(&self, name: &str, script: &str, flags: &[&str]) -> Value {
        self.row(&[&["spawn", name, "--agent", "shell", "--prompt", script], flags].concat(), 0)
    }

    /// A task with one commit, checked. Returns its worktree.
    #[track_caller]
    pub fn checked(&self, name: &str) -> PathBuf {
        self.spawn(name, WORK, &[]);
        assert_eq!(
            self.row(&["wait", name, "--verify", "--timeout", "90s"], 0)["verdict"],
            "checked"
        );
        self.worktree(name)
    }

    /// A task of the crew agent that has run `script`, said DONE and been checked.
    #[track_caller]
    pub fn built(&self, name: &str, script: &str, flags: &[&str]) {
        let script = format!("{script}; finish");
        self.row(&[&["spawn", name, "--agent", "crew", "--prompt", &script], flags].concat(), 0);
        assert_eq!(
            self.row(&["wait", name, "--verify", "--timeout", "90s"], 0)["verdict"],
            "checked"
        );
    }

    /// As `built`, whatever the verdict. Returns the row, after `wait --verify` has exited with `code`.
    #[track_caller]
    pub fn judged(&self, name: &str, script: &str, flags: &[&str], code: i32) -> Value {
        let script = format!("{script}; finish");
        self.row(&[&["spawn", name, "--agent", "crew", "--prompt", &script], flags].concat(), 0);
        self.row(&["wait", name, "--verify", "--timeout", "90s"], code)
    }

    /// Has a crew agent run `script` as a follow-up, and checks the result.
    #[track_caller]
    pub fn follow_up(&self, name: &str, script: &str) {
        self.row(&["send", name, &format!("{script}; finish")], 0);
        self.row(&["wait", name, "--verify", "--timeout", "90s"], 0);
    }

    /// The names at the top of a commit's tree, on one line.
    #[track_caller]
    pub fn files_in(&self, revision: &str) -> String {
        self.sh(&format!("git ls-tree --name-only {revision} | xargs"))
    }

    /// How many messages the crew agent has had, for a line such as `review api`.
    pub fn turns(&self, role_and_task: &str) -> usize {
        self.read_so_far("log").lines().filter(|line| *line == role_and_task).count()
    }

    pub fn worktree(&self, name: &str) -> PathBuf {
        (&self.status(name)["worktree"]).text().into()
    }

    /// Lets `gate NAME` in a shell agent's script, or `hold: NAME` in the model's, go on.
    pub fn open_gate(&self, name: &str) {
        self.write(format!("gate-{name}"), "");
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.repo, script)
    }

    #[track_caller]
    pub fn sh_in(&self, dir: &Path, script: &str) -> String {
        let output = self.command("sh", &["-ec", script]).current_dir(dir).output().unwrap();
        Ran::from(output).exits(0).stdout.trim_end().into()
    }

    /// Fails if tmux does, except that a server which is not running has nothing to list.
    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        let ran = self.try_tmux(args);
        let has_no_server =
            ["no server running", "No such file", "server exited", "no current target"]
                .iter()
                .any(|sign| ran.stderr.contains(sign));
        if args[0].starts_with("list-") && has_no_server {
            return String::new();
        }
        ran.exits(0).stdout.trim_end().into()
    }

    /// For a caller that expects tmux to fail now and then.
    pub fn try_tmux(&self, args: &[&str]) -> Ran {
        let mut tmux = self.command("tmux", &["-u"]);
        if let Some(socket) = &self.tmux_socket {
            tmux.arg("-S").arg(socket);
        }
        tmux.args(args).output().unwrap().into()
    }

    pub fn pane(&self, name: &str) -> String {
        (&self.status(name)["pane"]).text().into()
    }

    pub fn host_pid(&self, name: &str) -> String {
        self.tmux(&["display", "-p", "-t", &self.pane(name), "#{pane_pid}"])
    }

    /// SIGKILL, for a process that this test started.
    pub fn kill(&self, pid: &str) {
        self.sh(&format!("kill -9 {pid}"));
        eventually("it has died", || !super::is_running(pid));
    }

    /// The ids of this world's processes that are filling a pool.
    pub fn pool_fillers(&self) -> Vec<String> {
        self.helpers("fill-pool")
    }

    /// The ids of this world's processes that run this hidden command.
    pub fn helpers(&self, command: &str) -> Vec<String> {
        use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

        let mut system = System::new().unwrap();
        let details = ProcessRefreshKind::nothing().without_tasks();
        let details = details.with_environ(UpdateKind::Always).with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let home = format!("HOME={}", self.home.display());
        let is_helper = |process: &&sysinfo::Process| {
            process.cmd().get(1).is_some_and(|word| word == command)
                && process.environ().iter().any(|entry| *entry == *home)
        };
        system.processes().values().filter(is_helper).map(|it| it.pid().to_string()).collect()
    }

    /// Returns how many there were.
    pub fn kill_pool_fillers(&self) -> usize {
        self.kill_helpers("fill-pool")
    }

    /// Returns how many there were.
    pub fn kill_helpers(&self, command: &str) -> usize {
        let kill = |pid: &String| {
            let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
            rustix::process::kill_process(pid, rustix::process::Signal::KILL).is_ok()
        };
        self.helpers(command).into_iter().filter(kill).count()
    }

    /// Waits until no pool is being filled, and returns the worktrees that are ready.
    #[track_caller]
    pub fn pool(&self) -> Vec<PathBuf> {
        eventually("the pool is filled", || self.pool_fillers().is_empty());
        let marks =
            self.sh("ls ~/.local/share/fleet/worktrees/*/.spare-*/ready 2>/dev/null || true");
        marks.lines().map(|mark| mark.replace(".spare-", "").replace("/ready", "").into()).collect()
    }

    /// Presses keys as a person at the pane would.
    pub fn press(&self, name: &str, keys: &[&str]) {
        self.tmux(&[&["send-keys", "-t", &self.pane(name)], keys].concat());
    }

    #[track_caller]
    pub fn sees(&self, name: &str, text: &str) {
        let pane = self.pane(name);
        eventually(&format!("{name} shows {text:?}"), || {
            self.tmux(&["capture-pane", "-p", "-t", &pane]).contains(text)
        });
    }

    /// Types a line as a person would, and submits it once it has landed.
    #[track_caller]
    pub fn enter(&self, name: &str, line: &str) {
        self.tmux(&[
            "set-buffer",
            "--",
            line,
            ";",
            "paste-buffer",
            "-p",
            "-d",
            "-t",
            &self.pane(name),
        ]);
        self.sees(name, line);
        self.press(name, &["Enter"]);
    }

    #[track_caller]
    pub fn assert_no_trace(&self) {
        assert_eq!(self.json(&["status", "--retired"], 0)["tasks"], serde_json::json!([]));
        assert_eq!(self.sh("git for-each-ref refs/heads/fleet/; git worktree list | sed 1d"), "");
        assert_eq!(
            self.sh("find ~/.local/share/fleet/worktrees -mindepth 2 2>/dev/null || true"),
            ""
        );
        assert_eq!(self.tmux(&["list-panes", "-a"]), "");
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if fs::create_dir_all(&self.repo).is_err() {
            return;
        }
        let links = self.home.join(".local/state/fleet/machines");
        if std::thread::panicking() {
            for link in fs::read_dir(&links).into_iter().flatten().flatten() {
                eprintln!("--- link\n{}", self.read_so_far(link.path().join("link.log")));
            }
            for pane in self.try_tmux(&["list-panes", "-a", "-F", "#{pane_id}"]).stdout.lines() {
                eprintln!(
                    "--- pane {pane}\n{}",
                    self.try_tmux(&["capture-pane", "-p", "-t", pane]).stdout.replace("\n\n", "\n")
                );
            }
            eprintln!("--- events\n{}", self.fleet(&["events", "--global"]).stdout);
        }
        let mut locks = fs::read_dir(self.home.join(".local/state/fleet/repos"))
            .into_iter()
            .flatten()
            .flatten();
        if locks.any(|lock| lock.file_name().to_string_lossy().ends_with(".pool.lock")) {
            self.kill_pool_fillers();
        }
        if links.exists() {
            self.kill_helpers("link");
        }
        // Hosts write to the home until they have ended.
        let hosts = self.try_tmux(&["list-panes", "-a", "-F", "#{pane_pid}"]).stdout;
        self.try_tmux(&["kill-server"]);
        if !std::thread::panicking() {
            eventually("the panes' processes have ended", || !hosts.lines().any(super::is_running));
        }
    }
}
