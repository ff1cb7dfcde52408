//! `roadstead drain`: an Operation for each node.

mod cluster;
mod dry_run;

use std::process::ExitCode;

use anyhow::{Context, bail};
use roadstead_model::{Value, value};

use super::flags::{DrainFlags, DryRun};
use super::subject::{NamedObject, TypedTarget};
use super::{Operator, is_interruption, operation_timeout};
use crate::client::{DiscoveredResource, ListQuery, ServerConnection};
use crate::terminal::{self, remark};

const NODES: &str = "nodes";

pub async fn run(flags: DrainFlags) -> anyhow::Result<ExitCode> {
    if let Some(clusters) = cluster::named_in(&flags)? {
        return cluster::run(&flags, &clusters).await;
    }
    let connection = flags.connection.connect()?;
    let nodes = nodes(&connection, &flags).await?;
    let spec = spec(&flags);
    if flags.dry_run != DryRun::None {
        return dry_run::run(&connection, &flags, &nodes, &spec).await;
    }

    let timeout = operation_timeout(flags.timeout);
    let operator = Operator { connection: &connection, flags: &flags.connection, timeout, detach: flags.detach };
    match nodes.as_slice() {
        [node] => operator.act_on(node, spec).await,
        nodes => drain_in_turn(&operator, nodes, &spec).await,
    }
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

async fn nodes(connection: &ServerConnection, flags: &DrainFlags) -> anyhow::Result<Vec<NamedObject>> {
    let resources = connection.resources().await?;
    if let Some(labels) = &flags.selector {
        let resource = DiscoveredResource::named(&resources, NODES)?;
        let query = ListQuery { labels, fields: "", chunk_size: flags.chunk_size };
        let collection = resource.everywhere();
        let listed = connection.list(&collection, query, |node| Some(NamedObject::of(resource, "", node.name())));
        let nodes = listed.await.map_err(|error| connection.explain(error))?;
        // For kubectl this is no failure, and a script may drain a pool until it is empty.
        if nodes.is_empty() {
            remark(format_args!("warning: no node has the labels {labels}"));
        }
        return Ok(nodes);
    }

    // `drain node one` names one node.
    let is_kind = |word: &str| DiscoveredResource::named(&resources, word).is_ok_and(|it| it.plural == NODES);
    let words = match flags.words.as_slice() {
        [first, names @ ..] if !names.is_empty() && is_kind(first) => names,
        words => words,
    };
    let locate = |word| TypedTarget::parse(word, None, Some(NODES))?.locate(&resources, &connection.namespace);
    words.iter().map(String::as_str).map(locate).collect()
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
    for node in nodes {
        cordon(connection, node, "?dryRun=All").await?;
    }
    for node in nodes {
        cordon(connection, node, "").await?;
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
