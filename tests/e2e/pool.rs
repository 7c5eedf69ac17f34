//! A worktree from the pool is ready at once, and cannot be told from a fresh one.

use std::path::Path;

use crate::support::{World, assert_has, eventually};

const SETUP: &str = r#"setup = [
    { run = "echo deps >> ~/ran; mkdir -p node_modules; touch node_modules/$(cat lock)", inputs = ["lock"] },
    { run = "echo env >> ~/ran; mkdir -p build; cp .env build/env", inputs = [".env"] },
    "echo always >> ~/ran; echo once >> made.log",
]"#;

/// Prints all that a worker or a check could notice, apart from the worktree's own path and the task's name.
const DESCRIBE: &str =
    "git status --porcelain=v2 --ignored; git ls-files -s -v; git rev-parse HEAD; git stash list
    git symbolic-ref HEAD | sed s/$FLEET_TASK/NAME/
    find . -name .git -prune -o ! -name '.fleet-*' -print | sort | while read -r path; do
        echo $path $(ls -ld $path | cut -c1-10); [ ! -f $path ] || cksum < $path
    done";

fn project() -> World {
    let world = World::new();
    world.script("bin/describe", DESCRIBE);
    world.write("app/.fleet.toml", SETUP);
    world.write("app/.worktreeinclude", ".env\n");
    world.write("app/.gitignore", "node_modules/\nbuild/\n.env\n*.log\n");
    world.sh("echo 1 > lock; echo A=1 > .env; mkdir old; echo x > old/file; git add .; git commit -qm Project");
    world
}

/// Spawns a task with a pool of `size`, and returns what its worker and its check saw, and which set-up ran.
fn observe(world: &World, name: &str, size: usize, flags: &[&str]) -> (String, String) {
    world.configure(&format!("pool = {size}"));
    world.pool();
    world.write("ran", "");
    // The pool's next worktree is set up only after this task's.
    let hold = "case $PWD in */pool-*) [ \"$(git branch --show-current)\" ] || until [ -e ~/gate-fill ]; do sleep 0.02; done;; esac";
    world.script("app/.git/hooks/post-checkout", &format!("{hold}; echo $1 $3 >> hook.log"));
    world.sh("rm -f ~/gate-fill");
    let script = format!("describe > ~/saw-{name}");
    let check = format!("describe >> ~/saw-{name}");
    world.built(name, &script, &[&["--no-commit", "--check", &check], flags].concat());
    let ran = world.sh("xargs < ~/ran");
    world.open_gate("fill");
    (world.read(format!("saw-{name}")), ran)
}

fn is_pooled(worktree: &Path) -> bool {
    worktree.file_name().unwrap().to_string_lossy().starts_with("pool-")
}

#[test]
fn it_equals_a_fresh_worktree_whatever_has_changed_since_it_was_prepared() {
    let world = project();
    observe(&world, "first", 1, &[]);
    let commit = "git add -A; git commit -qm Change";
    let changes = [
        ("true", "always"),
        (&format!("git rm -rq old; echo new > new; chmod +x README; {commit}"), "always"),
        (&format!("echo 2 > lock; {commit}"), "deps always"),
        ("echo A=2 > .env", "env always"),
        (&format!("echo omit=dev > .npmrc; {commit}"), "deps env always"),
        (
            &format!(
                "echo '* text eol=crlf' > .gitattributes; echo 'lock -text' >> .gitattributes; {commit}"
            ),
            "always",
        ),
        ("cd $POOLED; echo edit >> README; rm new; touch stray stray.log; git add stray", "always"),
        ("cd $POOLED; tr 2 3 < lock > ~/other; cat ~/other > lock", "always"),
        ("rm -r $POOLED/node_modules", "deps always"),
    ];
    for (number, (change, expected)) in changes.into_iter().enumerate() {
        let [pooled] = &world.pool()[..] else { panic!("the pool has not one worktree") };
        world.sh(&format!("POOLED={}; {change}", pooled.display()));
        let (name, fresh_name) = (format!("pooled{number}"), format!("fresh{number}"));
        let (saw, ran) = observe(&world, &name, 1, &[]);
        assert_eq!((&world.worktree(&name), ran.as_str()), (pooled, expected), "{change}");
        world.pool();
        let (fresh_saw, fresh_ran) = observe(&world, &fresh_name, 0, &[]);
        assert!(!is_pooled(&world.worktree(&fresh_name)));
        assert_eq!((saw, fresh_ran.as_str()), (fresh_saw, "deps env always"), "{change}");
    }
}

