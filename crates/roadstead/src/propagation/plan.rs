//! `roadstead plan`: what applying some files to a hub would change on each member.

use anyhow::ensure;
use clap::Args;
use roadstead_api::MAX_OBJECT_BYTES;
use roadstead_model::{Value, json, value};

use crate::client::{self, ConnectionFlags};
use crate::manifests::FileFlags;
use crate::object_diff;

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
#[command(
    after_help = "Examples:\n  roadstead plan -f policy.yaml\n  helm template web ./chart | roadstead plan -n shop -f -"
)]
pub struct PlanFlags {
    #[command(flatten)]
    files: FileFlags,

    /// The namespace of the objects that name none [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

pub fn run(flags: &PlanFlags) -> anyhow::Result<()> {
    let objects = flags.files.read()?.into_objects();
    let connection = flags.connection.connect()?;
    let request =
        value!({"spec": {"objects": objects, "namespace": flags.namespace.as_ref().unwrap_or(&connection.namespace)}});
    ensure!(
        json::to_vec(&request).len() <= MAX_OBJECT_BYTES,
        "the objects have more than {MAX_OBJECT_BYTES} bytes: plan fewer at a time"
    );
    let plan = client::block_on(async {
        connection.api.post(PLANS, &request).await.map_err(|error| connection.explain(error))
    })?;
    object_diff::print(&show(&plan["status"]));
    Ok(())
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

/// A unified diff, or a comment.
fn show_change(cluster: &str, change: &Value) -> Vec<String> {
    let kind = change["kind"].str().to_lowercase();
    let parts = [cluster, &kind, change["namespace"].str(), change["name"].str()];
    let path = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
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
