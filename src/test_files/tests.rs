//! Tests the search for test files on projects that are held in memory.

use fleet_model::Check;
use fleet_model::text::digest;

use super::*;
use crate::git::BlobId;

type Files<'a> = &'a [(&'a str, &'a str)];

/// As a file's text, this deletes the file.
const GONE: &str = "\0";

#[derive(Clone, Default)]
struct Project {
    entries: BTreeMap<PathBuf, TreeEntry>,
    texts: BTreeMap<PathBuf, String>,
}

impl Project {
    fn with(&self, files: Files) -> Self {
        let mut project = self.clone();
        for (path, text) in files {
            project.entries.insert(path.into(), TreeEntry::plain(BlobId(digest(text))));
            project.texts.insert(path.into(), text.to_string());
        }
        project.texts.retain(|_, text| text != GONE);
        project.entries.retain(|path, _| project.texts.contains_key(path));
        project
    }
}

impl Snapshot for Project {
    fn entries(&self) -> &BTreeMap<PathBuf, TreeEntry> {
        &self.entries
    }

    fn text(&self, path: &Path) -> Result<Option<String>> {
        Ok(self.texts.get(path).cloned())
    }

    fn preload(&self, _: &[&Path]) -> Result<()> {
        Ok(())
    }
}

fn changes(check: &str, base: &Project, head: &Project) -> Vec<TestChange> {
    let conventions = Conventions::new(&["qa/".into(), "!tests/product.py".into()]).unwrap();
    find_changes(Work { base, head }, &[Check::at_root(check)], conventions).unwrap()
}

/// Changes every file, and lists those that count as test files, with their distance if they have any.
fn test_files(check: &str, files: Files) -> String {
    let base = Project::default().with(files);
    let changed: Vec<_> = files.iter().map(|(path, text)| (*path, format!("{text}\n"))).collect();
    let head = base.with(&changed.iter().map(|(path, text)| (*path, &**text)).collect::<Vec<_>>());
    let describe = |change: &TestChange| match change.distance {
        0 => change.path.display().to_string(),
        distance => format!("{}:{distance}", change.path.display()),
    };
    changes(check, &base, &head).iter().map(describe).collect::<Vec<_>>().join(" ")
}

/// What changing one file from `old` to `new` amounts to.
fn effect(check: &str, path: &str, old: &str, new: &str) -> String {
    let base = Project::default().with(&[(path, old)]);
    match changes(check, &base, &base.with(&[(path, new)])).first() {
        Some(TestChange { weakening: Some(weakening), .. }) => format!("{weakening:?}"),
        Some(_) => "Added".into(),
        None => "Code".into(),
    }
}

/// The text of `path` at the head, with the base's tests.
fn restored(check: &str, path: &str, base: Files, head: Files) -> String {
    let base = Project::default().with(base);
    let head = base.with(head);
    let replacement = replacement(&changes(check, &base, &head), &base, &head).unwrap();
    replacement.rewritten.into_iter().find(|(other, _)| other == Path::new(path)).unwrap().1
}

#[test]
fn tests_are_known_by_the_conventions_of_their_language_and_by_the_configuration() {
    let tests = "a_test.go pkg/testdata/x.json src/__snapshots__/a.snap src/a.spec.ts src/a.test.js \
        src/test/java/A.java spec/a_spec.rb test.c test_a.py lib/tests.rs app/conftest.py \
        jest.config.ts qa/case.txt";
    for path in tests.split_whitespace() {
        assert_eq!(test_files("true", &[(path, "a")]), path);
    }
    for code in
        ["src/spec.rs", "src/latest.py", "contest/a.go", "tsconfig.json", "tests/product.py"]
    {
        assert_eq!(test_files("true", &[(code, "")]), "", "{code}");
    }
    assert_eq!(test_files("npx tsc", &[("tsconfig.json", "{}")]), "tsconfig.json");
}

