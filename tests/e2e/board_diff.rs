//! The board's Diff tab in a real tmux: its files, its colours, the mouse, and comments on its lines.

use std::fs;

use crate::support::{World, assert_has, eventually};

const SMALL: (u16, u16) = (80, 24);

/// A task `t` that has changed line 2 of `app.py`, and added `notes.txt` with 60 lines.
fn world_with_changes() -> World {
    let world = World::new();
    world.write("app/app.py", "def greet(name):\n    return 'helo'\n\nprint(greet('you'))\n");
    world.sh("git add .; git commit -qm app");
    let script = "sed s/helo/hello/ app.py > new; mv new app.py; \
        seq 60 | sed 's/.*/note & of many/' > notes.txt; git add .; git commit -qm work";
    world.built("t", script, &[]);
    world.write("again-t", "finish");
    world
}

#[test]
fn comments_survive_edits_quitting_and_a_failed_send_and_go_as_one_follow_up() {
    let world = world_with_changes();
    let board = world.window(SMALL, "fleet board");
    board.shows(&["▌", "t"]).press(&["d"]).shows(&["▌", "2 -    return 'helo'"]);
    board.press(&["c", "Was this a typo", "Enter", "j", "c", "Wrong", "Enter"]).shows(&["┃ Wrong"]);
    board.press(&["c"]).shows(&["Comment on app.py:2: Wrong"]);
    board
        .press(&["C-u", "Use $(name) {{ here }}", "Enter"])
        .shows(&["┃ Use $(name)"])
        .hides("Wrong");
    board
        .press(&["}", "c"])
        .shows(&["Comment on notes.txt:1:"])
        .press(&["C-c"])
        .hides("Comment on");
    board.press(&["{", "c"]).shows(&["Comment on app.py:2: Was this a typo"]).press(&["C-c"]);
    board
        .press(&["]", "c", "Not this", "Enter"])
        .shows(&["┃ Not this"])
        .press(&["D"])
        .hides("Not this");
    board.press(&["j", "c", "Say more", "Enter"]).shows(&["┃ Say more"]);

    // One commented line moves down, and another changes.
    let worktree = world.worktree("t");
    world.sh_in(
        &worktree,
        "{ echo 'import os'; cat app.py; } > new; mv new app.py; \
        sed 's/^note 2 .*/second/' notes.txt > new; mv new notes.txt",
    );
    board.shows(&["2 +second"]).press(&["g"]).shows(&["notes.txt:2 has changed", "note 2 of many"]);
    board.shows(&["3 +    return 'hello'"]).shows(&["┃ Say more"]);
    board.press(&["q"]).shows(&["t: kept 3 unsent comments"]).shows(&["ended with 0"]);

    // A file in the place of the folder of messages makes the send fail.
    let messages = world.home.join(".local/state/fleet/tasks/1/messages");
    fs::rename(&messages, world.home.join("messages")).unwrap();
    fs::write(&messages, "").unwrap();
    let board = world.window(SMALL, "fleet board");
    board.shows(&["3 unsent comments"]).press(&["S"]).shows(&["✗ the comments are kept"]);
    for key in ["x", "M"] {
        let reminder = "You have not sent it your 3 comments";
        board.press(&[key]).shows(&[reminder]).press(&["n"]).hides(reminder);
    }
    fs::remove_file(&messages).unwrap();
    fs::rename(world.home.join("messages"), &messages).unwrap();

    // Quitting at once neither loses the comments nor leaves them to be sent again.
    board.press(&["S", "S", "q"]).shows(&["ended with 0"]).hides("unsent");
    world.rest("t", 0);
    assert_eq!(world.turns("again t"), 1);
    assert_has(
        &world.read("seen/again-t-1"),
        "## app.py:2\n\nYou removed this line. Its number is from before your changes.\n\n\
         >     return 'helo'\n\nWas this a typo\n\n\
         ## app.py:3\n\n>     return 'hello'\n\nUse $(name) {{ here }}\n\n\
         ## notes.txt:2\n\nThe line has changed or left your diff since the comment was written. \
         It read:\n\n> note 2 of many\n\nSay more\n",
    );
}

#[test]
fn the_mouse_selects_and_scrolls_and_the_editor_opens_at_the_line() {
    let world = world_with_changes();
    world.checked("second");
    fs::write(world.worktree("t").join("untracked.txt"), "not added yet\n").unwrap();
    world.script("bin/vim", "echo \"$*\" > ~/edited");
    let board = world.window((200, 30), "EDITOR=vim fleet board");
    board.shows(&["1 of 2"]).wheel_down("STATE").shows(&["▌", "second"]);
    board.click("+61 -1").shows(&["1 of 2"]).click("Diff").shows(&["notes.txt", "+60 -0"]);
    let styled = board.shows(&["2 +    return 'hello'"]).styled();
    assert!(
        ["\x1b[35mreturn", "\x1b[38;5;5mreturn"].iter().any(|it| styled.contains(it)),
        "{styled:?}"
    );

    board
        .click("untracked.txt")
        .shows(&["▌", "1 +not added yet"])
        .click("notes.txt")
        .hides("greet");
    board.shows(&["note 1 of"]).wheel_down("note 5 of").hides("note 1 of");
    board.click("note 12 of").shows(&["▌ 12 +note 12"]).press(&["e"]);
    eventually("the editor has run", || world.read_so_far("edited").trim() == "+12 ./notes.txt");

    board.shows(&["▌ 12 +note 12"]).press(&["c", "A long comment on a small screen", "Enter"]);
    for size in [(1, 1), (12, 6), (300, 4), (5, 90)] {
        board.resize(size).press(&["End", "PageUp", "C", "z", "c", "C-c"]);
    }
    board.resize(SMALL).shows(&["┃ A long comment"]).click("3 Profiles").shows(&["5 HOURS"]);
}
