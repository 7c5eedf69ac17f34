//! A run that waits while tasks need a person.

use std::fs::File;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::run::{outcomes, plan};
use crate::run_bounds::real_task;
use crate::support::github::READY;
use crate::support::{Agent, World, assert_has, eventually};
use crate::tickets::with_tickets;

const BLOCKED: &str = "echo FLEET_WORKER_BLOCKED: which port";

/// A `fleet run --stay`, whose progress goes to a file.
struct Staying<'a> {
    world: &'a World,
    process: Child,
}

impl<'a> Staying<'a> {
    fn start(world: &'a World, args: &[&str]) -> Self {
        let args = [&["run", "--stay", "--json"], args].concat();
        let progress = File::create(world.home.join("progress")).unwrap();
        let mut command = world.command(world.program.to_str().unwrap(), &args);
        Self { world, process: command.stdout(Stdio::piped()).stderr(progress).spawn().unwrap() }
    }

    #[track_caller]
    fn says(&self, text: &str) {
        eventually(&format!("the run says {text:?}"), || {
            self.world.read("progress").contains(text)
        });
    }

    #[track_caller]
    fn ends(mut self, code: i32) -> Value {
        eventually("the run has ended", || self.process.try_wait().unwrap().is_some());
        assert_eq!(self.process.wait().unwrap().code(), Some(code));
        serde_json::from_reader(self.process.stdout.take().unwrap()).unwrap()
    }
}

/// A run that stays would outlive a test that has failed.
impl Drop for Staying<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("--- progress\n{}", self.world.read_so_far("progress"));
        }
    }
}

/// The names of the events that have made a task need the user.
fn calls_for_user(world: &World) -> Vec<Value> {
    let events = world.fleet(&["events", "--json"]).stdout;
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|it| it["needs_you"] == true).map(|mut it| it["event"].take()).collect()
}

#[test]
fn it_goes_on_after_send_repair_and_resume_and_says_each_need_once() {
    let world = World::new();
    let tasks = [
        ("asks", BLOCKED, ""),
        ("behind", "put behind x; finish", "after = ['asks']"),
        ("fails", "put fails x; finish", "checks = ['test -e mended']"),
        ("stranded", "put stranded x; finish", "after = ['fails']"),
        ("hangs", "gate never", ""),
    ];
    let plan = plan(&world, "", &tasks);
    world.write("again-fails", "[ $nth = 3 ] && put mended x; finish");
    world.write("again-hangs", "put hangs x; finish");
    let run = Staying::start(&world, &[&plan]);
    eventually("hangs is at work", || world.turns("build hangs") == 1);
    world.row(&["settle", "hangs", "--force"], 0);
    run.says("asks: needs you: blocked: which port\n  next: fleet send asks TEXT");
    run.says("hangs: needs you: stopped: settled in mid-turn");
    run.says("next: fleet repair fails --retry");
    eventually("its worker is settled", || world.status("fails")["alive"] == false);
    assert_has(&world.row(&["next", "fails"], 0)["question"], "fleet repair fails --retry");

    world.row(&["send", "asks", "put port 80; finish"], 0);
    world.reaches("behind", "merged");
    world.row(&["resume", "hangs"], 0);
    world.reaches("hangs", "merged");
    world.row(&["repair", "fails", "--retry"], 0);
    assert_eq!(run.ends(0)["run"]["command"], Value::Null);
    assert_eq!(world.read("progress").matches("needs you").count(), 3);
}

#[test]
fn it_ends_once_no_answer_could_move_a_task() {
    let world = World::new();
    let plan = plan(&world, "", &[("a", BLOCKED, ""), ("b", "finish", "after = ['a']")]);
    let run = Staying::start(&world, &[&plan]);
    run.says("a: needs you");
    world.row(&["retire", "a", "--abandon"], 0);
    assert_eq!(outcomes(&run.ends(4)), "a failed, b stranded");
}

