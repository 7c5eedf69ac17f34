use serde_json::{Value, json};

use super::{Answer, Call, ME, State};

/// An issue's id is not its number.
const FIRST_ID: u32 = 7000;

#[derive(Debug, Clone, Default)]
pub struct Issue {
    pub body: String,
    pub is_open: bool,
    pub is_pull_request: bool,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    /// Each with its author, and the author's association.
    pub comments: Vec<[String; 3]>,
    pub blocked_by: Vec<u32>,
    pub sub_issues: Vec<u32>,
    pub is_elsewhere: bool,
}

impl Issue {
    pub fn say(&mut self, login: &str, association: &str, text: &str) {
        self.comments.push([login, association, text].map(String::from));
    }

    pub fn fleets_comments(&self) -> Vec<String> {
        self.comments
            .iter()
            .filter(|[login, ..]| login == ME)
            .map(|[.., text]| text.clone())
            .collect()
    }
}

impl State {
    pub(super) fn answer_on_issues(&mut self, call: &Call) -> Option<Answer> {
        let shown = |state: &Self, numbers: &[u32]| {
            call.page(numbers.iter().map(|it| state.show_issue(*it)).collect(), None)
        };
        let Some(number) = call.path.get(1).map(|it| it.parse::<u32>().unwrap()) else {
            let is_listed = |issue: &Issue| {
                issue.is_open && !issue.is_elsewhere && issue.labels.contains(&call.query["labels"])
            };
            return Some(shown(
                self,
                &self
                    .issues
                    .iter()
                    .filter(|(_, it)| is_listed(it))
                    .map(|(number, _)| *number)
                    .collect::<Vec<_>>(),
            ));
        };
        let texts = |field: &str| -> Vec<String> {
            serde_json::from_value(call.body[field].clone()).unwrap()
        };
        let issue = self.issues.get_mut(&number)?;
        match (call.method, &call.path[2..]) {
            (_, ["sub_issues" | "dependencies", ..]) if self.is_old => return None,
            ("GET", []) => {}
            ("GET", ["sub_issues"]) => return Some(shown(self, &self.issues[&number].sub_issues)),
            ("GET", ["dependencies", "blocked_by"]) => {
                return Some(shown(self, &self.issues[&number].blocked_by));
            }
            ("GET", ["comments"]) => {
                let show = |[login, association, body]: &[String; 3]| json!({ "user": { "login": login }, "author_association": association, "body": body, "created_at": "2026-01-02T03:04:05Z" });
                return Some(call.page(issue.comments.iter().map(show).collect(), None));
            }
            ("POST", ["comments"]) => issue.say(ME, "OWNER", call.body["body"].as_str().unwrap()),
            ("POST", ["assignees"]) => issue.assignees.extend(texts("assignees")),
            ("DELETE", ["assignees"]) => {
                issue.assignees.retain(|it| !texts("assignees").contains(it))
            }
            ("POST", ["labels"]) => issue.labels.extend(texts("labels")),
            ("DELETE", ["labels", name]) => {
                drop(issue.labels.remove(issue.labels.iter().position(|it| it == name)?))
            }
            ("POST", ["dependencies", "blocked_by"]) => issue
                .blocked_by
                .push((call.body["issue_id"].as_u64()? as u32).checked_sub(FIRST_ID)?),
            ("PATCH", []) => {
                issue.is_open &= call.body["state"] != "closed";
                issue.body = call.body["body"].as_str().unwrap_or(&issue.body).into();
            }
            _ => return None,
        }
        Some(Answer::json(if call.method == "POST" { 201 } else { 200 }, self.show_issue(number)))
    }

    fn show_issue(&self, number: u32) -> Value {
        let issue = &self.issues[&number];
        let mut shown = json!({
            "id": FIRST_ID + number, "number": number, "title": format!("Ticket {number}"),
            "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "state": if issue.is_open { "open" } else { "closed" },
            "user": { "login": "author" },
            "labels": issue.labels.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>(),
            "assignees": issue.assignees.iter().map(|login| json!({ "login": login })).collect::<Vec<_>>(),
            "comments": issue.comments.len(),
            "repository_url": format!("https://api.github.com/repos/acme/{}", if issue.is_elsewhere { "lib" } else { "app" }),
        });
        if issue.is_pull_request {
            shown["pull_request"] = json!({});
        } else if !self.is_old {
            shown["sub_issues_summary"] = json!({ "total": issue.sub_issues.len() });
            shown["issue_dependencies_summary"] =
                json!({ "total_blocked_by": issue.blocked_by.len() });
        }
        shown
    }
}
