//! Reads from a pod's status whether its worker's container can be used, and if not, why.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod, PodStatus};

use crate::error::{Code, Error};

/// The reasons for which a container waits until the user has changed something.
const LASTING_REASONS: [&str; 4] =
    ["ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError"];

#[derive(Debug)]
pub enum Standing {
    Starting(String),
    CannotStart(Error),
    Running,
    /// The pod is being deleted.
    Ending(String),
    /// The worker's container has ended, and the pod is still listed.
    Ended(String),
}

pub fn of(pod: &Pod, container: &str) -> Standing {
    let status = pod.status.clone().unwrap_or_default();
    let state = status.container_statuses.iter().flatten().find(|it| it.name == container);
    let state = state.and_then(|it| it.state.clone()).unwrap_or_default();
    if pod.metadata.deletion_timestamp.is_some() {
        return Standing::Ending(eviction(&status).unwrap_or("its pod was deleted".into()));
    }
    if state.terminated.is_some() || matches!(status.phase.as_deref(), Some("Failed" | "Succeeded"))
    {
        return Standing::Ended(
            eviction(&status).unwrap_or_else(|| ending(&status, state.terminated)),
        );
    }
    if state.running.is_some() {
        return Standing::Running;
    }
    let all = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    for waiting in all.filter_map(|it| it.state.as_ref()?.waiting.as_ref()) {
        if waiting.reason.as_deref().is_some_and(|reason| LASTING_REASONS.contains(&reason)) {
            let why = joined(&waiting.reason, &waiting.message);
            let error = Error::new(Code::Machine, format!("its pod cannot start: {why}"));
            return Standing::CannotStart(
                error.hint("correct the image or the Secrets in the template"),
            );
        }
    }
    let mut conditions = status.conditions.iter().flatten();
    let unscheduled = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False");
    Standing::Starting(match unscheduled {
        Some(condition) => {
            format!("its pod is Pending: {}", joined(&condition.reason, &condition.message))
        }
        None => "its pod is starting".into(),
    })
}

/// Describes an eviction or a pre-emption. `None` if the pod has had neither.
fn eviction(status: &PodStatus) -> Option<String> {
    let mut conditions = status.conditions.iter().flatten();
    let why = match conditions.find(|it| it.type_ == "DisruptionTarget" && it.status == "True") {
        _ if status.reason.as_deref() == Some("Evicted") => joined(&None, &status.message),
        Some(condition) => joined(&condition.reason, &condition.message),
        None => return None,
    };
    Some(format!("its pod was evicted ({why})"))
}

fn ending(status: &PodStatus, terminated: Option<ContainerStateTerminated>) -> String {
    match terminated {
        Some(end) if end.reason.as_deref() == Some("OOMKilled") => {
            "its pod ran out of memory (OOMKilled)".into()
        }
        Some(end) => {
            format!(
                "its pod ended with exit code {} ({})",
                end.exit_code,
                joined(&end.reason, &end.message)
            )
        }
        None => format!("its pod failed ({})", joined(&status.reason, &status.message)),
    }
}

fn joined(reason: &Option<String>, message: &Option<String>) -> String {
    reason.iter().chain(message).map(|text| text.trim()).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn standing(yaml: &str) -> String {
        format!("{:?}", of(&serde_saphyr::from_str(yaml).unwrap(), "w"))
    }

    fn with_state(state: &str) -> String {
        standing(&format!(
            "status: {{containerStatuses: [{{name: other}}, {{name: w, state: {{{state}}}}}]}}"
        ))
    }

    #[test]
    fn each_standing_names_its_cause() {
        assert_eq!(with_state("running: {}"), "Running");
        assert!(with_state("waiting: {reason: ErrImagePull}").starts_with("Starting"));
        let no_image = with_state("waiting: {reason: ImagePullBackOff, message: no such image}");
        assert!(no_image.starts_with("CannotStart") && no_image.contains("no such image"));
        assert_eq!(
            with_state("terminated: {reason: OOMKilled, exitCode: 137}"),
            r#"Ended("its pod ran out of memory (OOMKilled)")"#
        );
        assert_eq!(
            standing("status: {phase: Failed, reason: Evicted, message: low on disk}"),
            r#"Ended("its pod was evicted (low on disk)")"#
        );
        assert_eq!(
            standing(
                "status: {conditions: [{type: PodScheduled, status: 'False', message: no cpu}]}"
            ),
            r#"Starting("its pod is Pending: no cpu")"#
        );
        assert_eq!(
            standing("metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"),
            r#"Ending("its pod was deleted")"#
        );
    }
}