#[test]
fn a_merge_is_tried_again_when_the_users_files_are_out_of_its_way_and_not_before() {
    let world = World::new();
    let head = "review = false\nchecks = ['echo $FLEET_TASK >> ~/checked']";
    let tasks = [("t", "put README new; put added x; finish", ""), ("other", BLOCKED, "")];
    let plan = plan(&world, head, &tasks);
    world.sh("echo mine >> README; echo mine > added");
    let run = Staying::start(&world, &[&plan]);
    run.says("t: needs you: main cannot be moved");

    // One obstacle is left, while the run makes all the passes that another task takes.
    world.sh("rm added; echo mine > unrelated");
    world.row(&["send", "other", "put other x; finish"], 0);
    world.reaches("other", "merged");
    assert_eq!(world.fleet(&["events"]).stdout.matches("merge_obstructed").count(), 1);

    world.sh("git checkout -q README");
    run.ends(0);
    assert_eq!(world.sh("cat README unrelated | xargs"), "new mine");
}

#[test]
fn a_task_that_cannot_start_is_tried_again_on_request() {
    let world = World::new();
    let tasks = [("a", BLOCKED, ""), ("b", "put b x; finish", "after = ['a']\nbranch = 'wanted'")];
    let run = Staying::start(&world, &[&plan(&world, "", &tasks)]);
    run.says("a: needs you");
    world.sh("git branch wanted");
    world.row(&["send", "a", "put a x; finish"], 0);
    run.says("next: fleet repair b --retry");
    assert_has(&world.row(&["wait"], 4)["summary"], "its start step keeps failing");
    world.sh("git branch -D wanted");
    assert_has(&world.fleet(&["repair", "b", "--retry"]).exits(0).stdout, "the run tries it again");
    run.ends(0);
}

#[test]
fn a_step_that_keeps_failing_calls_the_user_once_and_is_shown_after_the_run() {
    let world = World::new();
    let takes_branch = "git branch wanted; put a x; finish";
    let tasks =
        [("a", takes_branch, ""), ("b", "put b x; finish", "after = ['a']\nbranch = 'wanted'")];
    let plan = plan(&world, "", &tasks);
    assert_eq!(outcomes(&world.json(&["run", &plan], 4)), "a merged, b needs-you");

    // With no run to try the step again, a retry is refused and changes nothing.
    world.row(&["repair", "b", "--retry"], 3);
    let row = world.status("b");
    assert_eq!(row["state"], "planned");
    assert_has(&row["summary"], "its start step keeps failing: ");
    assert_has(&row["summary"], "wanted");
    let question = world.row(&["next", "b"], 0)["question"].take();
    assert_has(&question, "wanted");
    assert_has(&question, "--retry b");
    assert_has(&world.fleet(&["status", "--line"]).stdout, "b needs you");
    assert_eq!(calls_for_user(&world), ["step_failed"]);

    world.sh("git branch -D wanted");
    assert_eq!(outcomes(&world.json(&["run", &plan], 0)), "a merged, b merged");
}

#[test]
fn a_start_that_a_hook_keeps_failing_is_announced_once() {
    let world = World::new();
    let hook = world.script("app/.git/hooks/post-checkout", "exit 1");
    let tasks = [("a", "put a x; finish", ""), ("b", "put b x; finish", "after = ['a']")];
    let run = Staying::start(&world, &[&plan(&world, "", &tasks)]);
    run.says("next: fleet repair a --retry");
    assert_eq!(calls_for_user(&world), ["step_failed"]);
    let progress = world.read("progress");
    assert!(
        progress.matches("needs you").count() == 1 && !progress.contains("not merged"),
        "{progress}"
    );
    std::fs::remove_file(hook).unwrap();
    world.row(&["repair", "a", "--retry"], 0);
    run.ends(0);
}

#[test]
fn a_merge_that_a_hook_refuses_is_announced_once_and_tried_again_on_request() {
    let world = World::new();
    let refuses_main = "[ $1 != prepared ] || ! grep -q refs/heads/main";
    let hook = world.script("app/.git/hooks/reference-transaction", refuses_main);
    let run = Staying::start(&world, &[&plan(&world, "", &[("t", "put t x; finish", "")])]);
    eventually("the run has tried twice", || {
        world.fleet(&["events"]).stdout.matches("merge_obstructed").count() == 2
    });
    assert_eq!(calls_for_user(&world), ["merge_obstructed"]);
    std::fs::remove_file(hook).unwrap();
    world.row(&["repair", "t", "--retry"], 0);
    run.ends(0);
}

