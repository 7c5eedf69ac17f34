//! Reads the user's template for a pod, and adds what fleet supplies: the name, the labels and the command.

use std::path::Path;

use fleet_model::FarKey;
use k8s_openapi::api::core::v1::{Pod, PodSpec, Volume};
use serde_json::{Value, json};

use super::PodOwner;
use crate::error::{Code, Error, Result};
use crate::system::files;

pub const HOME_LABEL: &str = "fleet/home";
pub const TASK_LABEL: &str = "fleet/task";
pub const KEY_LABEL: &str = "fleet/key";

const FILE_LIMIT: usize = 1 << 20;
/// The container's first process, which only has to stay, to reap orphans and to end at once when it is told to.
const IDLE: &str = "trap 'exit 0' TERM; while :; do sleep 3600 & wait $!; done";

/// A pod that has at least one container. The first is the worker's.
pub struct Template {
    pod: Pod,
    /// The same, with the keys that `Pod` does not know. Those may be newer than it, or misspelt.
    whole: Value,
}

impl Template {
    pub fn read(path: &Path) -> Result<Self> {
        let hint = "it has to be one Pod, in YAML or JSON, such as examples/kubernetes/pod.yaml";
        let text = files::read_text(path, FILE_LIMIT);
        let text = text.map_err(|error| Error { code: Code::BadConfig, ..error }.hint(hint))?;
        Self::parse(&text).map_err(|problem| {
            Error::new(Code::BadConfig, format!("{}: {problem}", path.display())).hint(hint)
        })
    }

    fn parse(text: &str) -> std::result::Result<Self, String> {
        let pod: Pod = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
        match pod.spec.as_ref().and_then(|spec| spec.containers.first()) {
            Some(container) if !container.name.is_empty() => Ok(Self {
                pod,
                whole: serde_saphyr::from_str(text).map_err(|error| error.to_string())?,
            }),
            _ => Err("it has no container with a name under spec.containers".into()),
        }
    }

    fn spec(&self) -> &PodSpec {
        self.pod.spec.as_ref().expect("a template has a spec")
    }

    pub fn namespace(&self) -> Option<&str> {
        self.pod.metadata.namespace.as_deref()
    }

    /// The name of the worker's container.
    pub fn container(&self) -> &str {
        &self.spec().containers[0].name
    }

    /// Whether the worker's container mounts a volume that outlasts the pod.
    pub fn has_lasting_volume(&self) -> bool {
        let mounts = self.spec().containers[0].volume_mounts.as_deref().unwrap_or_default();
        let is_mounted = |volume: &Volume| {
            mounts.iter().any(|mount| mount.name == volume.name && mount.read_only != Some(true))
        };
        let lasts = |volume: &Volume| {
            volume.persistent_volume_claim.is_some()
                || volume.host_path.is_some()
                || volume.nfs.is_some()
        };
        self.spec().volumes.iter().flatten().any(|volume| is_mounted(volume) && lasts(volume))
    }

    pub fn pod_for(&self, owner: &PodOwner, home: &str) -> Value {
        let mut pod = self.whole.clone();
        let mut metadata = self.pod.metadata.clone();
        (metadata.name, metadata.generate_name) = (Some(owner.name.clone()), None);
        metadata.namespace = None;
        let labels = [
            ("app.kubernetes.io/managed-by", "fleet".into()),
            (HOME_LABEL, home.into()),
            (TASK_LABEL, owner.task.to_string()),
            (KEY_LABEL, owner.key.to_string()),
        ];
        metadata
            .labels
            .get_or_insert_default()
            .extend(labels.map(|(name, value)| (name.into(), value)));
        pod["metadata"] = json!(metadata);
        // A restarted container would look alive, although it has lost its files.
        pod["spec"]["restartPolicy"] = json!("Never");
        let worker = &mut pod["spec"]["containers"][0];
        (worker["command"], worker["args"]) = (json!(["sh", "-c", IDLE]), Value::Null);
        pod
    }
}

/// A name that Kubernetes accepts, and in which a person finds the task's.
pub fn pod_name(task: &str, key: &FarKey) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let readable: String = task.chars().take(40).map(allowed).collect();
    format!("fleet-{readable}-{}", key.0.get(..10).unwrap_or(&key.0))
}

#[cfg(test)]
mod tests {
    use fleet_model::TaskId;

    use super::*;

    const EXAMPLE: &str = include_str!("../../../examples/kubernetes/pod.yaml");

    #[test]
    fn the_template_keeps_all_but_its_name_its_command_and_its_restart_policy() {
        let key = FarKey("0123456789abcdef".into());
        let owner = PodOwner { task: TaskId(7), name: pod_name("Fix_It.2", &key), key };
        let template = Template::parse(EXAMPLE).unwrap();
        let pod: Pod = serde_json::from_value(template.pod_for(&owner, "home")).unwrap();
        assert_eq!(pod.metadata.name.as_deref(), Some("fleet-fix-it-2-0123456789"));
        assert_eq!(pod.metadata.labels.unwrap()[TASK_LABEL], "7");
        let mut spec = pod.spec.unwrap();
        assert_eq!(spec.restart_policy.take().as_deref(), Some("Never"));
        assert_eq!(spec.containers[0].command.take().unwrap()[2], IDLE);
        assert_eq!(&spec, template.spec());
    }

    #[test]
    fn json_indented_with_tabs_is_read_like_yaml() {
        let from_yaml = Template::parse(EXAMPLE).unwrap().whole;
        let json = serde_json::to_string_pretty(&from_yaml).unwrap().replace("  ", "\t");
        assert_eq!(Template::parse(&json).unwrap().whole, from_yaml);
    }

    #[test]
    fn anything_but_a_pod_with_a_container_is_refused() {
        for text in ["", "kind: Deployment\napiVersion: apps/v1", "spec: {containers: []}", "a: ["]
        {
            assert!(Template::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_a_writable_volume_that_outlasts_the_pod_counts() {
        let with = |mount: &str, volume: &str| {
            let text = format!(
                "spec: {{containers: [{{name: w, volumeMounts: [{{mountPath: /h, {mount}}}]}}], \
                 volumes: [{{name: v, {volume}}}]}}"
            );
            Template::parse(&text).unwrap().has_lasting_volume()
        };
        let claim = "persistentVolumeClaim: {claimName: c}";
        assert!(with("name: v", claim));
        assert!(!with("name: v", "emptyDir: {}"));
        assert!(!with("name: v, readOnly: true", claim));
        assert!(!with("name: other", claim));
    }
}