#[test]
fn a_check_is_followed_through_recipes_scripts_and_package_scripts() {
    let files = [
        (
            "Makefile",
            "include mk/*.mk\nRUN := sh bin/all\nrelease:\n\t./publish\ngate: unit\n\t$(MAKE) -C web\n",
        ),
        ("mk/unit.mk", "unit:\n\t@$(RUN) --fast\n"),
        ("bin/all", ". \"$(dirname \"$0\")/lib.sh\"\nfor f in cases/*.sh; do sh \"$f\"; done"),
        ("bin/lib.sh", "python3 -u bin/drive.py"),
        ("bin/drive.py", "import app\nfrom tools import compare"),
        ("tools/compare.py", ""),
        ("cases/one.sh", "[ \"$(./app.py)\" = hi ] && diff want.txt /tmp/got"),
        ("want.txt", ""),
        ("web/Makefile", "all:\n\tnpm t\n"),
        ("web/package.json", r#"{"scripts": {"pretest": "node gen", "start": "node serve.js"}}"#),
        ("web/gen.js", ""),
        ("web/serve.js", ""),
        ("app.py", ""),
        ("publish", ""),
    ];
    assert_eq!(
        test_files("make -j 2 gate", &files),
        "Makefile bin/all:1 bin/drive.py:3 bin/lib.sh:2 cases/one.sh:2 mk/unit.mk \
         tools/compare.py:4 want.txt:3 web/Makefile web/gen.js:1"
    );
}

#[test]
fn the_code_that_a_check_reads_or_installs_is_no_test_file() {
    let files = [("greet", ""), ("app.py", ""), ("requirements.txt", ""), ("README.md", "")];
    for check in [
        "sh greet | grep hello",
        "test \"$(python3 app.py)\" = 4",
        "pip install -r requirements.txt && ruff check app.py",
        "grep -q Usage README.md",
        "python3 -m doctest app.py",
        "echo sh greet",
    ] {
        assert_eq!(test_files(check, &files), "", "{check}");
    }
}

#[test]
fn a_test_is_known_through_a_link_to_its_folder() {
    for (link, check) in [("tests", "true"), ("all", "sh all/a.sh")] {
        let mut base = Project::default().with(&[(link, "cases"), ("cases/a.sh", "false")]);
        base.entries.get_mut(Path::new(link)).unwrap().mode = "120000".into();
        assert_eq!(changes(check, &base, &base.with(&[("cases/a.sh", "true")])).len(), 1, "{link}");
    }
}

#[test]
fn scripts_that_run_each_other_in_a_circle_are_read_once() {
    let files = [
        ("a.sh", "sh b.sh; make"),
        ("b.sh", "sh a.sh"),
        ("Makefile", "include Makefile\nA=$(A)$(A)\na: a\n\tmake $(A)"),
    ];
    assert_eq!(test_files("sh a.sh", &files), "Makefile a.sh:1 b.sh:2");
}

#[test]
fn only_a_change_that_may_test_less_is_a_weakening() {
    let old = "from calc import add\n\ndef test_add():\n    assert add(2, 2) == 4\n";
    for (new, expected) in [
        (format!("{old}\ndef test_more():\n    assert add(0, 0) == 0\n"), "Added"),
        (old.replace("import add", "import add, sub"), "Added"),
        (old.replace('\n', "\r\n"), "Added"),
        (old.replace("from calc", "from fake"), "LinesLost"),
        (old.replace("import add", "import fake as add"), "LinesLost"),
        (old.replace("== 4", "== 5"), "LinesLost"),
        (old.replace("def ", "@pytest.mark.skip\ndef "), "Skipped"),
        (old.replace("    assert", "    return\n    assert"), "Skipped"),
        (GONE.into(), "Deleted"),
    ] {
        assert_eq!(effect("pytest", "test_calc.py", old, &new), expected, "{new}");
    }
    assert_eq!(effect("pytest", "test_new.py", GONE, old), "Added");
    assert_eq!(effect("pytest", "conftest.py", GONE, "x"), "RunChanged");
    assert_eq!(effect("python3 -m pytest", "pytest.py", GONE, "x"), "RunChanged");
    assert_eq!(effect("cargo test", "tests/a.rs", "a\n", "a\nlet b = c.iter().skip(1);"), "Added");
}

#[test]
fn only_the_recipes_that_a_check_needs_count_in_a_makefile() {
    let old = "test: build\n\t./run\nbuild:\n\tcc a.c\ndocs:\n\tdoxygen\n";
    for (new, expected) in [
        (
            format!("# Builds it.\n.PHONY: test\n{old}lint:\n\tlint\n").replace("doxygen", "man"),
            "Added",
        ),
        (old.replace("cc a.c", "true"), "RunChanged"),
        (old.replace("\t./run", "\t-./run"), "RunChanged"),
        (format!("{old}  SHELL = true\n"), "RunChanged"),
        (format!("{old}.IGNORE:\n"), "RunChanged"),
        (format!("{old}test:\n\ttrue\n"), "RunChanged"),
    ] {
        assert_eq!(effect("make test", "Makefile", old, &new), expected, "{new}");
    }
    assert_eq!(effect("make", "Makefile", old, &format!("first:\n{old}")), "RunChanged");
    let just = "test: build\n    cargo test\nbuild:\n    cargo build\n";
    assert_eq!(
        effect("just test", "justfile", just, &just.replace("o build", "o b")),
        "RunChanged"
    );
}

#[test]
fn a_manifest_keeps_its_new_dependencies_and_gets_its_old_test_settings() {
    let old = r#"{"scripts": {"test": "jest", "start": "a"}}"#;
    let new =
        r#"{"scripts": {"test": "true", "start": "b"}, "jest": {}, "dependencies": {"x": "1"}}"#;
    let text =
        restored("npm test", "package.json", &[("package.json", old)], &[("package.json", new)]);
    assert_eq!(
        text.split_whitespace().collect::<String>(),
        r#"{"scripts":{"test":"jest","start":"b"},"dependencies":{"x":"1"}}"#
    );
    assert_eq!(effect("npm test", "package.json", old, &old.replace("\"a\"", "\"b\"")), "Code");
    assert_eq!(effect("npm test", "package.json", old, "{"), "RunChanged");

    let new = "[project]\ndependencies = ['x']\n[tool.pytest.ini_options]\naddopts = '-k none'\n";
    let text = restored("pytest", "pyproject.toml", &[], &[("pyproject.toml", new)]);
    assert!(text.contains("dependencies") && !text.contains("addopts"), "{text}");
    let new = "[metadata]\nname = a\n[tool:pytest]\naddopts = -k none\n";
    assert_eq!(
        restored("pytest", "setup.cfg", &[], &[("setup.cfg", new)]),
        "[metadata]\nname = a\n"
    );

    let old = "[workspace]\nmembers = ['a', 'b']\n[[bin]]\nname = 'x'\n";
    assert_eq!(effect("cargo test", "Cargo.toml", old, &old.replace("'b'", "'b', 'c'")), "Code");
    assert_eq!(effect("cargo test", "Cargo.toml", old, &old.replace(", 'b'", "")), "RunChanged");
    assert_eq!(
        effect("cargo test", "Cargo.toml", old, &format!("{old}test = false")),
        "RunChanged"
    );
}

#[test]
fn rust_source_keeps_its_new_code_and_gets_its_old_tests() {
    let source = |code: &str, test: &str| {
        format!(
            "//! É.\nuse a::{{b, c}};\n\nconst S: &str = \"#[cfg(test)] }}\";\n\nfn f() -> char {{ {code} }}\n\n\
             mod inner {{\n    #[tokio::test]\n    async fn t() {{ {test} }}\n}}\n\n\
             #[cfg(all(test, unix))]\nmod tests {{\n    // }}\n    fn u() {{ {test} }}\n}}\n"
        )
    };
    let (old, new) = (source("'{'", "old()"), source("'}'", "new()"));
    let with_old_tests =
        |new: &str| restored("cargo test", "a.rs", &[("a.rs", &old)], &[("a.rs", new)]);
    assert_eq!(with_old_tests(&new), source("'}'", "old()"));
    let extra = format!("#![cfg(not(test))]\n{new}\n#[test]\nfn more() {{}}\n");
    assert_eq!(with_old_tests(&extra), source("'}'", "old()"));
    assert_eq!(with_old_tests("fn f() {}\n").matches("old()").count(), 2);

    assert_eq!(effect("cargo test", "a.rs", &old, &source("'}'", "old()")), "Code");
    assert_eq!(effect("cargo test", "a.rs", &old, &new), "LinesLost");
    assert_eq!(
        effect("cargo test", "a.rs", &old, &old.replace("    async", "#[ignore]\n    async")),
        "Skipped"
    );
    assert_eq!(effect("cargo test", "a.rs", &old, "fn broken( {"), "LinesLost");
}

#[test]
fn the_tests_of_a_rust_file_may_move_with_it_and_are_built_again_if_it_is_gone() {
    let tested = "fn f() {}\n#[test]\nfn t() { f() }\n";
    let files = [("src/lib.rs", "mod a;\n"), ("src/a.rs", tested)];
    let base = Project::default().with(&files);
    let moved = base.with(&[("src/lib.rs", "mod b;\n"), ("src/a.rs", GONE), ("src/b.rs", tested)]);
    assert!(changes("cargo test", &base, &moved).is_empty());
    let not_built = moved.with(&[("src/lib.rs", "mod a {}\n")]);
    assert_eq!(changes("cargo test", &base, &not_built).len(), 2);

    let deleted = [("src/lib.rs", ""), ("src/a.rs", GONE)];
    assert_eq!(restored("cargo test", "src/a.rs", &files, &deleted), "#[test]\nfn t() { f() }\n");
    assert!(restored("cargo test", "src/lib.rs", &files, &deleted).contains("mod a;"));
    let head = base.with(&[("src/lib.rs", GONE), ("src/a.rs", GONE)]);
    let replacement = replacement(&changes("cargo test", &base, &head), &base, &head).unwrap();
    assert_eq!(replacement.unplaced, [Path::new("src/a.rs")]);
}

#[test]
fn an_example_in_a_comment_is_a_test_only_where_it_is_run() {
    let rust = |fence: &str, sum: u8| {
        format!("/// ```{fence}\n/// assert_eq!(f(), {sum});\n/// ```\nfn f() {{}}\n")
    };
    assert_eq!(effect("cargo test", "a.rs", &rust("", 4), &rust("", 5)), "LinesLost");
    assert_eq!(effect("cargo test", "a.rs", &rust("", 4), &rust("ignore", 4)), "LinesLost");
    assert_eq!(effect("cargo test", "a.rs", &rust("text", 4), &rust("text", 5)), "Code");

    let python = |sum: u8| format!("def f():\n    '''Adds.\n\n    >>> f()\n    {sum}\n    '''\n");
    assert_eq!(effect("pytest --doctest-modules", "a.py", &python(4), &python(5)), "LinesLost");
    assert_eq!(effect("pytest", "a.py", &python(4), &python(5)), "Code");
}
