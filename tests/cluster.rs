//! Workers in the pods of a real cluster. Only scripts/test-cluster runs these tests.

#![allow(
    clippy::disallowed_methods,
    reason = "this code plays the user, who starts programs and has an environment"
)]

#[path = "e2e/support/mod.rs"]
pub mod support;

use std::ops::Deref;

use serde_json::{Value, json};
use support::{World, assert_has, eventually};

/// What the crew agent does with a restart note, and how the task `hog` first uses up its pod's memory.
const BEFORE_CREW: &str = r#"
echo 'test -e early -a -e loose && git add . && git commit -qm Loose && finish "$(cat ~/mark || echo unmarked)"' > ~/again-lost
echo 'put hog x; finish' | tee ~/again-hog > ~/build-hog
[ $FLEET_ROLE-$FLEET_TASK != build-hog ] || [ -e ~/has-eaten ] || { touch ~/has-eaten; exec tail /dev/zero; }
"#;

/// A task that has committed and uncommitted work when its pod goes.
const UNFINISHED: &str = "put early x; echo marked > ~/mark; echo x > loose; gate never";

/// A world whose fleet has only the rights of the example Role, in a namespace of its own.
struct Cluster {
    world: World,
    namespace: String,
}

impl Cluster {
    fn new() -> Self {
        let variable =
            |name| std::env::var(name).expect("run these tests with scripts/test-cluster");
        let mut world = World::new();
        world.env.insert("IMAGE".into(), variable("FLEET_TEST_IMAGE"));
        let namespace = format!("fleet-test-{}", fastrand::u32(..));
        let admin = variable("FLEET_TEST_KUBECONFIG");
        world.script(
            "bin/admin",
            &format!(r#"exec kubectl --kubeconfig '{admin}' -n {namespace} "$@""#),
        );
        world.write("role.yaml", include_str!("../examples/kubernetes/role.yaml"));
        world.sh(&format!(
            "admin create namespace {namespace}; admin create serviceaccount user; admin apply -f ~/role.yaml
             admin create rolebinding fleet --role fleet --serviceaccount {namespace}:user
             admin create secret generic fleet-agents --from-literal AGENT_KEY=made-up"
        ));
        let mut own: Value =
            serde_json::from_str(&world.sh("admin config view --minify --flatten -o json"))
                .unwrap();
        own["users"][0]["user"] = json!({ "token": world.sh("admin create token user") });
        let kubeconfig = world.write("kubeconfig", own.to_string());
        world.env.insert("KUBECONFIG".into(), kubeconfig);
        eventually("the namespace can have pods", || {
            !world.sh("admin get serviceaccount default --ignore-not-found").is_empty()
        });

        let script = format!("{BEFORE_CREW}{}", include_str!("e2e/support/crew.sh"));
        world.configure(&format!(
            "agent = 'inline'\n[agents.inline]\ncommand = ['sh', '-c', {}, 'crew', '{{prompt}}']\n\
             [machines.pods]\nkubernetes = {{ namespace = '{namespace}', pod = '~/pod.yaml' }}\njobs = 5",
            json!(script)
        ));
        let cluster = Self { world, namespace };
        cluster.use_template(&[], "");
        cluster
    }

    /// Writes the example template with the test's image and sizes, these replacements, and `rest` at its end.
    fn use_template(&self, replacements: &[(&str, &str)], rest: &str) {
        let image = format!("{}\n      imagePullPolicy: Never", self.env["IMAGE"]);
        let own = [
            ("registry.example.com/fleet-worker:1", &*image),
            ("500m", "10m"),
            ("1Gi", "16Mi"),
            ("4Gi", "300Mi"),
        ];
        let example = include_str!("../examples/kubernetes/pod.yaml").to_owned();
        let edited =
            own.iter().chain(replacements).fold(example, |text, (from, to)| text.replace(from, to));
        self.write("pod.yaml", edited + rest);
    }

    fn pods(&self) -> Vec<String> {
        self.sh("admin get pods -o name").lines().map(|line| line.replace("pod/", "")).collect()
    }

    /// Returns the name of the pod of the task `lost`, once a snapshot has all that the task has written.
    fn pod_with_work(&self) -> String {
        eventually("its work is here", || self.fleet(&["diff", "lost"]).stdout.contains("loose"));
        self.pods().into_iter().find(|pod| pod.starts_with("fleet-lost-")).unwrap()
    }

    fn has_said(&self, text: &str) -> bool {
        self.fleet(&["events"]).stdout.contains(text)
    }

    fn await_no_pod(&self) {
        eventually("no pod is left", || self.pods().is_empty());
    }
}

impl Deref for Cluster {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self
            .command("admin", &["delete", "namespace", &self.namespace, "--wait=false"])
            .output();
    }
}

