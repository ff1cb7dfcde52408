//! `roadstead orphans`.

use anyhow::ensure;
use clap::Args;
use roadstead_kinds::roadstead::propagation::orphan_review::MAX_DELETIONS;
use roadstead_model::{Value, value};

use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::terminal::{confirm, remark, say, table};

const REVIEWS: &str = "/apis/roadstead.dev/v1/orphanreviews";

#[derive(Args)]
#[command(after_help = "Examples:\n  roadstead orphans\n  roadstead orphans -n shop --delete")]
pub struct OrphansFlags {
    /// Only those in this namespace [default: all]
    #[arg(short, long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Option<String>,

    /// Delete them from the members, after asking
    #[arg(long)]
    delete: bool,

    /// Do not ask
    #[arg(short, long, requires = "delete")]
    yes: bool,

    #[command(flatten)]
    connection: ConnectionFlags,
}

pub fn run(flags: &OrphansFlags) -> anyhow::Result<()> {
    let connection = flags.connection.connect()?;
    client::block_on(async {
        let (orphans, gaps) = list(&connection, flags.namespace.as_deref()).await?;
        show(&orphans);
        gaps.iter().for_each(|gap| remark(format_args!("Warning: {gap}")));
        if orphans.is_empty() {
            remark(if gaps.is_empty() { "There are no orphans." } else { "No orphans were found elsewhere." });
        } else if flags.delete {
            delete(&connection, orphans, flags.yes).await?;
        }
        Ok(())
    })
}

async fn review(connection: &ServerConnection, spec: Value) -> anyhow::Result<Value> {
    let answer = connection.api.post(REVIEWS, &value!({"spec": spec})).await;
    Ok(answer.map_err(|error| connection.explain(error))?.take("status"))
}

/// The orphans, and where none could be looked for.
async fn list(connection: &ServerConnection, namespace: Option<&str>) -> anyhow::Result<(Vec<Value>, Vec<String>)> {
    let (mut orphans, mut gaps, mut next) = (Vec::new(), Vec::new(), Value::Null);
    loop {
        let mut page = review(connection, value!({"namespace": namespace, "continue": next})).await?;
        orphans.append(page.entry("orphans").make_array());
        gaps.extend(page["notes"].strs().map(String::from));
        next = page.take("continue");
        if next.is_zero() {
            orphans.sort_by_cached_key(row);
            return Ok((orphans, gaps));
        }
    }
}

fn name_of(orphan: &Value) -> String {
    format!("{}/{}", orphan["kind"].str().to_lowercase(), orphan["name"].str())
}

fn row(orphan: &Value) -> [String; 4] {
    let text = |field: &str| orphan[field].str().to_owned();
    [text("cluster"), text("namespace"), name_of(orphan), text("reason")]
}

fn show(orphans: &[Value]) {
    if !orphans.is_empty() {
        table(
            [["CLUSTER", "NAMESPACE", "NAME", "REASON"].map(String::from)].into_iter().chain(orphans.iter().map(row)),
        );
    }
}

async fn delete(connection: &ServerConnection, orphans: Vec<Value>, is_confirmed: bool) -> anyhow::Result<()> {
    let count = orphans.len();
    let (refused, deletable): (Vec<_>, Vec<_>) = orphans.into_iter().partition(|orphan| orphan.has("refusal"));
    refused.iter().for_each(report);
    if !deletable.is_empty() && !is_confirmed {
        confirm(format_args!("Delete {} of them from the members, with any data that they hold?", deletable.len()))?;
    }

    // A CRD is deleted only once it has no objects.
    let (crds, others): (Vec<_>, Vec<_>) =
        deletable.into_iter().partition(|orphan| orphan["kind"] == "CustomResourceDefinition");
    let mut staying = refused.len();
    for batch in others.chunks(MAX_DELETIONS).chain(crds.chunks(MAX_DELETIONS)) {
        let answer = review(connection, value!({"delete": Value::from_iter(batch)})).await?;
        answer["orphans"].items().iter().for_each(report);
        staying += answer["orphans"].items().iter().filter(|orphan| orphan.has("refusal")).count();
    }
    ensure!(staying == 0, "{staying} of {count} orphans are not deleted");
    Ok(())
}

/// Says what has become of an orphan that was to be deleted.
fn report(orphan: &Value) {
    let place = orphan["namespace"].as_str().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    let subject = format!("{}{place} on {}", name_of(orphan), orphan["cluster"].str());
    match orphan["refusal"].as_str() {
        Some(why) => remark(format_args!("{subject} stays: {why}")),
        None => say(format_args!("{subject} deleted")),
    }
}
