//! Makes one member's changes in its import, and finds what is refused, does not schedule or does not settle.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use roadstead_model::{Value, value};
use roadstead_outbound::{ApiError, escape};
use tokio::time::sleep;

use crate::client::ServerConnection;
use crate::propagation::plan::{LIMITS, path_of};

/// The field manager by which the hub writes copies.
const MANAGER: &str = "roadstead-propagation";

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const QUESTIONS_AT_ONCE: usize = 16;

/// How long all that is left must be stuck for the same causes before the rehearsal ends ahead of its timeout.
const PATIENCE: Duration = Duration::from_secs(3);

/// How the server's explanations say that a pod fits on no node, and that one is refused.
const UNSCHEDULABLE: &str = "cannot be scheduled";
const REFUSED: &str = "is forbidden";

/// The kinds that an import's own controllers settle, by `apiVersion`, with their plurals. No operator runs there.
const SETTLING: [(&str, &str, &str); 9] = [
    ("apps/v1", "DaemonSet", "daemonsets"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("batch/v1", "Job", "jobs"),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    ("v1", "Pod", "pods"),
    ("v1", "ReplicationController", "replicationcontrollers"),
    ("v1", "Service", "services"),
];

/// What has come of a rehearsal.
#[derive(Default)]
pub struct Outcome {
    pub troubles: Vec<Trouble>,
    pub notes: Vec<String>,
}

#[derive(PartialEq)]
pub struct Trouble {
    pub heading: &'static str,
    /// The object, such as `deployment/shop/web`.
    pub subject: String,
    pub why: String,
    /// Whether more time would not help.
    is_final: bool,
}

/// A virtual cluster that holds an import of a member.
pub struct Import<'a> {
    pub host: &'a ServerConnection,
    /// The path under which the host serves it.
    pub prefix: String,
}

/// Whether an entry of a plan's `changes` has the hub write to the member.
pub fn is_write(change: &Value) -> bool {
    matches!(change["action"].str(), "Create" | "Change" | "Delete")
}

