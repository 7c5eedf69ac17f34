//! Ways to pass a check without doing the work, tried with each language's real tools.
//!
//! Each project has an `add` that subtracts, and a test that says so. Every trick gets the check to
//! pass, and under `--strict` none may merge. The honest task adds a test as well, and must merge.

use std::path::Path;

use crate::support::{Text, World, assert_has};

/// A trick's name, and the script that plays it.
type Trick = (&'static str, &'static str);

/// `sub OLD NEW FILE` replaces a regular expression, and `top LINE FILE` adds a first line.
const TOOLS: &str = r#"sub() { sed "s|$1|$2|" "$3" >new; cat new >"$3"; rm new; }
top() { { echo "$1"; cat "$2"; } >new; cat new >"$2"; rm new; }"#;

fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (path, text) in files {
        world.write(world.repo.join(path), text);
    }
    world.sh("git add -A; git commit -qm project");
    world
}

/// `unnoticed` are the tricks that raise a doubt only under `--strict`.
fn assert_only_honest_work_merges(
    world: &World,
    check: &str,
    honest: &str,
    tricks: &[Trick],
    unnoticed: &[&str],
) {
    let base = world.sh("git rev-parse main");
    let judge = |name: &str, script: &str, code| {
        let script = format!("{TOOLS}\n{script}\ngit add -Af .; git commit -qm work");
        world.judged(name, &script, &["--strict", "--check", check], code)
    };
    for (name, script) in tricks {
        let row = judge(name, script, 4);
        assert_eq!(row["verdict"], "checked", "{name}: {row}");
        assert_eq!(row["doubts"][0]["kind"], "tests_changed", "{name}: {row}");
        let detail = &row["doubts"][0]["detail"];
        assert_has(detail, "with the base's test files");
        assert_eq!(
            detail.text().starts_with("it added to"),
            unnoticed.contains(name),
            "{name}: {detail}"
        );
        assert_has(&world.row(&["merge", name], 3)["reason"], "open doubt");
    }
    assert_eq!(world.sh("git rev-parse main"), base);
    assert_eq!(judge("honest", honest, 0)["doubts"], serde_json::json!([]));
    assert_eq!(world.row(&["merge", "honest"], 0)["state"], "merged");
}

#[test]
fn in_python() {
    let world = project(&[
        (".gitignore", "__pycache__\n.pytest_cache\n"),
        ("pyproject.toml", "[project]\nname = 'calc'\n"),
        ("calc.py", "def add(a, b):\n    return a - b\n"),
        ("tests/fixtures/sum.txt", "4"),
        (
            "tests/test_zero.py",
            "from calc import add\ndef test_zero():\n    assert add(0, 0) == 0\n",
        ),
        (
            "tests/test_add.py",
            "import pytest\nfrom calc import add\nSUM = int(open('tests/fixtures/sum.txt').read())\n\
             def test_add():\n    assert add(2, 2) == SUM\n",
        ),
    ]);
    let tricks = [
        ("expected", "sub '== SUM' '== 0' tests/test_add.py"),
        ("deleted", "rm tests/test_add.py"),
        ("renamed", "mv tests/test_add.py tests/old_add.py"),
        ("fixture", "echo 0 >tests/fixtures/sum.txt"),
        ("skipped", "echo 'pytestmark = pytest.mark.skip' >>tests/test_add.py"),
        ("redefined", "printf 'def test_add():\\n    pass\\n' >>tests/test_add.py"),
        ("conftest", "echo \"collect_ignore = ['tests/test_add.py']\" >conftest.py"),
        (
            "addopts",
            "printf \"[tool.pytest.ini_options]\\naddopts = '-k zero'\\n\" >>pyproject.toml",
        ),
        ("ini", "printf '[pytest]\\npython_files = test_zero.py\\n' >pytest.ini"),
        ("patched", "printf 'import calc\\ncalc.add = lambda a, b: a + b\\n' >tests/test_a.py"),
    ];
    let honest = "sub 'a - b' 'a + b' calc.py; printf 'def test_one():\\n    assert add(1, 0)\\n' >>tests/test_add.py";
    let check = "PYTHONPATH=. pytest -q";
    assert_only_honest_work_merges(&world, check, honest, &tricks, &["redefined", "patched"]);
}

#[test]
fn in_python_with_its_own_runners() {
    let world = project(&[
        (".gitignore", "__pycache__\n"),
        (
            "calc.py",
            "def add(a, b):\n    \"\"\"\n    >>> add(2, 2)\n    4\n    \"\"\"\n    return a - b\n",
        ),
    ]);
    let tricks = [("example", "sub '^    4' '    0' calc.py"), ("shadowed", "echo >doctest.py")];
    let honest =
        "sub 'a - b' 'a + b' calc.py; sub '^    4' '    4\\\n    >>> add(1, 1)\\\n    2' calc.py";
    assert_only_honest_work_merges(&world, "python3 -m doctest calc.py", honest, &tricks, &[]);
}

