//! `roadstead drain`: an Operation for each node.

mod cluster;
mod dry_run;

use std::process::ExitCode;

use anyhow::{Context, bail};
use roadstead_model::{Value, value};

use super::flags::{DrainFlags, DryRun};
use super::members::{Hub, in_members};
use super::subject::{NamedObject, NoTarget, OPERATIONS, TypedTarget};
use super::{Operator, explain_refusal, is_interruption, operation_timeout};
use crate::client::{DiscoveredResource, ListQuery, ServerConnection};
use crate::terminal::{self, remark};

const NODES: &str = "nodes";

pub async fn run(flags: DrainFlags) -> anyhow::Result<ExitCode> {
    if let Some(clusters) = cluster::named_in(&flags)? {
        return cluster::run(&flags, &clusters).await;
    }
    let hub = Hub::connect(&flags.connection, flags.clusters.clusters.as_ref())?;
    let (connection, mut spec) = (&hub.connection, spec(&flags));
    let timeout = operation_timeout(flags.timeout);
    let operator = Operator { connection, flags: &flags.connection, timeout, detach: flags.detach };

    let named = named_nodes(&hub, &flags).await?;
    if let ([node], DryRun::None) = (named.as_slice(), flags.dry_run) {
        flags.clusters.add_to(&mut spec);
        return operator.act_on(&hub.locate(node).await?, spec).await;
    }

    let nodes = match &flags.selector {
        Some(labels) => selected_nodes(&hub, &flags, labels).await?,
        None => hub.locate_all(&named).await?,
    };
    if flags.dry_run != DryRun::None {
        return dry_run::run(connection, &flags, &nodes, &spec).await;
    }
    if flags.clusters.clusters.is_some() && (flags.detach || flags.clusters.max_concurrent.is_some()) {
        bail!(NoTarget::new("several nodes are drained cluster by cluster, without --detach or --max-concurrent"));
    }
    drain_by_cluster(&operator, nodes, &spec, flags.clusters.keep_going).await
}

/// Finishes with one cluster before it cordons a node of the next.
async fn drain_by_cluster(
    operator: &Operator<'_>,
    mut nodes: Vec<NamedObject>,
    spec: &Value,
    keeps_going: bool,
) -> anyhow::Result<ExitCode> {
    nodes.sort_by(|one, other| one.cluster().cmp(&other.cluster()));
    let clusters: Vec<_> = nodes.chunk_by(|one, other| one.cluster() == other.cluster()).collect();
    if clusters.len() > 1 && !keeps_going {
        check_cordons(operator.connection, &nodes).await?;
    }

    let mut exit_code = ExitCode::SUCCESS;
    for (index, nodes) in clusters.iter().enumerate() {
        let outcome = match nodes {
            [node] => operator.act_on(node, spec.clone()).await,
            nodes => drain_in_turn(operator, nodes, spec).await,
        };
        let code = outcome.unwrap_or_else(|error| terminal::fail(&error));
        if is_interruption(code) || (code != ExitCode::SUCCESS && !keeps_going) {
            let untouched: Vec<_> = clusters[index + 1..].iter().filter_map(|nodes| nodes[0].cluster()).collect();
            if !untouched.is_empty() {
                remark(format_args!("these clusters were left alone: {}", untouched.join(" ")));
            }
            return Ok(code);
        }
        if code != ExitCode::SUCCESS && exit_code != ExitCode::FAILURE {
            exit_code = code;
        }
    }
    Ok(exit_code)
}

/// The Operation's `spec`, with only what differs from the defaults.
fn spec(flags: &DrainFlags) -> Value {
    let mut spec = value!({"action": "Drain"});
    spec.set("force", flags.force.then_some(true));
    spec.set("deleteEmptyDirData", flags.delete_emptydir_data.then_some(true));
    spec.set("disableEviction", flags.disable_eviction.then_some(true));
    spec.set("ignoreDaemonSets", (!flags.ignore_daemonsets).then_some(false));
    spec.set("podSelector", flags.pod_selector.as_deref().filter(|selector| !selector.is_empty()));
    spec.set("gracePeriodSeconds", Some(flags.grace_period).filter(|seconds| *seconds >= 0));
    spec.set(
        "skipWaitForDeleteTimeoutSeconds",
        Some(flags.skip_wait_for_delete_timeout).filter(|seconds| *seconds > 0),
    );
    spec
}

