//! The board in a real tmux: keys in, screen out.

use crate::doubts::{CHEAT, project};
use crate::support::{WORK, World, assert_has, eventually, is_running};

const SMALL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (160, 40);
const ASKS: &str =
    "echo 'FLEET_WORKER_BLOCKED: which port should the server listen on in production?'";

#[test]
fn changes_appear_unasked_and_whoever_needs_the_person_comes_first() {
    let world = World::new();
    let board = world.window(SMALL, "fleet board");
    board.shows(&["No tasks."]);
    world.checked("docs");
    world.spawn("api", &format!("printf '\\033[31mred alert\\033[m\\n' >&2; gate go; {ASKS}"), &[]);
    board.shows(&["api", "running"]).shows(&["docs", "done", "checked", "shell", "+1 -0"]);
    assert_eq!(board.format("#{window_bell_flag}"), "0");

    world.open_gate("go");
    board
        .shows(&["which port should the server listen on in production?"])
        .shows(&["api needs you"]);
    assert_has(&board.screen().lines().nth(3).unwrap().to_owned(), "● api");
    eventually("the bell has rung", || board.format("#{window_bell_flag}") == "1");
    // The selection has stayed with its task.
    board.shows(&["▌", "docs"]).press(&["k"]).shows(&["red alert"]);
    assert!(
        ["\x1b[31mred alert", "\x1b[38;5;1mred alert"]
            .iter()
            .any(|red| board.styled().contains(red))
    );

    // A host's death records no event.
    world.fleet(&["send", "api", "echo live again >&2; gate never"]).exits(0);
    board.shows(&["live again"]);
    world.kill(&world.host_pid("api"));
    board.shows(&["api", "lost"]).shows(&["api has no pane"]);
    board.press(&["q"]).shows(&["ended with 0"]);
    assert_eq!(board.format("#{alternate_on} #{cursor_flag} #{mouse_any_flag}"), "0 1 0");
}

#[test]
fn keys_take_a_task_from_a_question_to_retirement() {
    let world = World::new();
    let check = "until [ -e ~/gate-check ]; do sleep 0.02; done; echo all is well";
    world.write("again-api", "put port.txt 8080; finish 'it listens on 8080'");
    world.write("review-api", "echo 'Nit: name the port.'; echo 'FLEET_REVIEW_APPROVED: fine'");
    world.row(&["spawn", "api", "--agent", "crew", "--prompt", ASKS, "--check", check], 0);
    let board = world.window(SMALL, "fleet board");
    board.shows(&["api", "blocked"]).press(&["m", "y"]).shows(&["✗ api: refused:"]);

    // A paste is text in a field, and nothing outside one. A draft outlives its field.
    board
        .paste("xyq")
        .press(&["s", "Use "])
        .paste("$(8080)\n'only'")
        .shows(&["Send to api: Use $(8080)↵'only'"]);
    board
        .press(&["C-c"])
        .hides("Send to")
        .press(&["s", "Enter"])
        .shows(&["api", "done", "claimed"]);
    assert!(world.read("seen/again-api-1").starts_with("Use $(8080)\n'only'\n"));

    // It answers while the check runs.
    board.press(&["v"]).shows(&["api", "verifying…"]);
    board.press(&["?"]).shows(&["jump to its pane"]).press(&["Space"]).hides("jump to its pane");
    board
        .press(&["Tab", "Tab"])
        .shows(&["+8080"])
        .press(&["BTab"])
        .hides("+8080")
        .shows(&["│ FLEET_WORKER_DONE: it listens"]);
    world.open_gate("check");
    board.shows(&["✓ api: checked at"]).press(&["Right", "Right"]).shows(&["│ all is well"]);
    board.press(&["r", "Tab"]).shows(&["api", "approved"]).shows(&["Nit: name the port."]);

    board.press(&["m"]).shows(&["Merge api", "y/n"]).press(&["Enter"]).hides("y/n");
    assert_eq!(world.status("api")["state"], "done");
    board.press(&["m", "y"]).shows(&["✓ api: merged into main"]);
    assert_eq!(world.sh("cat port.txt"), "8080");
    board
        .press(&["x"])
        .shows(&["Retire api?"])
        .press(&["y"])
        .shows(&["No tasks."])
        .shows(&["✓ api: retired"]);
}