#[test]
fn a_merged_task_that_cannot_be_retired_is_named_in_the_account_and_needs_nobody() {
    let world = World::new();
    world.configure("retire = 'auto'");
    let plan = plan(&world, "", &[("t", "git worktree lock .; put t x; finish", "")]);
    let ran = world.fleet(&["run", &plan, "--stay"]).exits(0);
    assert_has(&ran.stdout, "but not cleaned up: the worktree is locked");
    assert!(!ran.stderr.contains("needs you"), "{}", ran.stderr);
}

fn it_goes_on_when_a_prompt_is_approved_in_the_pane(agent: Agent) {
    let world = World::new().with_agents();
    let task = real_task("t", "ask: touch ~/approved", "checks = ['true']\nreview = false");
    let plan = world.write("plan.toml", format!("agent = '{}'\n{task}", agent.name()));
    let run = Staying::start(&world, &[&plan]);
    run.says("next: fleet attach t");
    assert!(!world.home.join("approved").exists());
    // Claude Code ignores keys for a moment after it opens a dialog.
    eventually("the prompt is answered", || {
        world.status("t")["state"] != "waiting" || {
            world.press("t", &["Enter"]);
            false
        }
    });
    run.ends(0);
    assert!(world.home.join("approved").exists());
}

#[test]
fn a_parked_ticket_goes_on_when_it_is_labelled_again_and_is_given_up_when_it_is_closed() {
    let (world, github) = with_tickets("[ship]\npoll = '0.1s'", &["One", "Blocked by #1", "Three"]);
    world.write("build-issue-1", BLOCKED);
    world.write("build-issue-3", BLOCKED);
    world.write("again-issue-1", "put 1.txt done; finish");
    let run = Staying::start(&world, &["--issues"]);
    run.says("next: answer on #1, label it ready-for-agent again\n");
    run.says("next: answer on #3");
    github.edit(1, |it| it.labels.push(READY.into()));
    world.reaches("issue-2", "merged");
    github.edit(3, |it| it.is_open = false);
    let ending = run.ends(4);
    assert_eq!(outcomes(&ending), "issue-1 merged, issue-2 merged, issue-3 parked");
    assert_has(&ending["tasks"][2]["reason"], "it is closed");
}

#[test]
fn a_parked_ticket_that_is_deleted_is_given_up() {
    let (world, github) = with_tickets("[ship]\npoll = '0.1s'", &["One"]);
    world.write("build-issue-1", BLOCKED);
    let run = Staying::start(&world, &["--issues"]);
    run.says("next: answer on #1");
    github.state().issues.remove(&1);
    assert_has(&run.ends(4)["tasks"][0]["reason"], "it no longer exists");
}

#[test]
fn it_goes_on_when_a_person_merges_the_pull_request() {
    let (world, github) = with_tickets("[ship]\npoll = '0.1s'", &["One"]);
    github.state().ci = "echo success".into();
    let run = Staying::start(&world, &["--issues", "--land", "pr"]);
    run.says("is yours to merge");
    let number = world.status("issue-1")["pull_request"]["number"].as_u64().unwrap();
    github.state().merge(number.try_into().unwrap(), true);
    assert_eq!(outcomes(&run.ends(0)), "issue-1 merged");
}

#[test]
fn it_is_the_default_only_for_a_person_at_a_terminal() {
    let world = World::new();
    let plan = plan(&world, "", &[("t", BLOCKED, "")]);
    for line in [
        format!("fleet run {plan} --no-stay"),
        format!("fleet run {plan} --json"),
        format!("fleet run {plan} > ~/result"),
        format!("fleet run {plan} < /dev/null"),
        format!("CLAUDECODE=1 fleet run {plan}"),
    ] {
        world.window((200, 40), &line).shows(&["ended with 4"]);
    }
    world.configure("[run]\nstay = false");
    world.window((200, 40), &format!("fleet run {plan}")).shows(&["ended with 4"]);

    world.configure("");
    let window = world.window((200, 40), &format!("fleet run {plan}"));
    window.shows(&["next: fleet send t TEXT"]).shows(&["0 of 1 merged, and waiting for you"]);
    world.row(&["send", "t", "put t x; finish"], 0);
    window.shows(&["ended with 0"]).shows(&["The run finished after", "with 1 of 1 merged."]);
}

crate::for_both_agents!(it_goes_on_when_a_prompt_is_approved_in_the_pane);