#[test]
fn a_virtual_environment_works_in_place_and_loses_a_package_that_is_no_longer_listed() {
    let world = World::new();
    let install = r#"for name in $(cat requirements); do touch "$(echo .venv/lib/*/site-packages)/$name.py"; done"#;
    let setup = format!(
        "setup = [{{ run = 'python3 -m venv --without-pip .venv', inputs = [] }}, {{ run = '{install}', inputs = ['requirements'] }}]"
    );
    world.configure(&format!("pool = 1\n{setup}"));
    world.sh(
        "echo .venv > .gitignore; echo one two > requirements; git add .; git commit -qm Project",
    );
    let imports = |name: &str, module: &str, code| {
        world.pool();
        let check = format!(
            ". .venv/bin/activate && python -B -c 'import {module}' && test $VIRTUAL_ENV = $PWD/.venv"
        );
        world.judged(name, "put a x", &["--check", &check], code);
        is_pooled(&world.worktree(name))
    };
    assert!(!imports("first", "two", 0));
    assert!(imports("second", "two", 0));
    world.pool();
    world.sh("echo one > requirements; git commit -qam Fewer");
    assert!(imports("third", "two", 3));
}

#[test]
fn a_task_on_another_branch_takes_it_and_retires_like_any_other() {
    let world = World::new();
    world.configure("pool = 2");
    world.sh("git switch -qc feature; echo x > feature; git add .; git commit -qm Feature; git switch -q main");
    world.checked("first");
    assert_eq!(world.pool().len(), 2);
    world.built("t", "put more x", &["--on", "feature"]);
    let worktree = world.worktree("t");
    assert!(is_pooled(&worktree));
    world.row(&["merge", "t", "--retire"], 0);
    assert_eq!(world.files_in("main"), "README feature more");
    assert!(!worktree.exists());

    assert_eq!(world.pool().len(), 2);
    assert_has(&world.fleet(&["doctor"]).stdout, "2 worktrees in its pool");
    world.fleet(&["doctor", "--fix"]);
    assert_eq!(world.sh("git worktree list | wc -l").trim(), "2");
}

#[test]
fn a_half_prepared_worktree_is_never_taken_and_a_failing_set_up_shows_in_the_task() {
    let world = World::new();
    let install = "git symbolic-ref -q HEAD || [ -e ~/gate-fill ] || { echo $$ > ~/pid; sleep 600; }; [ ! -e ~/broken ]";
    world.configure(&format!("pool = 1\nsetup = [{{ run = '{install}', inputs = ['README'] }}]"));
    world.checked("first");
    eventually("the pool is being set up", || world.read_so_far("pid").ends_with('\n'));
    let niceness = world.sh("ps -o nice= -p $(cat ~/pid)");
    assert_eq!((niceness.trim(), world.kill_pool_fillers()), ("19", 1));
    assert_eq!(world.pool().len(), 0);

    world.open_gate("fill");
    world.write("broken", "");
    world.spawn("second", "true", &[]);
    assert!(!is_pooled(&world.worktree("second")));
    assert_eq!(world.pool().len(), 1);
    assert!(!crate::support::is_running(world.read("pid").trim()));
    world.spawn("third", "true", &[]);
    assert!(is_pooled(&world.worktree("third")));
    assert_has(&world.reaches("third", "failed")["summary"], "set-up `git symbolic-ref");
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    let world = World::new();
    for (settings, problem) in [
        ("pool = 65", "at most 64"),
        ("pool = -1", "line 1: invalid value: integer `-1`, expected a whole number"),
        ("merge_batch = 0", "expected a whole number above 0"),
        ("setup = 'npm ci'", "expected a list in square brackets"),
        ("setup = [{ run = 'a', input = ['b'] }]", "the nearest is `inputs`"),
        ("setup = [{ inputs = ['b'] }]", "`run`"),
        ("setup = [{ run = 'a', inputs = ['../b'] }]", "from the repository's root"),
        ("setup = [3]", "a command, or a table"),
    ] {
        world.write("app/.fleet.toml", settings);
        assert_has(
            &world.json(&["spawn", "--agent", "shell", "--prompt", "x"], 1)["error"]["message"],
            problem,
        );
    }
}

#[test]
fn an_input_that_names_no_file_gets_a_warning() {
    let world = World::new();
    world.write(
        "app/.fleet.toml",
        "setup = [{ run = 'true', inputs = ['README', 'lokc', '*.lock'] }]",
    );
    for command in [&["init"][..], &["spawn", "--agent", "shell", "--prompt", "true"]] {
        let ran = world.fleet(command).exits(0);
        let said = ran.stdout + &ran.stderr;
        assert_has(&said, "there is no lokc");
        assert_eq!(said.matches("among its inputs").count(), 1);
    }
}

#[test]
fn a_change_of_the_lock_file_renews_the_whole_pool() {
    let world = project();
    world.configure("pool = 2");
    world.spawn("first", "true", &[]);
    assert_eq!(world.pool().len(), 2);
    world.sh("echo 2 > lock; git commit -qam Lock");
    world.spawn("second", "true", &[]);
    let is_current = world.pool().into_iter().map(|it| it.join("node_modules/2").exists());
    assert_eq!(Vec::from_iter(is_current), [true, true]);
}