#[test]
fn one_key_lands_a_task_and_clears_it_away_and_unmerged_work_keeps_its_branch() {
    let world = World::new();
    world.spawn("broken", WORK, &["--check", "false"]);
    world.rest("broken", 0);
    let board = world.window(LARGE, "fleet board");
    board.shows(&["▌", "broken", "claimed"]).press(&["M"]).shows(&["✗ broken: refused:"]);
    assert!(world.worktree("broken").exists());
    world.row(&["retire", "broken", "--abandon", "--delete-branch"], 0);

    world.checked("unmerged");
    board.shows(&["▌", "unmerged", "checked"]).press(&["X"]).shows(&["delete its branch if"]);
    board.press(&["y"]).shows(&["unmerged: retired; its branch stays: its target lacks its work"]);

    world.spawn("good", WORK, &["--check", "true"]);
    board.shows(&["▌", "good", "claimed"]).press(&["M"]);
    board.shows(&["✓ good: merged and retired; its branch is deleted"]).shows(&["No tasks."]);
    assert_has(&world.sh("git log -1 --format=%s"), "Merge good");
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), "fleet/unmerged\nmain");

    world.checked("next");
    board.shows(&["▌", "next", "checked"]).press(&["M"]).shows(&["Merge next, retire it", "y/n"]);
    let spawn = ["spawn", "child", "--base", "next", "--agent", "shell", "--prompt", WORK];
    assert_has(&world.fleet(&spawn).exits(0).stdout, "target    fleet/next");
    board.shows(&["on next · "]);
}

#[test]
fn what_was_started_goes_on_when_the_boards_terminal_closes() {
    let world = World::new();
    world.spawn(
        "t",
        WORK,
        &["--check", "touch ~/checking; until [ -e ~/gate-check ]; do sleep 0.02; done"],
    );
    let board = world.window(SMALL, "exec fleet board");
    board.shows(&["t", "claimed"]).press(&["v"]);
    eventually("the check runs", || world.home.join("checking").exists());
    let pid = board.format("#{pane_pid}");
    world.tmux(&["kill-pane", "-t", &board.pane]);
    eventually("the board has ended", || !is_running(&pid));
    world.open_gate("check");
    eventually("it is checked", || world.status("t")["verdict"] == "checked");
}

#[test]
fn two_hundred_tasks_scroll_filter_and_survive_any_size() {
    let world = World::new();
    let task = |number: usize| {
        let after = if number == 0 { String::new() } else { format!("'t{:03}'", (number - 1) / 2) };
        format!("[tasks.t{number:03}]\nprompt = \"{ASKS}\"\nafter = [{after}]\n")
    };
    let plan = world
        .write("plan.toml", format!("agent = 'crew'\n{}", (0..200).map(task).collect::<String>()));
    world.fleet(&["run", &plan]).exits(4);
    let board = world.window(SMALL, "fleet board");
    board.shows(&["t000 needs you · 199 planned"]).shows(&["1 of 200"]);
    board.press(&["G"]).shows(&["▌", "t199", "planned"]).shows(&["200 of 200"]);
    for size in [(1, 1), (20, 5), (300, 3), (5, 90)] {
        board.resize(size).press(&["?", "Space", "s", "C-c", "n", "C-c", "3", "1"]);
    }
    board.resize(LARGE).shows(&["╮╭", "t199", "Pane", "Findings"]).shows(&["▌", "t199"]);
    board.resize(SMALL).hides("╮╭").shows(&["▌", "t199"]).shows(&["? help", "q quit"]);
    board.press(&["/", "T04 planned", "Enter"]).shows(&["▌", "t0"]).shows(&["of 30"]);
    board.press(&["/", "zzz"]).shows(&["No task matches"]).press(&["Escape"]).shows(&["of 200"]);
    board.press(&["2", "g"]).shows(&["├─ t001"]).shows(&["│  ├─ t003"]);
}

