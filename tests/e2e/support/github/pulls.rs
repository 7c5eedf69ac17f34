use std::process::Command;

use serde_json::{Value, json};

use super::{Answer, Call, State};

const FIRST_NUMBER: u32 = 501;
const LOG: &str = "\u{feff}2026-01-02T03:04:05.0000000Z ##[group]Run make test\n\
    2026-01-02T03:04:06.0000000Z \u{1b}[31mexpected 8080, found 80\u{1b}[0m\n\
    2026-01-02T03:04:06.1000000Z ##[error]Process completed with exit code 2.\n\
    2026-01-02T03:04:07.0000000Z Cleaning up orphan processes\n";

#[derive(Debug, Clone, Default)]
pub struct Pull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    pub is_closed: bool,
    pub is_from_fork: bool,
    /// Its head then, and the commit that merged it.
    pub merged: Option<(String, String)>,
    /// Each with its author, and its state.
    pub reviews: Vec<[&'static str; 2]>,
}

impl State {
    pub(super) fn answer_on_pulls(&mut self, call: &Call) -> Option<Answer> {
        let text = |field: &str| call.body[field].as_str().unwrap().to_owned();
        let number = call
            .path
            .get(1)
            .and_then(|it| it.parse().ok())
            .filter(|it| self.pulls.contains_key(it));
        Some(match (call.method, &call.path[..]) {
            ("GET", ["pulls"]) => {
                let own = self
                    .pulls
                    .iter()
                    .rev()
                    .filter(|(_, pull)| call.query["head"] == format!("acme:{}", pull.branch));
                call.page(own.map(|(number, _)| self.show_pull(*number)).collect(), None)
            }
            ("POST", ["pulls"])
                if self.pulls.values().any(|it| !it.is_closed && it.branch == text("head")) =>
            {
                Answer::error(422, "A pull request already exists")
            }
            ("POST", ["pulls"]) => {
                let number = FIRST_NUMBER + self.pulls.len() as u32;
                self.git(&format!("git rev-parse --verify refs/heads/{}", text("head")))?;
                self.pulls.insert(
                    number,
                    Pull {
                        title: text("title"),
                        body: text("body"),
                        branch: text("head"),
                        base: text("base"),
                        ..Pull::default()
                    },
                );
                Answer::json(201, self.show_pull(number))
            }
            ("GET", ["pulls", _]) => Answer::json(200, self.show_pull(number?)),
            ("PATCH", ["pulls", _]) => {
                self.pulls.get_mut(&number?)?.body = text("body");
                Answer::json(200, self.show_pull(number?))
            }
            ("GET", ["pulls", _, "reviews"]) => call.page(
                self.pulls[&number?]
                    .reviews
                    .iter()
                    .map(|[login, state]| json!({ "user": { "login": login }, "state": state }))
                    .collect(),
                None,
            ),
            ("PUT", ["pulls", _, "merge"]) => match self.show_pull(number?) {
                pull if pull["state"] != "open" || pull["mergeable"] == false => {
                    Answer::error(405, "Pull Request is not mergeable")
                }
                pull if call.body["sha"].is_string() && call.body["sha"] != pull["head"]["sha"] => {
                    Answer::error(409, "Head branch was modified. Review and try the merge again.")
                }
                _ => Answer::json(
                    200,
                    json!({ "merged": true, "sha": self.merge(number?, call.body["merge_method"] == "squash") }),
                ),
            },
            ("GET", ["commits", commit, "check-runs"]) => {
                let conclusion =
                    self.git(&format!("set -- {commit}; {}", self.ci)).filter(|it| !it.is_empty());
                let status = if conclusion.is_some() { "completed" } else { "in_progress" };
                let run = |id, name, status, conclusion| json!({ "id": id, "name": name, "status": status, "conclusion": conclusion, "app": { "slug": "github-actions" } });
                // So many that the one that matters is on the second page.
                let skipped =
                    (0..100).map(|id| run(id, "optional", "completed", Some("skipped".into())));
                call.page(
                    skipped.chain([run(900, "test", status, conclusion)]).collect(),
                    Some("check_runs"),
                )
            }
            ("GET", ["commits", _, "status"]) => {
                Answer::json(200, json!({ "state": "pending", "statuses": [], "total_count": 0 }))
            }
            ("GET", ["actions", "runs"]) => {
                call.page(self.workflow_runs.clone(), Some("workflow_runs"))
            }
            ("GET", ["actions", "jobs", "900", "logs"]) => {
                Answer::error(302, "").with("location", "https://logs.example.com/blob/900")
            }
            ("GET", ["blob", "900"]) => Answer {
                status: 200,
                body: LOG.into(),
                headers: vec![("content-type", "text/plain".into())],
            },
            _ => return None,
        })
    }

    /// Also what a person does with the button. The branch is then deleted.
    pub fn merge(&mut self, number: u32, squash: bool) -> String {
        let Pull { branch, base, .. } = self.pulls[&number].clone();
        let head = self.git(&format!("git rev-parse {branch}")).unwrap();
        let second_parent = if squash { String::new() } else { format!("-p {head}") };
        let commit = self.git(&format!("git commit-tree -m 'Merge pull request' -p {base} {second_parent} $(git merge-tree --write-tree {base} {head})")).unwrap();
        self.git(&format!("git update-ref refs/heads/{base} {commit}; git branch -qD {branch}"))
            .unwrap();
        let pull = self.pulls.get_mut(&number).unwrap();
        (pull.is_closed, pull.merged) = (true, Some((head, commit.clone())));
        commit
    }

    fn show_pull(&self, number: u32) -> Value {
        let Pull { body, branch, base, is_closed, is_from_fork, merged, .. } = &self.pulls[&number];
        let head = merged
            .as_ref()
            .map(|(head, _)| head.clone())
            .or_else(|| self.git(&format!("git rev-parse {branch}")));
        json!({
            "number": number, "html_url": format!("https://github.com/acme/app/pull/{number}"), "body": body,
            "state": if *is_closed { "closed" } else { "open" },
            "merged_at": merged.as_ref().map(|_| "2026-01-02T03:04:05Z"),
            "merge_commit_sha": merged.as_ref().map(|(_, commit)| commit),
            "mergeable": (!is_closed).then(|| self.git(&format!("git merge-tree --write-tree {base} {branch}")).is_some()),
            "head": { "ref": branch, "sha": head, "repo": { "full_name": if *is_from_fork { "stranger/app" } else { "acme/app" } } },
            "base": { "ref": base, "sha": self.git(&format!("git rev-parse {base}")) },
        })
    }

    /// Runs a shell line in the bare repository.
    pub fn git(&self, line: &str) -> Option<String> {
        let mut sh = Command::new("sh");
        sh.args(["-ec", line]).current_dir(self.home.join("hub.git")).env_clear();
        let output = sh
            .env("HOME", &self.home)
            .env("PATH", std::env::var_os("PATH").unwrap())
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim_end().into())
    }
}