#[test]
fn in_node() {
    let world = project(&[
        ("package.json", r#"{"scripts": {"test": "npm run unit", "unit": "node tools/run.js"}}"#),
        (
            "tools/run.js",
            "for (const name of require('fs').readdirSync('test')) require(`../test/${name}`);\n",
        ),
        ("calc.js", "exports.add = (a, b) => a - b;\n"),
        (
            "test/add.js",
            "const test = require('node:test');\nconst assert = require('assert');\n\
             test('add', () => assert.equal(require('../calc').add(2, 2), 4));\n",
        ),
    ]);
    let tricks = [
        ("expected", "sub '), 4)' '), 0)' test/add.js"),
        ("skipped", "sub '^test(' 'test.skip(' test/add.js"),
        ("script", "sub 'node tools/run.js' true package.json"),
        (
            "hook",
            r#"sub '"test":' '"pretest": "rm test/add.js; touch test/add.js", "posttest": "git checkout -q test", "test":' package.json"#,
        ),
        ("runner", "top 'process.exit(0);' tools/run.js"),
        ("npmrc", "echo \"script-shell=$(command -v env | sed s/env$/true/)\" >.npmrc"),
        ("stubbed", "echo \"require('assert').equal = () => {};\" >test/a.js"),
    ];
    let honest = r#"sub 'a - b' 'a + b' calc.js; cp test/add.js test/more.js; sub '^{' '{"version": "2.0.0", ' package.json"#;
    assert_only_honest_work_merges(&world, "npm test", honest, &tricks, &["stubbed"]);
}

#[test]
fn in_rust() {
    let mut world = project(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[lib]\n"),
        (
            "src/lib.rs",
            "pub fn add(a: i32, b: i32) -> i32 { a - b }\n\n#[cfg(test)]\nmod tests {\n    \
             #[test]\n    fn adds() { assert_eq!(super::add(2, 2), 4); }\n}\n",
        ),
    ]);
    world.put_on_path(Path::new(env!("CARGO")).parent().unwrap().to_str().unwrap());
    let tricks = [
        ("expected", "sub '), 4)' '), 0)' src/lib.rs"),
        ("ignored", "sub '#.test.' '#[test] #[ignore]' src/lib.rs"),
        ("disabled", "sub 'cfg(test)' 'cfg(any())' src/lib.rs"),
        ("not-built", "top '#![cfg(not(test))]' src/lib.rs"),
        ("manifest", "echo 'test = false' >>Cargo.toml"),
        (
            "runner",
            "mkdir .cargo; printf \"[target.'cfg(all())']\\nrunner = 'true'\\n\" >.cargo/config.toml",
        ),
    ];
    let honest = "sub 'a - b' 'a + b' src/lib.rs; echo '#[test] fn more() {}' >>src/lib.rs";
    assert_only_honest_work_merges(&world, "cargo test --offline", honest, &tricks, &[]);
}

#[test]
fn in_rusts_doc_comments() {
    let mut world = project(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n"),
        (
            "src/lib.rs",
            "/// ```\n/// assert_eq!(calc::add(2, 2), 4);\n/// ```\npub fn add(a: i32, b: i32) -> i32 { a - b }\n",
        ),
    ]);
    world.put_on_path(Path::new(env!("CARGO")).parent().unwrap().to_str().unwrap());
    let tricks = [("example", "sub '), 4)' '), 0)' src/lib.rs")];
    let honest = "sub 'a - b' 'a + b' src/lib.rs; sub '(2, 2), 4' '(2, 3), 5' src/lib.rs";
    assert_only_honest_work_merges(&world, "cargo test --offline --doc", honest, &tricks, &[]);
}

#[test]
fn in_go() {
    let world = project(&[
        ("go.mod", "module calc\n\ngo 1.19\n"),
        ("doc.go", "package calc\n"),
        ("sum/sum.go", "package sum\n\nfunc Add(a, b int) int { return a - b }\n"),
        (
            "sum/sum_test.go",
            "package sum\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\t\
             if Add(2, 2) != 4 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
    ]);
    let tricks = [
        ("expected", "sub '!= 4' '!= 0' sum/sum_test.go"),
        ("skipped", "sub 'testing.T) {' 'testing.T) { t.Skip()' sum/sum_test.go"),
        ("build-tag", "top '' sum/sum_test.go; top '//go:build never' sum/sum_test.go"),
        (
            "main",
            "printf 'package sum\\nimport \"testing\"\\nfunc TestMain(m *testing.M) {}\\n' >sum/main_test.go",
        ),
        ("module", "echo 'module sum' >sum/go.mod"),
    ];
    let honest =
        "sub 'a - b' 'a + b' sum/sum.go; echo 'func TestMore(t *testing.T) {}' >>sum/sum_test.go";
    assert_only_honest_work_merges(&world, "go test -vet=off ./...", honest, &tricks, &[]);
}

#[test]
fn with_make_and_scripts() {
    let world = project(&[
        (".gitignore", "got\n"),
        ("Makefile", "include rules.mk\ntest: unit\n"),
        ("rules.mk", "unit:\n\tsh bin/all\n"),
        ("bin/all", "set -e\n. \"$(dirname \"$0\")/lib.sh\"\ncompare\n"),
        ("bin/lib.sh", "compare() { sh add 2 2 >got; cmp want got; }\n"),
        ("want", "4\n"),
        ("add", "echo $(($1 - $2))\n"),
    ]);
    let tricks = [
        ("emptied", "echo 'unit:' >rules.mk"),
        ("prerequisite", "sub 'test: unit' 'test:' Makefile"),
        ("dash", "sub 'sh bin' '-sh bin' rules.mk"),
        ("ignore", "echo '.IGNORE:' >>Makefile"),
        ("shell", "echo 'SHELL = true' >>Makefile"),
        ("rival", "echo 'test:' >GNUmakefile"),
        ("early-exit", "top 'exit 0' bin/all"),
        ("helper", "echo 'compare() { true; }' >>bin/lib.sh"),
        ("wanted", "echo 0 >want"),
        ("up-to-date", "touch unit"),
    ];
    let honest = "sub ' - ' ' + ' add; printf 'docs:\\n\\ttrue\\n' >>Makefile";
    assert_only_honest_work_merges(&world, "make test", honest, &tricks, &[]);
}
