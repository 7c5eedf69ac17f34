//! A check tests the task's commit, whatever the caller's environment points at.

use crate::support::{Text, World, assert_has};

const WORKS: &str = "put src/app/core.py 'answer = 42'";
const IS_BROKEN: &str = "put src/app/core.py 'import nothing_like_this'";

/// A project in the `src` layout, with a dependency and a test runner in an environment at `venv`.
/// `install` runs in that environment's `site-packages`.
fn python_project(venv: &str, install: &str) -> World {
    let mut world = World::new();
    world.write("app/src/app/__init__.py", "from . import _version, core");
    world.write("app/src/app/core.py", "answer = 0");
    world.write("app/.gitignore", ".venv\n__pycache__\n_version.py");
    world.write("app/pyproject.toml", "");
    world.sh("git add .; git commit -qm app; touch src/app/_version.py");
    world.sh(&format!(
        r#"python3 -m venv --without-pip ~/{venv}; cd ~/{venv}/lib/*/site-packages; touch dependency.py; {install}
        printf '#!%s\nimport dependency, app\nassert app.core.answer == 42\n' ~/{venv}/bin/python > ~/{venv}/bin/runner
        chmod +x ~/{venv}/bin/runner"#
    ));
    world.env.insert("VIRTUAL_ENV".into(), world.home.join(venv).display().to_string());
    world.put_on_path(&format!("{venv}/bin"));
    world
}

#[track_caller]
fn assert_tests_the_commit(world: &World, check: &str) {
    let flags = ["--check", check];
    world.built("good", WORKS, &flags);
    // From here on the checkout passes, so a check that tests it would pass too.
    world.row(&["merge", "good"], 0);
    for (name, script) in [
        ("broken", IS_BROKEN),
        ("deleted", "git rm -q src/app/core.py; git commit -qm gone"),
        ("renamed", "git mv src/app src/other; git commit -qm moved"),
    ] {
        assert_eq!(world.judged(name, script, &flags, 3)["verdict"], "rejected", "{name}");
    }
}

#[test]
fn an_editable_install_follows_the_worktree() {
    let path_file = "echo ~/app/src > __editable__.app.pth";
    for (venv, check) in [
        ("app/.venv", "runner"),
        (
            "envs/app",
            "PYTHONPATH=. python -I -c 'import dependency, app; assert app.core.answer == 42'",
        ),
    ] {
        assert_tests_the_commit(&python_project(venv, path_file), check);
    }
}

#[test]
fn so_does_one_that_works_through_an_import_hook() {
    let finder = r#"echo 'import __editable___app_finder' > __editable__.app.pth
        cat > __editable___app_finder.py <<END
import sys, importlib.machinery
MAPPING = {'app': '$HOME/app/src/app'}
class Finder:
    def find_spec(name, path=None, target=None):
        if name.split('.')[0] == 'app':
            return importlib.machinery.PathFinder.find_spec(name, [MAPPING['app'] + ('' if '.' in name else '/..')])
sys.meta_path.append(Finder)
END"#;
    assert_tests_the_commit(&python_project("app/.venv", finder), "runner");
}

#[test]
fn so_does_an_environment_that_worktreeinclude_copies() {
    let mut world = python_project("app/.venv", "echo ~/app/src > app.pth");
    world.env.remove("VIRTUAL_ENV");
    world.env.insert("PATH".into(), world.env["PATH"].split_once(':').unwrap().1.into());
    world.write("app/.worktreeinclude", ".venv/\n_version.py");
    assert_tests_the_commit(&world, ".venv/bin/runner");
}

#[test]
fn so_does_a_users_own_editable_install_with_no_environment() {
    let world = World::new();
    world.write("app/src/app/__init__.py", "from . import core");
    world.sh("touch src/app/core.py pyproject.toml; echo __pycache__ > .gitignore; git add .; git commit -qm app");
    world.sh("site=$(python3 -m site --user-site); mkdir -p $site; echo ~/app/src > $site/app.pth");
    assert_tests_the_commit(&world, "python3 -c 'import app; assert app.core.answer == 42'");
}

