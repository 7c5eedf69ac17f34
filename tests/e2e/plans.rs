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
