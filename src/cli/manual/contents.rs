//! The commands by purpose, each with its examples.

pub struct Group {
    pub title: &'static str,
    pub commands: &'static [(&'static str, &'static [&'static str])],
}

pub const GROUPS: &[Group] = &[
    Group {
        title: "Start and steer workers",
        commands: &[
            (
                "spawn",
                &[
                    r#"docs --brief docs.md --check "make test""#,
                    r#"api --agent codex --prompt "Add the /health route""#,
                ],
            ),
            ("wait", &["--all --verify", "api --timeout 20m"]),
            ("read", &["api", "api --screen"]),
            ("send", &[r#"api "Use port 8080""#]),
            ("keys", &["api Down Enter"]),
            ("resume", &["", "api --afresh"]),
        ],
    },
    Group {
        title: "Watch",
        commands: &[
            ("board", &["", "--global"]),
            ("status", &["--overlaps", "--line"]),
            ("attach", &["", "api"]),
            ("diff", &["api --stat"]),
            ("events", &["--follow --json"]),
            ("report", &[""]),
        ],
    },
    Group {
        title: "Check and land work",
        commands: &[
            ("verify", &["docs api"]),
            ("edit", &[r#"api --check "make test""#, "api --reload"]),
            ("review", &["api --agent codex"]),
            ("repair", &["api"]),
            ("merge", &["docs api --into main"]),
            ("ship", &["api", "api --wait --merge"]),
            ("settle", &["api"]),
            ("retire", &["--all", "api --abandon"]),
        ],
    },
    Group {
        title: "Let it run by itself",
        commands: &[
            (
                "run",
                &[
                    "plan.toml --dry-run",
                    "plan.toml --jobs 2",
                    "--issues",
                    "--issues 12 14 --land pr",
                ],
            ),
            (
                "goal",
                &[
                    r#"start "Port the parser" --implementers claude,codex --check "make test""#,
                    r#"say --to implementer "Leave vendor/ alone""#,
                    "continue",
                ],
            ),
            ("next", &[""]),
            ("reconcile", &["12 --commit 1a2b3c4"]),
        ],
    },
    Group {
        title: "Accounts, and runs with no pane",
        commands: &[
            ("profiles", &[""]),
            ("handover", &["api --profile work"]),
            ("exec", &[r#"--prompt "Write NOTES.md" --artifact NOTES.md"#]),
            ("fanout", &["--brief question.md --profile work --profile home --out answers"]),
        ],
    },
    Group {
        title: "For agents",
        commands: &[
            ("prime", &[""]),
            ("note", &[r#"add "Keep the v1 routes" --task api"#, "list", "drop 3"]),
            ("rollover", &[r#"--carry "The user is to choose a port for api""#]),
            ("reply", &["< reply.md"]),
        ],
    },
    Group {
        title: "Set up",
        commands: &[
            ("init", &["", "--yes"]),
            ("demo", &[""]),
            ("doctor", &["--fix", "--report api"]),
            ("skill", &["install"]),
            ("completions", &["bash"]),
            ("manual", &["--man ~/.local/share/man/man1"]),
        ],
    },
];
