//! `roadstead plan`: what applying some files to a hub would change on each member.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueHint};
use roadstead_api::MAX_OBJECT_BYTES;
use roadstead_model::{Value, json, value, yaml};

use crate::client::{self, ConnectionFlags};
use crate::object_diff;

pub(super) const PLANS: &str = "/apis/roadstead.dev/v1/propagationplans";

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
    /// Policies or manifests in YAML or JSON: a file, a directory of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,

    /// The namespace of the objects that name none [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

pub fn run(flags: &PlanFlags) -> anyhow::Result<()> {
    let mut objects = Vec::new();
    for path in &flags.files {
        for file in files_at(path).with_context(|| format!("cannot read {}", path.display()))? {
            objects.extend(read(&file).with_context(|| format!("cannot read {}", file.display()))?);
        }
    }
    ensure!(!objects.is_empty(), "there are no objects to plan");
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

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| ["json", "yaml", "yml"].iter().any(|known| it == *known)));
    files.sort();
    Ok(files)
}

fn read(file: &Path) -> anyhow::Result<Vec<Value>> {
    // Comments and indentation count here, but not towards the request's own limit.
    let (limit, mut text) = (8 * MAX_OBJECT_BYTES, Vec::new());
    let source: Box<dyn Read> =
        if file == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    ensure!(source.take(limit as u64 + 1).read_to_end(&mut text)? <= limit, "it has more than {limit} bytes");
    let mut objects = Vec::new();
    for (at, document) in yaml::parse_all(&text)?.into_iter().enumerate() {
        unpack(document.value, at + 1, &mut objects)?;
    }
    Ok(objects)
}

/// Adds an object, or the items of a list, to `objects`. As for kubectl, a list may hold lists, and the items of a
/// `PodList` need not say that they are pods.
fn unpack(mut object: Value, document: usize, objects: &mut Vec<Value>) -> anyhow::Result<()> {
    let has_items = matches!(object.get("items"), Some(Value::Null | Value::Array(_)));
    if !has_items || !object["kind"].str().ends_with("List") {
        if let Some(field) = ["apiVersion", "kind", "metadata.name"].iter().find(|it| object.at(it).str().is_empty()) {
            bail!("document {document} has no {field}");
        }
        objects.push(object);
        return Ok(());
    }
    for mut item in std::mem::take(object.entry("items").make_array()) {
        if item["kind"].is_zero() && item["apiVersion"].is_zero() {
            item.set("kind", object["kind"].str().trim_end_matches("List"));
            item.copy_from(&object, "apiVersion");
        }
        unpack(item, document, objects)?;
    }
    Ok(())
}

pub(super) fn show(plan: &Value) -> Vec<String> {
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
