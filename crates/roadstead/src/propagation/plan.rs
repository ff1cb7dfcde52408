//! `roadstead plan`: what applying some files to a hub would change on each member.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use roadstead_kinds::roadstead::propagation::plan::{MAX_OBJECTS, MAX_REQUEST_BYTES};
use roadstead_model::{Selector, Value, json, value};
use roadstead_outbound::{ApiError, Limits, escape};

use super::rehearse::Rehearsal;
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::flags::duration;
use crate::manifests::FileFlags;
use crate::{object_diff, terminal};

/// Members may be asked about many thousands of copies, and the reply has each before and after.
pub const LIMITS: Limits = Limits { timeout: Duration::from_secs(600), reply_bytes: 8 * MAX_REQUEST_BYTES };

const WOULD_FAIL: u8 = 4;
const INTERRUPTED: u8 = 130;

const EXAMPLES: &str = "\
Examples:
  roadstead plan -f policy.yaml
  helm template web ./chart | roadstead plan -n shop -f -
  roadstead plan -f old.yaml --delete
  roadstead plan -f web.yaml --rehearse --clusters ring=canary

Exit codes: 0 nothing would fail, 1 an error, 2 wrong command line, 4 something would fail, 130 interrupted";

pub const PLANS: &str = "/apis/roadstead.dev/v1/propagationplans";

/// The actions of a plan, and how they are counted.
const ACTIONS: [(&str, &str); 8] = [
    ("Create", "to create"),
    ("Change", "to change"),
    ("Delete", "to delete"),
    ("Hold", "held"),
    ("Orphan", "left as orphans"),
    ("Keep", "unchanged"),
    ("Conflict", "in conflict"),
    ("Fail", "failing"),
];

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct PlanFlags {
    #[command(flatten)]
    files: FileFlags,

    /// The namespace of the objects that name none [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Show what deleting the objects would do, in the order of the files
    #[arg(long)]
    delete: bool,

    /// Only the members whose Clusters have these labels. roadstead.dev/cluster=NAME picks one by name
    #[arg(long, value_name = "SELECTOR", value_parser = selector)]
    clusters: Option<String>,

    /// Also compare the copies on the clusters that the change does not touch
    #[arg(long)]
    include_untouched: bool,

    /// Also make the change on an import of each member, and show what would not schedule or settle
    #[arg(long)]
    rehearse: bool,

    /// How long the change may take to settle on an import
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration, requires = "rehearse")]
    timeout: Duration,

    /// Exit with 0 even if something would fail
    #[arg(long)]
    exit_zero: bool,

    #[command(flatten)]
    connection: ConnectionFlags,
}

/// What a plan comes to, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Sound,
    /// A rehearsal could not be made.
    Unknown,
    Failing,
    Interrupted,
}

fn selector(text: &str) -> Result<String, String> {
    Selector::parse(text).map(|_| text.into()).map_err(|error| error.to_string())
}

pub fn run(flags: &PlanFlags) -> ExitCode {
    match client::block_on(plan(flags)) {
        Ok(Verdict::Sound) => ExitCode::SUCCESS,
        Ok(Verdict::Failing) if flags.exit_zero => ExitCode::SUCCESS,
        Ok(Verdict::Failing) => WOULD_FAIL.into(),
        Ok(Verdict::Unknown) => ExitCode::FAILURE,
        Ok(Verdict::Interrupted) => INTERRUPTED.into(),
        Err(error) => terminal::fail(&error),
    }
}

async fn plan(flags: &PlanFlags) -> anyhow::Result<Verdict> {
    let objects = flags.files.read()?.into_objects();
    let connection = flags.connection.connect()?;
    let namespace = flags.namespace.as_ref().unwrap_or(&connection.namespace);
    let plan =
        ask(&connection, &flags.request(objects, namespace)?).await.map_err(|error| connection.explain(error))?;
    object_diff::print(&show(&plan));

    let mut changes = plan["clusters"].items().iter().flat_map(|cluster| cluster["changes"].items());
    let is_failing = changes.any(|change| matches!(change["action"].str(), "Conflict" | "Fail"));
    let verdict = if is_failing || plan["hasBrokenPolicy"].is_true() { Verdict::Failing } else { Verdict::Sound };
    if !flags.rehearse {
        return Ok(verdict);
    }

    // The files may be what creates their namespace.
    let found = connection.api.get(&format!("/api/v1/namespaces/{}", escape(namespace))).await;
    let namespace = if found.is_err_and(|error| error.code() == Some(404)) { &connection.namespace } else { namespace };
    let rehearsal = Rehearsal { connection: &flags.connection, namespace, timeout: flags.timeout };
    Ok(verdict.max(rehearsal.run(&plan).await?))
}

impl PlanFlags {
    fn request(&self, objects: Vec<Value>, namespace: &str) -> anyhow::Result<Value> {
        ensure!(objects.len() <= MAX_OBJECTS, "a plan takes {MAX_OBJECTS} objects, not {}", objects.len());
        let mut request = value!({"spec": {"namespace": namespace}});
        request.set("spec.clusters", self.clusters.as_deref());
        request.set("spec.onlyTouched", (!self.include_untouched).then_some(true));
        request.set("spec.includeManifests", self.rehearse.then_some(true));
        if self.delete {
            let reference = |object: &Value| {
                let (api_version, kind) = (&object["apiVersion"], &object["kind"]);
                value!({"apiVersion": api_version, "kind": kind, "namespace": object.at("metadata.namespace"), "name": object.name()})
            };
            request.set("spec.deleted", objects.iter().map(reference).collect::<Value>());
        } else {
            request.set("spec.objects", objects);
        }
        ensure!(
            json::to_vec(&request).len() <= MAX_REQUEST_BYTES,
            "the objects have more than {} MiB: plan fewer at a time",
            MAX_REQUEST_BYTES >> 20
        );
        Ok(request)
    }
}

/// Posts a PropagationPlan, and returns its status.
pub async fn ask(connection: &ServerConnection, request: &Value) -> Result<Value, ApiError> {
    Ok(connection.api.with_limits(LIMITS).post(PLANS, request).await?.take("status"))
}

pub fn show(plan: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for cluster in plan["clusters"].items() {
        let (name, changes) = (cluster["name"].str(), cluster["changes"].items());
        let counts =
            ACTIONS.map(|(action, words)| (changes.iter().filter(|change| change["action"] == action).count(), words));
        let counts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
        lines.push(format!("# cluster {name}: {}", counts.join(", ")));
        lines.extend(changes.iter().flat_map(|change| show_change(name, change)));
    }
    if lines.is_empty() {
        lines.push("# no cluster is concerned".into());
    }
    lines.extend(plan["notes"].strs().map(|note| format!("# note: {note}")));
    lines
}

/// The object of a change, such as `configmap/shop/settings`.
pub fn path_of(change: &Value) -> String {
    let kind = change["kind"].str().to_lowercase();
    let parts = [&kind, change["namespace"].str(), change["name"].str()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

/// A unified diff, or a comment.
fn show_change(cluster: &str, change: &Value) -> Vec<String> {
    let path = format!("{cluster}/{}", path_of(change));
    let action = change["action"].str().to_lowercase();
    match action.as_str() {
        "keep" => Vec::new(),
        "create" | "change" | "delete" => {
            let diff = object_diff::unified(&path, &change["before"], &change["after"]);
            [format!("# {action} {path}")].into_iter().chain(diff).collect()
        }
        _ => vec![format!("# {action} {path}: {}", change["message"].str())],
    }
}