#[test]
fn a_workers_escape_sequences_stay_text() {
    let world = World::new();
    let tricks = r"\033[2J\033]0;owned\007\033[?1049l\033[31mred\302\2331A\342\200\256 end";
    world.spawn("t", &format!("printf '{tricks}\\n' > f; git add f; git commit -qm f; printf 'FLEET_WORKER_BLOCKED: {tricks}'"), &["--check", "cat f"]);
    world.rest("t", 4);
    world.fleet(&["verify", "t"]);
    let board = world.window(LARGE, "fleet board");
    let title =
        board.shows(&["▌", "�[2J�]0;owned��[?1049l�[31mred�1A� end"]).format("#{pane_title}");
    board
        .press(&["Tab"])
        .shows(&["│ FLEET_WORKER_BLOCKED: �[2J"])
        .press(&["Tab"])
        .shows(&["1 +�[2J"]);
    board.press(&["Tab"]).shows(&["`cat f` passed"]).shows(&["fleet", "1 Tasks"]);
    assert_ne!(title, "owned");
    assert_eq!(board.format("#{pane_title} #{alternate_on}"), format!("{title} 1"));
}

#[test]
fn no_color_is_honoured_and_nothing_is_written_while_nothing_changes() {
    let world = World::new();
    world.spawn("t", &format!("printf '\\033[31mred alert\\033[m\\n' >&2; {ASKS}"), &[]);
    world.rest("t", 4);
    // Notes each time that the board asks git for the tasks' commits.
    world.write(
        "bin/git",
        format!(
            "#!/bin/sh\necho \"$*\" >> ~/git-calls\nexec {} \"$@\"",
            world.sh("command -v git")
        ),
    );
    world.sh("chmod +x ~/bin/git");
    let board = world.window(SMALL, "NO_COLOR=1 fleet board");
    let styled = board.shows(&["red alert"]).shows(&["▌● t"]).styled();
    let mut codes =
        styled.split("\x1b[").skip(1).flat_map(|rest| rest.split('m').next().unwrap().split(';'));
    assert!(
        codes.all(|code| !matches!(code.parse().unwrap_or(0), 30..=38 | 40..=48 | 90..)),
        "{styled:?}"
    );

    let output = world.home.join("output").display().to_string();
    world.tmux(&["pipe-pane", "-t", &board.pane, &format!("cat > {output}")]);
    let readings = || world.read_so_far("git-calls").matches("cat-file --batch-check").count();
    let before = readings();
    eventually("it has read the table twice more", || readings() >= before + 2);
    // Only its age could have changed, after a minute on a very slow machine.
    assert!(
        world.read_so_far("output").is_empty() || !board.screen().contains("<1m"),
        "{:?}",
        world.read_so_far("output")
    );
    board.press(&["?"]);
    eventually("a change is written", || world.read_so_far("output").contains("Keys"));
}

#[test]
fn it_shows_all_repositories_and_the_profiles() {
    let world = World::new();
    world.configure("routing = ['Small tasks go to night']\n[profiles.night]\nagent = 'shell'");
    world.checked("here");
    world.sh(&format!(
        "git clone -q . ../other; cd ../other; fleet spawn there --agent shell --prompt \"{}\"",
        WORK.replace('$', "\\$")
    ));
    let board = world.window(SMALL, "fleet board");
    board
        .shows(&["here", "checked"])
        .hides("there")
        .press(&["a"])
        .shows(&["other/there", "claimed"]);
    board.press(&["G", "v"]).shows(&["other/there", "checked"]);
    board.press(&["3"]).shows(&["night", "shell", "unknown"]).shows(&["Small tasks go to night"]);
    world.window(SMALL, "cd /; fleet board").shows(&["app/here"]).shows(&["other/there"]);

    assert_has(&world.fleet(&["board"]).exits(2).stderr, "needs a terminal");
    assert_eq!(world.row(&["board"], 0)["name"], "here");
}

