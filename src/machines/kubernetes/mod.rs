//! Gives each task a pod, and runs a command in it. Where the pod goes and what it may use is for Kubernetes and
//! the user's template to decide.

mod client;
mod diagnosis;
mod status;
mod template;

use std::sync::LazyLock;
use std::time::Duration;

use fleet_model::{FarKey, Task, TaskId};
use fleet_process::Environment;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{AttachParams, DeleteParams, ListParams, PostParams, Preconditions};
use kube::client::UpgradeConnectionError;
use kube::{Api, Client, ResourceExt};
use tokio::runtime::{Builder, Runtime};
use tokio_util::io::SyncIoBridge;

use self::status::Standing;
use self::template::{HOME_LABEL, KEY_LABEL, TASK_LABEL, Template};
use super::{Obstacle, Pipe};
use crate::config::Kubernetes;
use crate::error::{Code, Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const STREAM_BUFFER: usize = 64 << 10;

/// One thread carries the streams of all pods. A process that uses no cluster never starts it.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .expect("a thread can be started")
});

/// One namespace of a cluster. Its methods block, and may be called from any thread.
pub struct Cluster {
    client: Client,
    pods: Api<Pod>,
    namespace: String,
    template: Template,
    /// The id of the ledger at home, which tells its pods from those of other people.
    home: String,
}

/// Which task a pod is for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PodOwner {
    pub task: TaskId,
    pub key: FarKey,
    /// The pod's name. Each of a task's pods has the same, so two of them never run at once.
    pub name: String,
}

impl PodOwner {
    /// `None` unless the task runs in a pod.
    pub fn of(task: &Task) -> Option<Self> {
        let key = task.spec.placement.as_ref().filter(|it| it.is_pod)?.key.clone();
        Some(Self { task: task.id, name: template::pod_name(task.name().as_str(), &key), key })
    }
}

impl Cluster {
    /// Reads the kubeconfig and the template. It does not contact the cluster.
    pub fn new(settings: &Kubernetes, home: String, env: &Environment) -> Result<Self> {
        let template = Template::read(&env.expand_home(&settings.pod))?;
        let client =
            RUNTIME.block_on(client::for_context(settings.context.clone())).map_err(|problem| {
                Error::new(Code::BadConfig, format!("cannot use your kubeconfig: {problem}"))
                    .hint("see `kubectl config get-contexts`")
            })?;
        let namespace = settings.namespace.as_deref().or(template.namespace());
        let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
        let pods = Api::namespaced(client.clone(), &namespace);
        Ok(Self { client, pods, namespace, template, home })
    }

    /// Whether a new pod may find the files of the last one.
    pub fn has_volume(&self) -> bool {
        self.template.has_lasting_volume()
    }

    /// Starts `command` in the task's pod. If there is none and `may_create` is set, this asks for one.
    pub fn open(
        &self,
        owner: &PodOwner,
        may_create: bool,
        command: Vec<String>,
    ) -> std::result::Result<Pipe, Obstacle> {
        let Some(pod) = self.call(self.pods.get_opt(&owner.name))? else {
            if !may_create {
                return Err(Obstacle::Gone("its pod was deleted".into()));
            }
            self.create(owner, &PostParams::default())?;
            return Err(Obstacle::Starting("its pod is starting".into()));
        };
        match status::of(&pod, self.template.container()) {
            Standing::Running => self.exec(owner, command),
            Standing::Starting(why) => Err(Obstacle::Starting(match self.failed_mount(&pod) {
                Some(cause) => format!("{why}, but {cause}"),
                None => why,
            })),
            Standing::Ending(_) if may_create => {
                Err(Obstacle::Starting("its last pod is ending".into()))
            }
            Standing::Ending(why) => Err(Obstacle::Gone(why)),
            // The files of a container that has ended cannot be reached, so nothing is lost with its pod.
            Standing::Ended(why) => {
                let only_this = Preconditions { uid: pod.uid(), resource_version: None };
                self.delete_if(owner, Some(only_this)).and(Err(Obstacle::Gone(why)))
            }
            Standing::CannotStart(error) => Err(Obstacle::Refused(error)),
        }
    }

    /// The server is asked to refuse a key that it does not know, as kubectl has it do.
    fn create(&self, owner: &PodOwner, options: &PostParams) -> std::result::Result<(), Obstacle> {
        let pod = self.template.pod_for(owner, &self.home).to_string();
        self.call(async {
            let request =
                kube::core::Request::new(self.pods.resource_url()).create(options, pod.into());
            let mut request = request.map_err(kube::Error::BuildRequest)?;
            let strict = format!("{}&fieldValidation=Strict", request.uri());
            *request.uri_mut() =
                strict.parse().expect("a valid address stays valid with a parameter");
            self.client.request_text(request).await.map(drop)
        })
    }

    /// Why a volume cannot be mounted, which only the pod's events say. `None` too without the right to list those.
    fn failed_mount(&self, pod: &Pod) -> Option<String> {
        let about = format!("involvedObject.uid={},reason=FailedMount", pod.uid()?);
        let events: Api<Event> = Api::namespaced(self.client.clone(), &self.namespace);
        self.call(events.list(&ListParams::default().fields(&about))).ok()?.items.pop()?.message
    }

