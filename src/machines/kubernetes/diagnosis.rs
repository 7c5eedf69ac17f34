//! Describes a cluster for `fleet machines`, without starting a pod.

use fleet_model::{FarKey, TaskId};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::Api;
use kube::api::PostParams;

use super::{Cluster, PodOwner};
use crate::error::Result;
use crate::machines::Obstacle;
use crate::machines::protocol::{Description, Finding};

/// Each verb that fleet uses on pods, with its subresource. A websocket is opened with GET, and newer servers
/// ask for `create` too.
const RIGHTS: [(&str, &str); 6] = [
    ("create", ""),
    ("get", ""),
    ("list", ""),
    ("delete", ""),
    ("get", "exec"),
    ("create", "exec"),
];

impl Cluster {
    pub fn describe(&self) -> Result<Description> {
        let version = self.call(self.client.apiserver_version()).map_err(Obstacle::into_error)?;
        let mut findings = vec![finding("rights", self.examine_rights())];
        if findings[0].remedy.is_none() {
            findings.push(finding("template", self.examine_template()));
            let pods =
                self.owners().map(|pods| format!("{} of yours in {}", pods.len(), self.namespace));
            findings.push(finding("pods", pods));
        }
        let version = format!("Kubernetes {}", version.git_version);
        Ok(Description { version, findings, ..Description::default() })
    }

    fn examine_rights(&self) -> std::result::Result<String, Obstacle> {
        let reviews: Api<SelfSubjectAccessReview> = Api::all(self.client.clone());
        let mut missing = Vec::new();
        for (verb, subresource) in RIGHTS {
            let resource_attributes = Some(ResourceAttributes {
                namespace: Some(self.namespace.clone()),
                resource: Some("pods".into()),
                subresource: Some(subresource.into()),
                verb: Some(verb.into()),
                ..ResourceAttributes::default()
            });
            let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
            let review = SelfSubjectAccessReview { spec, ..Default::default() };
            let answer = self.call(reviews.create(&PostParams::default(), &review))?;
            if !answer.status.is_some_and(|status| status.allowed) {
                missing.push(format!("{verb} pods/{subresource}").trim_end_matches('/').to_owned());
            }
        }
        if missing.is_empty() {
            return Ok("you may create, enter and delete pods".into());
        }
        Err(super::missing_right(&format!("you may not {}", missing.join(", "))))
    }

    /// Has the server check a pod as if it were to create it.
    fn examine_template(&self) -> std::result::Result<String, Obstacle> {
        let owner =
            PodOwner { task: TaskId(0), key: FarKey("0".into()), name: "fleet-dry-run".into() };
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        match self.create(&owner, &dry_run) {
            Ok(()) | Err(Obstacle::Starting(_)) => {}
            Err(obstacle) => return Err(obstacle),
        }
        let source = if self.has_volume() { "its volume" } else { "its last snapshot" };
        Ok(format!("it is accepted, and a task whose pod is lost goes on from {source}"))
    }
}

fn finding(subject: &str, result: std::result::Result<String, Obstacle>) -> Finding {
    let subject = subject.into();
    match result.map_err(Obstacle::into_error) {
        Ok(detail) => Finding { subject, detail, remedy: None, is_fatal: false },
        Err(error) => {
            Finding { subject, detail: error.message, remedy: error.hint, is_fatal: true }
        }
    }
}