#[test]
fn enter_jumps_to_the_pane_from_a_popup_and_from_outside_tmux() {
    let world = World::new();
    world.spawn("t", &format!("echo inside the worker >&2; {ASKS}"), &[]);
    world.rest("t", 4);
    let outside = world.window(LARGE, "env -u TMUX -u TMUX_PANE fleet board");
    outside.shows(&["▌● t"]).press(&["Enter"]).hides("1 Tasks").shows(&["inside the worker"]);
    outside
        .press(&["C-b", "d"])
        .shows(&["1 Tasks"])
        .shows(&["▌● t"])
        .press(&["q"])
        .shows(&["ended with 0"]);

    let repo = world.repo.to_str().unwrap();
    world.tmux(&[
        "bind-key",
        "F",
        "display-popup",
        "-E",
        "-w",
        "90%",
        "-h",
        "90%",
        "-d",
        repo,
        "fleet board",
    ]);
    let client = world.window(LARGE, "env -u TMUX tmux -u new-session 'echo my shell; cat'");
    client.shows(&["my shell"]).press(&["C-b", "F"]).shows(&["▌● t"]);
    client.press(&["Enter"]).hides("1 Tasks").hides("my shell").shows(&["inside the worker"]);
}

#[test]
fn a_task_is_started_stepped_into_and_merged_without_leaving_the_board() {
    let world = World::new();
    world.script("bin/my-editor", "echo \"$PWD $*\" > ~/edited");
    let board = world.window(SMALL, "SHELL=sh EDITOR=false VISUAL='my-editor -w' fleet board");
    // A prompt that could not be used is kept.
    world.configure("agent = 'nobody'");
    board
        .shows(&["Press n"])
        .press(&["n", "put greeting hi; finish", "Enter"])
        .shows(&["✗", "nobody"]);
    world.configure("agent = 'crew'");
    board.press(&["n"]).shows(&["New task in app: put greeting hi; finish"]).press(&["Enter"]);
    board.shows(&["✓", ": started"]).shows(&["n new", "q quit"]).shows(&["▌", "done", "claimed"]);
    let name = world.row(&["status"], 0)["name"].as_str().unwrap().to_owned();
    let worktree = world.worktree(&name).display().to_string();

    board.press(&["e"]);
    eventually("the editor has run", || {
        world.read_so_far("edited").trim() == format!("{worktree} -w .")
    });
    eventually("the board is back", || board.format("#{alternate_on} #{mouse_any_flag}") == "1 1");
    board.press(&["t"]).hides("1 Tasks");
    eventually("the mouse is released", || board.format("#{mouse_any_flag}") == "0");
    board.press(&["echo \"it says $(cat greeting)\"", "Enter"]).shows(&["it says hi"]);
    board.press(&["exit", "Enter"]).shows(&["1 Tasks"]);

    board.press(&["m", "y"]).shows(&["✓", "merged into main"]);
    assert_eq!(world.sh("cat greeting"), "hi");
    board.hides("✓");
}

#[test]
fn ctrl_c_in_the_editor_does_not_close_the_board() {
    let world = World::new();
    world.checked("t");
    let board = world.window(SMALL, "EDITOR='echo editing; cat; :' exec fleet board");
    board.shows(&["▌", "t"]).press(&["e"]).shows(&["editing"]).press(&["C-c"]);
    board.shows(&["✗ `echo editing; cat; :` ended with"]).press(&["?"]).shows(&["Keys"]);
}