    fn exec(&self, owner: &PodOwner, command: Vec<String>) -> std::result::Result<Pipe, Obstacle> {
        let streams = AttachParams::default().container(self.template.container()).stdin(true);
        let streams = streams.max_stdin_buf_size(STREAM_BUFFER).max_stdout_buf_size(STREAM_BUFFER);
        let mut process = self.call(self.pods.exec(&owner.name, command, &streams))?;
        let (Some(input), Some(output), Some(errors)) =
            (process.stdin(), process.stdout(), process.stderr())
        else {
            unreachable!("all three streams were asked for")
        };
        let handle = || RUNTIME.handle().clone();
        Ok(Pipe {
            input: Box::new(SyncIoBridge::new_with_handle(input, handle())),
            output: Box::new(SyncIoBridge::new_with_handle(output, handle())),
            errors: Box::new(SyncIoBridge::new_with_handle(errors, handle())),
            close: Box::new(move || drop(process)),
        })
    }

    /// Deletes the task's pod, if it has one.
    pub fn delete(&self, owner: &PodOwner) -> std::result::Result<(), Obstacle> {
        self.delete_if(owner, None)
    }

    fn delete_if(
        &self,
        owner: &PodOwner,
        preconditions: Option<Preconditions>,
    ) -> std::result::Result<(), Obstacle> {
        let options = DeleteParams { preconditions, ..DeleteParams::default() };
        self.call(async {
            match self.pods.delete(&owner.name, &options).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                result => result.map(drop),
            }
        })
    }

    /// The owner of each pod that this ledger's tasks have in the namespace.
    pub fn owners(&self) -> std::result::Result<Vec<PodOwner>, Obstacle> {
        let own = ListParams::default().labels(&format!("{HOME_LABEL}={}", self.home));
        let pods = self.call(self.pods.list_metadata(&own))?;
        let owners = pods.iter().filter_map(|pod| {
            let task = pod.labels().get(TASK_LABEL)?.parse().ok()?;
            Some(PodOwner {
                task,
                key: FarKey(pod.labels().get(KEY_LABEL)?.clone()),
                name: pod.name_any(),
            })
        });
        Ok(owners.collect())
    }

    /// The command line with which a person runs `command` in the task's pod.
    pub fn kubectl_exec(
        &self,
        settings: &Kubernetes,
        owner: &PodOwner,
        has_terminal: bool,
        command: Vec<String>,
    ) -> Vec<String> {
        let mut argv = vec!["kubectl".into(), format!("--namespace={}", self.namespace)];
        argv.extend(settings.context.iter().map(|context| format!("--context={context}")));
        let streams = if has_terminal { "-it" } else { "-i" };
        let exec = ["exec", streams, &owner.name, "-c", self.template.container(), "--"];
        argv.extend(exec.map(String::from).into_iter().chain(command));
        argv
    }

    /// Makes one call to the API server.
    fn call<T>(
        &self,
        call: impl Future<Output = kube::Result<T>>,
    ) -> std::result::Result<T, Obstacle> {
        let result = RUNTIME.block_on(async { tokio::time::timeout(TIME_LIMIT, call).await });
        let late = |_| unreachable_cluster("the cluster does not answer".into());
        result.map_err(late)?.map_err(obstacle_of)
    }
}

fn obstacle_of(error: kube::Error) -> Obstacle {
    let refused = |problem: &str, hint: &str| {
        Obstacle::Refused(
            Error::new(Code::Machine, format!("the cluster says: {problem}")).hint(hint),
        )
    };
    match error {
        // A quota frees up as other pods end.
        kube::Error::Api(status) if status.message.contains("exceeded quota") => {
            Obstacle::Starting(format!("its pod has to wait: {}", status.message))
        }
        kube::Error::Api(status) if status.is_already_exists() => {
            Obstacle::Starting("its pod is starting".into())
        }
        kube::Error::Api(status) => match status.code {
            401 => refused(&status.message, "sign in to the cluster again"),
            403 if status.message.contains(" cannot ") => missing_right(&status.message),
            400 | 403 | 404 | 422 => {
                refused(&status.message, "correct the namespace or the template")
            }
            _ => unreachable_cluster(format!("the cluster says: {}", status.message)),
        },
        kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(status))
            if status.as_u16() == 403 =>
        {
            missing_right("you may not use pods/exec")
        }
        error => {
            // The outer errors say only that a connection has failed.
            let chain =
                std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
            let cause = chain.last().map(ToString::to_string).unwrap_or_default();
            unreachable_cluster(format!("the cluster cannot be reached: {cause}"))
        }
    }
}

fn missing_right(problem: &str) -> Obstacle {
    let hint = "your account needs the rights of examples/kubernetes/role.yaml in that namespace";
    Obstacle::Refused(Error::new(Code::Machine, format!("the cluster says: {problem}")).hint(hint))
}

fn unreachable_cluster(problem: String) -> Obstacle {
    Obstacle::Unreachable(Error::new(Code::Unreachable, problem).hint("see `kubectl get pods`"))
}