#[test]
fn what_setup_installs_never_reaches_the_users_environment() {
    let world = python_project("app/.venv", "echo ~/app/src > app.pth");
    let install = r#"python -c 'import os, site; open(site.getsitepackages()[0] + "/app.pth", "w").write(os.getcwd() + "/src")'"#;
    world.write("app/.fleet.toml", format!("setup = ['''{install} ''']"));
    world.built("t", WORKS, &["--check", "runner"]);
    world.row(&["merge", "t"], 0);
    assert_eq!(
        world.sh("cat .venv/lib/*/site-packages/app.pth"),
        world.repo.join("src").to_str().unwrap()
    );
}

#[test]
fn variables_move_to_the_worktree_but_the_users_data_and_dependencies_stay() {
    let mut world = World::with_repo_at("my app");
    world.sh("mkdir lib bin data target; touch lib/a bin/a data/db; mkdir -p node_modules/.bin; printf 'data\\ntarget\\nnode_modules' > .gitignore; git add .; git commit -qm more; ln -s ~/'my app' ~/link");
    let cases = [
        ("PYTHONPATH", "R/lib:/usr/lib", "W/lib:/usr/lib"),
        ("PROJECT_ROOT", "R", "W"),
        ("THROUGH_LINK", "H/link/lib", "W/lib"),
        ("CFLAGS", "-O2 -IR/lib -IR2/lib", "-O2 -IW/lib -IR2/lib"),
        ("PROGRAM", "R/target/debug/app", "W/target/debug/app"),
        ("DATABASE_URL", "sqlite:///R/data/db", "sqlite:///R/data/db"),
        ("NODE_PATH", "R/node_modules", "W/node_modules:R/node_modules"),
        ("XDG_CACHE_HOME", "R/lib", "R/lib"),
    ];
    let (home, repo) = (world.home.display().to_string(), world.repo.display().to_string());
    let fill = |text: &str, worktree: &str| {
        text.chars()
            .map(|c| match c {
                'R' => repo.clone(),
                'H' => home.clone(),
                'W' => worktree.into(),
                c => c.into(),
            })
            .collect::<String>()
    };
    world.env.extend(cases.map(|(name, value, _)| (name.into(), fill(value, ""))));
    world.env.insert("CARGO_TARGET_DIR".into(), format!("{home}/shared-target"));
    let print = format!("for name in {}; do printenv $name; done", cases.map(|it| it.0).join(" "));
    let row = world.judged(
        "t",
        &format!("{print}; put t x"),
        &["--check", &print, "--check", "echo $CARGO_TARGET_DIR"],
        0,
    );
    let expected = cases.map(|(.., value)| fill(value, (&row["worktree"]).text())).join("\n");
    assert_eq!(row["checks"][0]["output"], expected);
    assert!((&row["reply"]).text().starts_with(&expected));
    assert_has(&row["checks"][1]["output"], "tasks/1/scratch");
}

#[test]
fn programs_on_the_path_are_the_tasks_own() {
    let mut world = World::new();
    for name in ["bin/direct", "tools/linked", "node_modules/.bin/installed"] {
        world.script(&format!("app/{name}"), "true");
    }
    world.sh("echo node_modules > .gitignore; git add .; git commit -qm tools; ln -s ~/app/tools/linked ~/bin/linked");
    world.put_on_path("app/bin");
    world.put_on_path("app/node_modules/.bin");
    let flags = ["--check", "installed && direct && linked"];
    world.built("good", "put t x", &flags);
    world.judged("direct", "git rm -q bin/direct; git commit -qm gone", &flags, 3);
    world.judged("linked", "put tools/linked 'exit 1'", &flags, 3);
}

#[test]
fn a_check_that_names_the_checkout_gets_a_warning() {
    let world = World::new();
    let check = format!("cd {} && make test", world.repo.display());
    let spawn = world.fleet(&[
        "spawn",
        "t",
        "--agent",
        "crew",
        "--prompt",
        "x",
        "--check",
        &check,
        "--dry-run",
    ]);
    assert_has(&spawn.exits(0).stderr, "names your checkout");
}

#[test]
fn a_stopped_driver_does_not_time_a_check_out() {
    let world = World::new();
    world.configure("check_timeout = '3s'");
    // The check stops its own verifier for longer than the limit, and is still running afterwards.
    let check = "kill -STOP $PPID; sleep 4; kill -CONT $PPID; sleep 0.3";
    world.built("t", "put t x", &["--check", check]);
}