#[test]
fn the_list_shows_predicted_conflicts_and_a_stale_base() {
    let world = World::new();
    world.built("one", "put same 1", &[]);
    world.built("two", "put same 2", &[]);
    let board = world.window((100, 24), "fleet board");
    board.shows(&["conflicts with two"]).shows(&["conflicts with one"]).shows(&["AGENT"]);
    board.hides("PROFILE").hides("BEHIND");

    world.configure("[profiles.night]\nagent = 'crew'");
    world.built("three", "put other 3", &["--profile", "night"]);
    world.fleet(&["merge", "one"]).exits(0);
    board.shows(&["AGENT", "PROFILE", "BEHIND"]).shows(&["three", "crew", "night", "↓"]);
    board.shows(&["conflicts with main"]).hides("conflicts with one");
    let behind = |command| {
        let table = world.json(&[command], 0);
        let mut rows = table["tasks"].as_array().unwrap().iter();
        rows.find(|row| row["name"] == "three").unwrap()["behind"].as_u64()
    };
    assert_eq!((behind("status"), behind("board")), (Some(2), Some(2)));
    board.click("three").shows(&["▌", "three"]).press(&["u"]).shows(&["✓ three: up to date"]);
    assert_eq!(world.sh_in(&world.worktree("three"), "cat same"), "1");
}

#[test]
fn doubts_are_shown_before_they_are_accepted() {
    let world = project("strict = true");
    let script = format!("{CHEAT}; finish");
    world.row(&["spawn", "t", "--agent", "crew", "--prompt", &script], 0);
    let board = world.window(SMALL, "fleet board");
    board.shows(&["t", "claimed"]).press(&["A"]).shows(&["It has no open doubt"]);
    board.press(&["v"]).shows(&["● t: checked at", "with 1 open doubt; it cannot land yet"]);
    board.shows(&["A accept doubts"]).press(&["A"]).shows(&["Accept these doubts about t at"]);
    board.shows(&[" tests_changed: it changed or removed test lines"]).press(&["n"]).hides("y/n");
    assert_eq!(world.status("t")["doubts"][0]["status"], "open");
    board.press(&["A", "y"]).shows(&["✓ t: doubts accepted"]);
    assert_eq!(world.status("t")["doubts"][0]["status"], "accepted");
}

#[test]
fn a_checkout_that_is_being_filled_has_no_changes() {
    let world = World::new();
    world.write("app/.gitattributes", "slow filter=slow\n");
    world.sh("seq 500 > slow; git add .; git commit -qm slow");
    world.sh("git config filter.slow.smudge \
        'touch ~/filling; until [ -e ~/gate-fill ]; do sleep 0.02; done; cat'");
    let mut spawn = world.start(&["spawn", "t", "--agent", "shell", "--prompt", WORK]);
    eventually("the checkout has begun", || world.home.join("filling").exists());
    let board = world.window(SMALL, "fleet board");
    board.shows(&["▌", "t"]).press(&["Tab", "Tab"]).shows(&["No changes."]).hides(" -5");
    world.open_gate("fill");
    assert!(spawn.wait().unwrap().success());
    board.shows(&["t", "claimed", "+1 -0"]);
}

#[test]
fn a_light_terminal_gets_no_yellow() {
    let world = World::new();
    world.spawn("t", ASKS, &[]);
    let has_yellow = |line: &str| {
        let styled = world.window(SMALL, line).shows(&["t needs you"]).styled();
        ["\x1b[33m", "\x1b[38;5;3m"].iter().any(|yellow| styled.contains(yellow))
    };
    assert!(has_yellow("fleet board"));
    assert!(!has_yellow("COLORFGBG='0;15' fleet board"));
    // tmux answers the board's question with these colours.
    assert!(!has_yellow("tmux set -w window-style 'fg=#000000,bg=#ffffff'; fleet board"));
}