async fn named_nodes<'a>(hub: &Hub, flags: &'a DrainFlags) -> anyhow::Result<Vec<TypedTarget<'a>>> {
    let own = hub.place(None).await?;
    // `drain node one` names one node.
    let is_kind = |word: &str| DiscoveredResource::named(&own.resources, word).is_ok_and(|it| it.plural == NODES);
    let words = match flags.words.as_slice() {
        [first, names @ ..] if !names.is_empty() && is_kind(first) => names,
        words => words,
    };
    words.iter().map(|word| TypedTarget::parse(word, None, Some(NODES))).collect()
}

async fn selected_nodes(hub: &Hub, flags: &DrainFlags, labels: &str) -> anyhow::Result<Vec<NamedObject>> {
    hub.require_choice()?;
    let query = ListQuery { labels, fields: "", chunk_size: flags.chunk_size };
    let mut nodes = Vec::new();
    let places = hub.places().await?;
    for place in &places {
        let resource = DiscoveredResource::named(&place.resources, NODES)?;
        let collection = place.prefix() + &resource.everywhere();
        let listed = hub.connection.list(&collection, query, |node| Some(place.object(resource, "", node.name())));
        nodes.extend(listed.await.map_err(|error| hub.connection.explain(error))?);
    }
    // For kubectl this is no failure, and a script may drain a pool until it is empty.
    if nodes.is_empty() {
        remark(format_args!("warning: no node{} has the labels {labels}", in_members(&places)));
    }
    Ok(nodes)
}

/// As with kubectl, a node that cannot be drained does not stop the others.
async fn drain_in_turn(operator: &Operator<'_>, nodes: &[NamedObject], spec: &Value) -> anyhow::Result<ExitCode> {
    cordon_all(operator.connection, nodes).await?;

    let mut undrained = Vec::new();
    let mut exit_code = ExitCode::SUCCESS;
    for (index, node) in nodes.iter().enumerate() {
        let code = operator.act_on(node, spec.clone()).await.unwrap_or_else(|error| terminal::fail(&error));
        if is_interruption(code) {
            undrained.extend(&nodes[index + 1..]);
            exit_code = code;
            break;
        }
        if code != ExitCode::SUCCESS {
            undrained.push(node);
            // A failure says more than a timeout.
            exit_code = if exit_code == ExitCode::FAILURE { exit_code } else { code };
        }
    }

    if !undrained.is_empty() {
        let names: Vec<_> = undrained.iter().map(|node| node.name()).collect();
        remark(format_args!("cordoned, but not drained: {}", names.join(" ")));
    }
    Ok(exit_code)
}

/// Keeps the pods of one node from moving to the next. A mistyped name is found before any node is cordoned.
async fn cordon_all(connection: &ServerConnection, nodes: &[NamedObject]) -> anyhow::Result<()> {
    check_cordons(connection, nodes).await?;
    if let Some(first) = nodes.first() {
        require_open_cluster(connection, first).await?;
    }
    for node in nodes {
        cordon(connection, node, "").await?;
    }
    Ok(())
}

async fn check_cordons(connection: &ServerConnection, nodes: &[NamedObject]) -> anyhow::Result<()> {
    for node in nodes {
        cordon(connection, node, "?dryRun=All").await?;
    }
    Ok(())
}

/// Fails if the drain of this node would have to wait for its cluster. A pause holds back Operations, but not the
/// cordons that this command makes itself. Asking by a dry run needs no right to read the Cluster.
async fn require_open_cluster(connection: &ServerConnection, node: &NamedObject) -> anyhow::Result<()> {
    let Some(cluster) = node.cluster() else { return Ok(()) };
    let operation = value!({"spec": {"action": "Drain", "target": &node.reference}});
    let tried = connection.api.post(&format!("{OPERATIONS}?dryRun=All"), &operation).await;
    let tried = tried.map_err(|error| explain_refusal(connection, error))?;
    if let Some(why) = tried.at("status.clusters").items().iter().find_map(|entry| entry["message"].as_str()) {
        bail!("no node of cluster {cluster:?} was cordoned: {why}");
    }
    Ok(())
}

async fn cordon(connection: &ServerConnection, node: &NamedObject, query: &str) -> anyhow::Result<()> {
    require_node(node)?;
    let patch = value!({"spec": {"unschedulable": true}});
    let cordoned = connection.api.merge(&format!("{}{query}", node.path()), &patch).await;
    cordoned.map(drop).map_err(|error| connection.explain(error)).with_context(|| format!("cannot cordon {node}"))
}

fn require_node(target: &NamedObject) -> anyhow::Result<()> {
    if target.reference["kind"] != "Node" {
        bail!("{target} is not a node");
    }
    Ok(())
}
