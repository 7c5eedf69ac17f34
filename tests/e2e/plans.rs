//! What `fleet run` makes of a plan before it starts anything.

use serde_json::json;

use crate::support::{Text, World, assert_has};

#[test]
fn a_dry_run_draws_the_graph_and_writes_nothing() {
    let world = World::new();
    world.configure("[profiles.x]\nagent = 'crew'\n[profiles.y]\nagent = 'crew'");
    world.write("plans/b.md", "put b b; finish");
    let text = "agent = 'crew'\n[tasks.z]\nprompt = 'put z z; finish'\n[tasks.b]\nbrief = 'b.md'\nafter = ['z']\n";
    let plan = world.write("plans/plan.toml", text);
    let drawn = world.fleet(&["run", &plan, "--dry-run"]).exits(0).stdout;
    assert_has(&drawn, "z     planned  crew   x");
    assert_has(&drawn, "└─ b  planned  crew   y");
    assert!(!world.home.join(".local").exists());

    let digest = || world.json(&["run", &plan, "--dry-run"], 0)["digest"].take();
    let approved = digest();
    world.write("plans/plan.toml", format!("\u{feff}# A comment\n{text}").replace('\n', "\r\n"));
    assert_eq!(digest(), approved);
    world.write("plans/b.md", "put b other; finish");
    let refused = world.json(&["run", &plan, "--approval", (&approved).text()], 3);
    assert_eq!(refused["error"]["code"], "plan_changed");
    world.assert_no_trace();
    world.json(&["run", &plan, "--approval", (&digest()).text()], 0);
}

#[test]
fn a_mistake_is_refused_with_its_line_before_anything_starts() {
    let world = World::new();
    for (rest, said) in [
        (
            "after = ['b']\n[tasks.b]\nprompt = 'x'\nafter = ['a']",
            "line 6: there is a cycle: a after b after a",
        ),
        ("after = [\n'god']", "line 7: the plan has no task named \"god\""),
        ("[tasks.b]\nbrief = 'missing.md'", "line 7: cannot read"),
        ("[tasks.b]", "line 6: the task b needs either `brief` or `prompt`"),
        ("[tasks.'b c']\nprompt = 'x'", "line 6: \"b c\" cannot name a task"),
        ("aftre = []", "line 6: unknown key `aftre`; the nearest is `after`"),
        ("agent = 'nobody'", "line 4: the task a: there is no agent named"),
        ("checks = [' ']", "line 4: the task a: a check is empty"),
        ("branch = 'a b'", "line 4: the task a: \"a b\" is not a valid branch name"),
        ("reviewer = 'nobody'", "there is no agent named"),
        ("review = false", "a has neither checks nor a review"),
    ] {
        let plan = world.write(
            "plan.toml",
            format!("agent = 'crew'\n[tasks.good]\nprompt = 'x'\n[tasks.a]\nprompt = 'x'\n{rest}"),
        );
        assert_has(&world.json(&["run", &plan], 1)["error"]["message"], said);
    }
    let plan = world.write("plan.toml", "into = 'mian'\n[tasks.a]\nprompt = 'x'");
    assert_has(&world.json(&["run", &plan], 1)["error"]["message"], "mian");
    world.assert_no_trace();

    world.checked("a");
    let plan = world.write("plan.toml", "[tasks.a]\nprompt = 'x'\nagent = 'crew'");
    assert_eq!(world.json(&["run", &plan], 1)["error"]["code"], "name_in_use");
}

#[test]
fn it_warns_if_workers_can_stop_at_permission_prompts() {
    let world = World::new();
    let plan =
        world.write("plan.toml", "agent = 'claude'\nreviewer = 'codex'\n[tasks.a]\nprompt = 'x'");
    let warnings = || world.fleet(&["run", &plan, "--dry-run"]).exits(0).stderr;
    assert_has(&warnings(), "--unattended");
    assert_has(&warnings(), "codex (on-request, workspace-write) can stop");
    world.configure("[permissions]\nclaude = 'dontAsk'\ncodex = 'never'");
    assert_eq!(warnings(), "");
}

#[test]
fn an_edited_plan_changes_only_what_has_not_started() {
    let world = World::new();
    let head = "agent = 'crew'\n[tasks.a]\nprompt = 'echo FLEET_WORKER_BLOCKED: why'\n";
    let plan = world.write("plan.toml", format!("{head}[tasks.b]\nprompt = 'put b old; finish'\nafter = ['a']\n[tasks.c]\nprompt = 'x'\nafter = ['a']"));
    world.json(&["run", &plan], 4);
    let row = world.status("b");
    assert_eq!(
        (&row["state"], &row["worktree"], &row["port"]),
        (&json!("planned"), &json!(null), &json!(null))
    );
    for (command, code) in [
        (&["send", "b", "x"][..], 3),
        (&["verify", "b"], 3),
        (&["merge", "b"], 3),
        (&["retire", "b"], 3),
        (&["diff", "b"], 1),
        (&["attach", "b"], 1),
    ] {
        world.fleet(command).exits(code);
    }
    world.write(
        "plan.toml",
        format!("{head}[tasks.b]\nprompt = 'put b new; finish'\nafter = ['a']"),
    );
    world.fleet(&["send", "a", "put a a; finish"]).exits(0);
    world.sh("git switch -qc elsewhere");
    world.json(&["run", &plan], 0);
    assert_eq!(world.sh("git show main:b"), "new");
    assert_eq!(world.status("c")["state"], "retired");
}

#[test]
fn three_hundred_tasks_that_share_a_large_brief_fit_in_a_gigabyte() {
    let world = World::new();
    let brief = "A line of a very long brief, which is here for its size alone.\n".repeat(64_000);
    world.write("brief.md", &brief);
    let first =
        "agent = 'crew'\n[tasks.t0]\nprompt = 'echo FLEET_WORKER_BLOCKED: why'\n".to_owned();
    let later = (1..=300).map(|number| {
        format!("[tasks.t{number}]\nbrief = 'brief.md'\nafter = ['t{}']\n", number - 1)
    });
    world.write("plan.toml", first + &later.collect::<String>());
    // macOS does not enforce this limit.
    let limit = if cfg!(target_os = "linux") { "ulimit -v 1000000" } else { "true" };
    let run_until_blocked = || {
        assert_eq!(world.sh(&format!("{limit}; fleet run ~/plan.toml >&2 || echo $?")), "4");
    };
    run_until_blocked();
    let events = world.fleet(&["events", "--json"]).stdout;
    run_until_blocked();
    assert_eq!(world.fleet(&["events", "--json"]).stdout, events);

    let edited = format!("Edited.\n{brief}");
    world.write("brief.md", &edited);
    world.write("build-t1", "put b x; finish");
    world.write("build-t2", "echo FLEET_WORKER_BLOCKED: why");
    world.fleet(&["send", "t0", "put a x; finish"]).exits(0);
    run_until_blocked();
    assert_eq!(world.status("t1")["state"], "merged");
    assert!(world.read("seen/build-t2-1").starts_with(&edited));
    let kilobytes = world.sh("du -kc ~/.local/state/fleet/ledger.sqlite* | tail -1 | cut -f1");
    assert!(kilobytes.parse::<u32>().unwrap() < 50_000, "the ledger takes {kilobytes} kB");
}
