//! One repository and one tmux session, in which the tools take turns.

use crate::support::{Ran, World, eventually};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// `git worktree add`, then `tmux new-window`.
    Floor,
    Workmux,
    Fleet,
}

pub struct Arena {
    pub world: World,
    worker: String,
    /// The command that each tool runs in a new worktree, before the worker.
    install: Option<&'static str>,
}

impl Tool {
    pub fn task(self, number: usize) -> String {
        format!("{self:?}{number}").to_lowercase()
    }
}

impl Arena {
    pub fn new(files: usize) -> Self {
        let mut world = World::new();
        for number in 1..files {
            world.write(
                format!("app/d{}/f{number}.txt", number / 100),
                format!("a line of file {number}\n").repeat(40),
            );
        }
        // A commit of this size would start a collection of its own, beside the one asked for.
        world.sh("git config gc.auto 0; git add .; git commit -qm files --allow-empty; git gc -q");
        world.sh("mkdir ~/marks");
        let worker = world.write("worker.sh", include_str!("worker.sh"));
        world.configure(&format!("[agents.bench]\ncommand = ['bash', '{worker}', '{{prompt}}']"));
        world.write(
            ".config/workmux/config.yaml",
            format!(
                "nerdfont: false\nauto_update_check: false\npanes:\n  - command: bash {worker}\n"
            ),
        );
        // workmux starts its workers from a login shell, which resets PATH.
        world.write(".profile", format!("PATH='{}'\n", world.env["PATH"]));
        let pane = world.tmux(&["new-session", "-d", "-P", "-F", "#{pane_id}", "cat"]);
        world.env.insert("TMUX".into(), world.tmux(&["display", "-p", "#{socket_path},#{pid},0"]));
        world.env.insert("TMUX_PANE".into(), pane);
        Self { world, worker, install: None }
    }

    /// Gives fleet a pool of one worktree, and has every tool run `install`, if it is given.
    pub fn add_pool(&mut self, install: Option<&'static str>) {
        let mut settings = "pool = 1\n".to_owned();
        if let Some(install) = install {
            settings +=
                &format!("setup = [{{ run = '{install}', inputs = ['package-lock.json'] }}]");
            self.world
                .sh(&format!("echo 'post_create: [{install}]' >> ~/.config/workmux/config.yaml"));
        }
        self.world.write("app/.fleet.toml", settings);
        self.install = install;
        self.spawn(Tool::Fleet, "fleet-first");
        self.mark("done", "fleet-first");
    }

    pub fn spawn(&self, tool: Tool, name: &str) {
        match tool {
            Tool::Floor => {
                let path = self.world.home.join(name).display().to_string();
                self.run("git", &["worktree", "add", "-q", "-b", name, &path]);
                if let Some(install) = self.install {
                    self.world.sh_in(path.as_ref(), install);
                }
                self.run("tmux", &["new-window", "-d", "-c", &path, "bash", &self.worker])
            }
            Tool::Workmux => self.run("workmux", &["add", "--background", name]),
            Tool::Fleet => {
                self.run("fleet", &["spawn", name, "--agent", "bench", "--prompt", "Work."])
            }
        };
    }

    /// Spawns these numbers, and returns once each has finished its turn.
    pub fn fill(&self, tool: Tool, numbers: std::ops::Range<usize>) {
        for name in numbers.map(|number| tool.task(number)) {
            self.spawn(tool, &name);
            self.mark("done", &name);
        }
    }

    pub fn run(&self, program: &str, args: &[&str]) -> Ran {
        Ran::from(self.world.command(program, args).output().unwrap()).exits(0)
    }

    /// Awaits one of the worker's marks, and returns its time in milliseconds if it has one.
    pub fn mark(&self, kind: &str, name: &str) -> f64 {
        let read = || self.world.read_so_far(format!("marks/{kind}-{name}"));
        eventually(&format!("{name} marks {kind}"), || read().ends_with('\n'));
        read().trim().parse::<f64>().unwrap_or(f64::NAN) * 1000.0
    }
}