#[test]
fn twenty_tasks_merge_and_leave_no_pod_although_one_pod_is_deleted_and_one_runs_out_of_memory() {
    let cluster = Cluster::new();
    let mut plan = format!(
        "machine = 'pods'\nchecks = ['test -e README']\n[tasks.lost]\nprompt = '{UNFINISHED}'\n[tasks.hog]\nprompt = 'x'\n"
    );
    for number in 0..18 {
        let after = if number < 12 { String::new() } else { format!("'t{}'", number - 12) };
        plan += &format!(
            "[tasks.t{number}]\nprompt = 'put t{number} $AGENT_KEY; finish'\nafter = [{after}]\n"
        );
    }
    let driver = cluster.start(&["--json", "run", &cluster.write("plan.toml", plan)]);
    cluster.sh(&format!("admin delete pod {}", cluster.pod_with_work()));

    let rows =
        support::Ran::from(driver.wait_with_output().unwrap()).exits(0).json()["tasks"].take();
    assert!(rows.as_array().unwrap().iter().all(|row| row["state"] == "merged"), "{rows}");
    assert_eq!(cluster.files_in("main").split(' ').count(), 22);
    assert_eq!(cluster.sh("git show main:t17"), "made-up");
    assert_has(
        &cluster.status("lost")["notices"][0],
        "its pod was deleted, so it has gone on from its snapshot",
    );
    assert!(cluster.has_said("ran out of memory (OOMKilled)"));
    cluster.await_no_pod();
    cluster.json(&["retire", "--all"], 0);
}

#[test]
fn an_evicted_task_goes_on_from_its_volume() {
    let cluster = Cluster::new();
    // A folder of the node stands in for a claim, which would need a provisioner.
    let volume = format!(
        "      env: [{{name: HOME, value: /volume}}]\n      volumeMounts: [{{name: home, mountPath: /volume}}]\n  \
         volumes: [{{name: home, hostPath: {{path: /var/lib/{}, type: DirectoryOrCreate}}}}]\n",
        cluster.namespace
    );
    cluster.use_template(
        &[("runAsNonRoot: true", "runAsNonRoot: false"), ("runAsUser: 1000", "runAsUser: 0")],
        &volume,
    );
    cluster.row(&["spawn", "lost", "--machine", "pods", "--prompt", UNFINISHED], 0);
    let pod = cluster.pod_with_work();
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", cluster.namespace);
    cluster.sh(&format!(
        "admin create --raw {path} -f {}",
        cluster.write("eviction.json", eviction.to_string())
    ));

    assert_has(&cluster.rest("lost", 4)["notices"][0], "its pod was evicted");
    cluster.row(&["resume", "lost"], 0);
    assert_eq!(
        cluster.row(&["wait", "lost", "--verify", "--timeout", "90s"], 0)["summary"],
        "marked"
    );
    assert_eq!(cluster.sh("fleet shell lost -- cat loose"), "x");
    cluster.row(&["retire", "lost"], 0);
    cluster.await_no_pod();
}

#[test]
fn a_pod_that_cannot_run_says_why() {
    let cluster = Cluster::new();
    assert_has(
        &cluster.fleet(&["machines"]).exits(0).stdout,
        "you may create, enter and delete pods",
    );
    let spawn = ["spawn", "t", "--machine", "pods", "--prompt", "finish"];
    let refusal = || cluster.json(&spawn, 1)["error"]["message"].take();

    cluster.use_template(&[(&cluster.env["IMAGE"], "localhost/missing:1")], "");
    assert_has(&refusal(), "ErrImageNeverPull");
    cluster.assert_no_trace();
    cluster.await_no_pod();

    cluster.use_template(&[("resources:", "resorces:")], "");
    assert_has(&refusal(), r#"unknown field "spec.containers[0].resorces""#);
    cluster
        .use_template(&[("allowPrivilegeEscalation: false", "readOnlyRootFilesystem: true")], "");
    assert_has(&refusal(), "Read-only file system");
    cluster.await_no_pod();

    let no_secret = "      volumeMounts: [{name: s, mountPath: /s}]\n  volumes: [{name: s, secret: {secretName: gone}}]";
    for (cpu, rest, cause) in
        [("cpu: 9000", "", "Insufficient cpu"), ("cpu: 10m", no_secret, r#""gone" not found"#)]
    {
        cluster.use_template(&[("cpu: 10m", cpu)], rest);
        cluster.row(&spawn, 0);
        assert_has(&cluster.status("t")["summary"], cause);
        cluster.row(&["retire", "t", "--abandon"], 0);
        cluster.await_no_pod();
    }

    cluster.use_template(&[], "");
    cluster.sh(r#"admin patch role fleet --type json -p '[{"op": "remove", "path": "/rules/1"}]'"#);
    assert_has(&refusal(), r#"cannot get resource "pods/exec""#);
    assert_has(
        &cluster.fleet(&["machines"]).exits(1).stdout,
        "you may not get pods/exec, create pods/exec",
    );
    cluster.await_no_pod();
}