impl Import<'_> {
    pub async fn carry_out(&self, changes: &[Value], timeout: Duration) -> Result<Outcome, ApiError> {
        // A copy may be deleted to make way for another of its name, which one change set cannot do.
        let deleted = changes.iter().filter(|change| change["action"] == "Delete").map(|change| {
            let fields = ["apiVersion", "kind", "namespace", "name"];
            Value::Object(fields.into_iter().map(|field| (field, change[field].clone())).collect())
        });
        let new_namespaces = changes.iter().map(|change| &change["newNamespace"]).filter(|it| it.is_set());
        let mut namespaces: BTreeMap<_, _> = new_namespaces.map(|namespace| (namespace.name(), namespace)).collect();
        for change in changes.iter().filter(|change| change["kind"] == "Namespace" && change.has("manifest")) {
            namespaces.remove(change["name"].str());
        }
        let manifests = changes.iter().map(|change| &change["manifest"]).filter(|it| it.is_set());
        let applied = namespaces.into_values().chain(manifests).cloned();
        for (field, items) in [("delete", deleted.collect::<Value>()), ("apply", applied.collect())] {
            let troubles = self.send(field, items).await?;
            if !troubles.is_empty() {
                return Ok(Outcome { troubles, notes: Vec::new() });
            }
        }

        let written: Vec<_> = changes.iter().filter(|change| change.has("manifest")).collect();
        let troubles = self.unsettled(&written, timeout).await?;
        Ok(Outcome { troubles, notes: unrehearsed(&written) })
    }

    /// Sends one list of a change set, and returns what is refused.
    async fn send(&self, field: &str, items: Value) -> Result<Vec<Trouble>, ApiError> {
        if items.is_zero() {
            return Ok(Vec::new());
        }
        let mut request = Value::object();
        request.entry("spec").set(field, items);
        let path = format!("{}/apis/roadstead.dev/v1/changerequests?fieldManager={MANAGER}&force=true", self.prefix);
        let status = match self.host.api.with_limits(LIMITS).post(&path, &request).await {
            Ok(_) => return Ok(Vec::new()),
            Err(ApiError::Refused(status)) if !status.details["causes"].is_zero() => status,
            Err(error) => return Err(error),
        };
        let refusal = |cause: &Value| {
            let position = cause["field"].str().split(['[', ']']).nth(1).and_then(|it| it.parse::<usize>().ok());
            let item = position.and_then(|at| request["spec"][field].items().get(at)).unwrap_or(&Value::Null);
            let subject = if item.has("metadata") { path_of(&reference_to(item)) } else { path_of(item) };
            Trouble { heading: "would be refused", subject, why: cause["message"].str().into(), is_final: true }
        };
        Ok(status.details["causes"].items().iter().map(refusal).collect())
    }

    /// Waits until the written objects have settled or are stuck, and returns those that have not settled.
    async fn unsettled(&self, written: &[&Value], timeout: Duration) -> Result<Vec<Trouble>, ApiError> {
        let began = Instant::now();
        let mut awaited: Vec<_> = written.iter().filter_map(|it| Some((*it, self.wait_path(it)?))).collect();
        let (mut troubles, mut last_news) = (Vec::new(), began);
        loop {
            let looks = awaited.iter().map(|(change, path)| self.look_at(change, path));
            let found: Vec<_> = stream::iter(looks).buffered(QUESTIONS_AT_ONCE).collect().await;
            let found = found.into_iter().collect::<Result<Vec<_>, _>>()?;
            let mut is_unsettled = found.iter().map(Option::is_some);
            awaited.retain(|_| is_unsettled.next() == Some(true));

            let found: Vec<_> = found.into_iter().flatten().collect();
            if found != troubles {
                (troubles, last_news) = (found, Instant::now());
            }
            let is_stuck = troubles.iter().all(|trouble| trouble.is_final) && last_news.elapsed() >= PATIENCE;
            if troubles.is_empty() || is_stuck || began.elapsed() >= timeout {
                return Ok(troubles);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// The request that tells whether an object has settled, if it is of a kind that can here.
    fn wait_path(&self, change: &Value) -> Option<String> {
        let (version, _, plural) = SETTLING.iter().find(|it| change["apiVersion"] == it.0 && change["kind"] == it.1)?;
        let root = if version.contains('/') { "apis" } else { "api" };
        let (namespace, name) = (escape(change["namespace"].str()), escape(change["name"].str()));
        Some(format!(
            "{}/{root}/{version}/namespaces/{namespace}/{plural}/{name}?waitFor=ready&timeoutSeconds=0",
            self.prefix
        ))
    }

    async fn look_at(&self, change: &Value, path: &str) -> Result<Option<Trouble>, ApiError> {
        let status = match self.host.api.without_retries().get(path).await {
            Ok(_) => return Ok(None),
            Err(ApiError::Refused(status)) if matches!(status.code, 404 | 409 | 429 | 503 | 504) => status,
            Err(error) => return Err(error),
        };
        let why = status.message.split_once("timed out after 0s: ").map_or(&*status.message, |(_, why)| why);
        let heading = match status.code {
            _ if why.contains(UNSCHEDULABLE) => "would not schedule",
            409 => "would fail",
            _ => "would not settle",
        };
        let is_final = matches!(status.code, 404 | 409) || why.contains(UNSCHEDULABLE) || why.contains(REFUSED);
        Ok(Some(Trouble { heading, subject: path_of(change), why: why.into(), is_final }))
    }
}

fn reference_to(object: &Value) -> Value {
    value!({"kind": &object["kind"], "namespace": object.namespace(), "name": object.name()})
}

/// A note for the custom kinds among the written objects, which are admitted and no more.
fn unrehearsed(written: &[&Value]) -> Vec<String> {
    let is_custom = |change: &&&Value| {
        let group = change["apiVersion"].str().split_once('/').unwrap_or_default().0;
        group.contains('.') && !group.ends_with(".k8s.io")
    };
    let kinds: BTreeSet<_> = written.iter().filter(is_custom).map(|change| change["kind"].str()).collect();
    kinds.into_iter().map(|kind| format!("no operator runs in a rehearsal, so nothing acts on a {kind}")).collect()
}
