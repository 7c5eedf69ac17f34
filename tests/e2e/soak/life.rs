//! One task, driven as a patient main agent would: whatever fails is tried again.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use super::Tally;
use crate::support::{Ran, Text, World};

const ATTEMPTS: usize = 200;
const FOLLOW_UPS: usize = 3;

pub struct Life<'a> {
    world: &'a World,
    tally: &'a Tally,
    name: String,
    rng: Rng,
    tokens: u32,
    /// The tokens of the messages that fleet accepted.
    accepted: Vec<String>,
}

/// fleet stopped making progress with the task.
struct Stuck(String);

impl<'a> Life<'a> {
    pub fn new(world: &'a World, tally: &'a Tally, number: u64, rng: Rng) -> Self {
        Self { world, tally, name: format!("t{number}x"), rng, tokens: 0, accepted: Vec::new() }
    }

    /// Returns the task's name if it has ended with checked work.
    pub fn run(mut self) -> Option<String> {
        if let Err(Stuck(why)) = self.live() {
            self.tally.fault("stuck tasks", format!("{}: {why}", self.name));
            return None;
        }
        self.audit();
        (!self.accepted.is_empty()).then_some(self.name)
    }

    /// Merges these retired tasks into the branch `landed`, with one command that is repeated until it ends
    /// by itself.
    pub fn merge(mut self, names: &[String]) {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let merge = [&["merge", "--into", "landed"], &names[..]].concat();
        let ran = std::iter::repeat_with(|| self.killed_within(&merge, 1_000_000))
            .flatten()
            .next()
            .unwrap();
        for name in names {
            self.tally.count("tasks merged in batches");
            let has_work = format!("git diff --stat landed fleet/{name} -- by-{name}");
            if ran.code != 0 || !self.world.sh(&has_work).is_empty() {
                self.tally.fault("false merges", format!("{name}: {}{}", ran.stdout, ran.stderr));
            }
        }
    }

    fn live(&mut self) -> Result<(), Stuck> {
        let name = self.name.clone();
        let brief = self.token();
        self.persist("spawn", |life| {
            life.fleet(&[
                "spawn",
                &name,
                "--agent",
                "soak",
                "--prompt",
                &brief,
                "--check",
                "test -f token-1 && git rev-parse HEAD^{tree} >> ~/passed",
            ]);
            Ok(life.settled_status().is_some())
        })?;
        self.accepted.push(brief);
        for _ in 0..FOLLOW_UPS {
            let token = self.token();
            if self.fleet(&["send", &name, &token]).is_some_and(|ran| ran.code == 0) {
                self.tally.count("follow-ups accepted");
                self.accepted.push(token);
            }
            if self.rng.bool() {
                self.persist("finish", Self::is_done)?;
            }
        }
        let abandon = self.rng.u8(..5) == 0;
        self.persist("retire", |life| {
            if abandon {
                life.fleet(&["retire", &name, "--abandon"]);
            } else if life.is_done()? {
                life.fleet(&["verify", &name]);
                life.fleet(&["retire", &name]);
            }
            Ok(life.settled_status().is_some_and(|row| row["state"] == "retired"))
        })?;
        if abandon {
            self.tally.count("of which abandoned in mid-work");
            self.accepted.clear();
        }
        Ok(())
    }

    fn is_done(&mut self) -> Result<bool, Stuck> {
        let name = self.name.clone();
        let Some(ran) = self.fleet(&["wait", &name, "--timeout", "60s"]) else { return Ok(false) };
        let row = &ran.json()["tasks"][0];
        match row["state"].as_str() {
            None => return Err(Stuck(ran.stdout)),
            Some("retired") => return Ok(true),
            Some("done") => {}
            Some(_) => {
                self.tally.count("found lost or stopped, and resumed");
                self.fleet(&["resume", &name]);
                return Ok(false);
            }
        }
        let finished = self.logged("finished");
        let summary = (&row["summary"]).text().to_owned();
        let is_latest = summary == "nothing in hand" || finished.last() == Some(&summary);
        if !is_latest || !self.accepted.iter().all(|token| finished.contains(token)) {
            self.tally.fault(
                "false done",
                format!(
                    "{name} said {summary}, having finished {finished:?} of {:?}",
                    self.accepted
                ),
            );
        }
        Ok(true)
    }

    fn audit(&self) {
        let (name, world) = (&self.name, self.world);
        let row = world.row(&["report", name], 0);
        let refs: Vec<_> = row["rescue_refs"]
            .as_array()
            .unwrap()
            .iter()
            .chain([&row["branch"]])
            .map(|it| it.as_str().unwrap())
            .collect();
        let saved = world
            .sh(&format!("for ref in {}; do git ls-tree --name-only $ref; done", refs.join(" ")));
        for token in self.logged("wrote") {
            let archived = world
                .home
                .join(row["archive"].as_str().unwrap_or_default())
                .join(format!("{token}.ignored"));
            if !saved.lines().any(|file| file == token) || !archived.exists() {
                self.tally.fault("work lost", format!("{name} {token}"));
            }
        }
        if (&row["worktree"]).text().contains("/pool-") {
            self.tally.count("of which in a worktree from the pool");
        }
        if !self.logged("lacked").is_empty() {
            self.tally.fault("workers without set-up", name);
        }
        let finished = self.logged("finished");
        for token in self.accepted.iter().filter(|token| !finished.contains(token)) {
            self.tally.fault("messages lost", format!("{name} {token}"));
        }
        let mut seen = HashSet::new();
        for file in self.logged("received").into_iter().filter(|file| !seen.insert(file.clone())) {
            self.tally.fault("messages doubled", format!("{name} {file}"));
        }
    }

    fn persist(
        &mut self,
        goal: &str,
        mut attempt: impl FnMut(&mut Self) -> Result<bool, Stuck>,
    ) -> Result<(), Stuck> {
        for _ in 0..ATTEMPTS {
            if attempt(self)? {
                return Ok(());
            }
        }
        Err(Stuck(format!("cannot {goal}: {}", self.world.fleet(&["report", &self.name]).stdout)))
    }

    /// One command in three is killed at a random instant, unless it has ended by then.
    fn fleet(&mut self, args: &[&str]) -> Option<Ran> {
        self.killed_within(args, 200_000)
    }

    fn killed_within(&mut self, args: &[&str], micros: u64) -> Option<Ran> {
        let mut child = self.world.start(&[&["--json"], args].concat());
        if self.rng.u8(..3) == 0 {
            let deadline = Instant::now() + Duration::from_micros(self.rng.u64(..micros));
            while Instant::now() < deadline && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(500));
            }
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        if output.status.code().is_none() {
            self.tally.count("killed: commands");
            return None;
        }
        Some(output.into())
    }

    /// The row, once no half-made spawn can be behind it: `settle` waits for the task's lock.
    fn settled_status(&self) -> Option<Value> {
        self.world.fleet(&["settle", &self.name, "--json"]);
        let ran = self.world.fleet(&["status", &self.name, "--json"]);
        (ran.code == 0).then(|| ran.json()["tasks"][0].take())
    }

    fn logged(&self, what: &str) -> Vec<String> {
        let log = self.world.read_so_far(format!("logs/{}", self.name));
        log.lines().filter_map(|line| Some(line.strip_prefix(what)?.trim().to_owned())).collect()
    }

    fn token(&mut self) -> String {
        self.tokens += 1;
        format!("token-{}", self.tokens)
    }
}
