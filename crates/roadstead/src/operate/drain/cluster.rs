//! `roadstead drain cluster/NAME`. The hub moves the policies; this asks for that, and follows their status.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use roadstead_model::{Value, value};

use crate::client::ServerConnection;
use crate::object_diff;
use crate::operate::flags::{DrainFlags, DryRun};
use crate::operate::{TIMED_OUT, interrupted, operation_timeout};
use crate::propagation::plan;
use crate::propagation::target::{HubKind, HubObject};
use crate::terminal::{remark, say};

const INTERVAL: Duration = Duration::from_millis(500);

/// One policy on one of the clusters.
struct Tenant {
    policy: HubObject,
    cluster: String,
    progress: Progress,
}

#[derive(PartialEq)]
enum Progress {
    /// What it waits for.
    Moving(String),
    /// The cluster that has taken its place, if one has.
    Moved(Option<String>),
    /// It runs on all its clusters, as a DaemonSet does on all nodes, which is no failure.
    Everywhere(String),
    Stuck(String),
}

/// The Clusters of the command line, unless that is about nodes.
pub fn named_in(flags: &DrainFlags) -> anyhow::Result<Option<Vec<HubObject>>> {
    let objects = flags.words.iter().filter_map(|word| word.parse::<HubObject>().ok());
    let clusters: Vec<_> = objects.filter(|object| object.kind == HubKind::Cluster).collect();
    if clusters.is_empty() {
        return Ok(None);
    }
    ensure!(clusters.len() == flags.words.len(), "give either nodes or clusters, each of those as cluster/NAME");
    ensure!(flags.clusters.clusters.is_none(), "--clusters is for nodes; name each cluster to drain");
    ensure!(!flags.force, "--force is for nodes; a policy with claims moves if it has spec.failover.moveClaims");
    for (flag, is_given) in [
        ("--pod-selector", flags.pod_selector.is_some()),
        ("--disable-eviction", flags.disable_eviction),
        ("--grace-period", flags.grace_period >= 0),
    ] {
        ensure!(!is_given, "{flag} is for nodes; a cluster is drained of whole policies");
    }
    Ok(Some(clusters))
}

pub async fn run(flags: &DrainFlags, clusters: &[HubObject]) -> anyhow::Result<ExitCode> {
    let connection = flags.connection.connect()?;
    // A mistyped name is found before any cluster is changed.
    let mut objects = Vec::new();
    for cluster in clusters {
        objects.push(cluster.get(&connection).await?);
    }
    if flags.dry_run != DryRun::None {
        return preview(&connection, objects).await;
    }

    // All are cordoned first, so that nothing moves from one of them to the next.
    for cluster in clusters {
        cluster.update(&connection, |object| object.set("spec.unschedulable", true)).await?;
    }
    for cluster in clusters {
        cluster.update(&connection, order_drain).await?;
        say(format_args!("{cluster} cordoned; `roadstead uncordon {cluster}` ends the drain"));
    }
    if flags.detach {
        return Ok(ExitCode::SUCCESS);
    }

    let names: Vec<_> = objects.iter().map(Value::name).collect();
    let mut tenants = tenants(&connection, &names).await.context("the drain goes on, but cannot be followed")?;
    let signal = interrupted()?;
    let unfinished = tokio::select! {
        followed = follow(&connection, &mut tenants) => followed.map(|()| None)?,
        () = tokio::time::sleep(operation_timeout(flags.timeout)) => Some(TIMED_OUT),
        code = signal => Some(code),
    };
    Ok(conclude(&names, &tenants, unfinished))
}

fn order_drain(cluster: &mut Value) {
    cluster.set("spec.unschedulable", true);
    cluster.set("spec.drain", true);
}

async fn preview(connection: &ServerConnection, mut clusters: Vec<Value>) -> anyhow::Result<ExitCode> {
    for cluster in &mut clusters {
        for path in ["metadata.managedFields", "metadata.resourceVersion", "status"] {
            cluster.take(path);
        }
        order_drain(cluster);
    }
    let request = value!({"spec": {"objects": clusters}});
    let answer = connection.api.post(plan::PLANS, &request).await.map_err(|error| connection.explain(error))?;
    let plan = &answer["status"];
    object_diff::print(&plan::show(plan));

    let mut changes = plan["clusters"].items().iter().flat_map(|cluster| cluster["changes"].items());
    let is_failing = changes.any(|change| matches!(change["action"].str(), "Conflict" | "Fail" | "Hold"));
    ensure!(!is_failing && !plan["hasBrokenPolicy"].is_true(), "the drain would not move everything");
    Ok(ExitCode::SUCCESS)
}

fn entry_for<'a>(policy: &'a Value, cluster: &str) -> Option<&'a Value> {
    policy.at("status.clusters").items().iter().find(|entry| entry["name"] == cluster)
}

fn is_observed(policy: &Value) -> bool {
    policy.at("status.observedGeneration").int() == policy.generation()
}

/// Whether a policy is on a cluster that its status does not name, because its author may not reach that.
fn hides_clusters(policy: &Value) -> bool {
    policy.condition("Ready").is_some_and(|ready| ready["message"].str().contains("may not reach every cluster"))
}

/// The policies that are on the clusters, or may turn out to be.
async fn tenants(connection: &ServerConnection, clusters: &[&str]) -> anyhow::Result<Vec<Tenant>> {
    let may_be_on = |policy: &Value, cluster: &str| !is_observed(policy) || entry_for(policy, cluster).is_some();
    let is_kept = |policy: &Value| hides_clusters(policy) || clusters.iter().any(|cluster| may_be_on(policy, cluster));
    let mut tenants = Vec::new();
    for kind in [HubKind::ClusterPropagation, HubKind::Propagation] {
        for (policy, object) in kind.list_where(connection, is_kept).await? {
            if hides_clusters(&object) {
                remark(format_args!("warning: {policy} may keep copies on clusters that its author may not reach"));
            }
            for cluster in clusters.iter().filter(|cluster| may_be_on(&object, cluster)) {
                let progress = Progress::Moving("the hub has yet to look at it".into());
                tenants.push(Tenant { policy: policy.clone(), cluster: cluster.to_string(), progress });
            }
        }
    }
    Ok(tenants)
}

/// Returns once nothing is moving, and two looks in a row agree: the first may still show why a policy stayed earlier.
async fn follow(connection: &ServerConnection, tenants: &mut [Tenant]) -> anyhow::Result<()> {
    loop {
        let mut is_at_rest = true;
        for tenant in tenants.iter_mut().filter(|tenant| !matches!(tenant.progress, Progress::Moved(_))) {
            let progress = match connection.api.get(&tenant.policy.path()).await {
                Ok(policy) => progress_of(&policy, &tenant.cluster),
                Err(error) if error.code() == Some(404) => Progress::Moved(None),
                // The hub may be restarting.
                Err(error) if error.code().is_none_or(|code| code >= 500) => Progress::Moving(error.to_string()),
                Err(error) => return Err(connection.explain(error)),
            };
            match &progress {
                Progress::Moved(Some(to)) => {
                    say(format_args!("{} moved from {} to {to}", tenant.policy, tenant.cluster))
                }
                Progress::Moved(None) => say(format_args!("{} is off {}", tenant.policy, tenant.cluster)),
                Progress::Moving(_) => is_at_rest = false,
                Progress::Everywhere(_) | Progress::Stuck(_) => is_at_rest &= progress == tenant.progress,
            }
            tenant.progress = progress;
        }
        if is_at_rest {
            return Ok(());
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn progress_of(policy: &Value, cluster: &str) -> Progress {
    if !is_observed(policy) {
        return Progress::Moving("its status is behind its spec".into());
    }
    let Some(entry) = entry_for(policy, cluster) else {
        let last_move = policy.at("status.placement.moves").items().iter().rfind(|it| it["from"] == cluster);
        return Progress::Moved(last_move.and_then(|it| it["to"].as_str()).map(String::from));
    };
    let ready = policy.condition("Ready").map_or("", |ready| ready["message"].str());
    let blocked = policy.at("status.placement.blocked").items().iter().find(|it| it["cluster"] == cluster);
    match blocked.map(|blocked| (blocked["reason"].str(), blocked["message"].str())) {
        Some(("Everywhere", why)) => Progress::Everywhere(why.into()),
        Some(("HasClaim" | "NoCluster" | "Paused", why)) => Progress::Stuck(why.into()),
        _ if entry["phase"] == "Held" => Progress::Stuck(ready.into()),
        _ => Progress::Moving(entry["message"].as_str().unwrap_or("the hub has yet to look at it").into()),
    }
}

/// Names what is still there. `unfinished` is the exit code if the command has stopped following.
fn conclude(clusters: &[&str], tenants: &[Tenant], unfinished: Option<u8>) -> ExitCode {
    for Tenant { policy, cluster, progress } in tenants {
        match progress {
            Progress::Moved(_) => {}
            Progress::Everywhere(why) => say(format_args!("{policy} stays on {cluster}: {why}")),
            Progress::Stuck(why) => remark(format_args!("{policy} cannot move from {cluster}: {why}")),
            Progress::Moving(why) => remark(format_args!("{policy} is still on {cluster}: {why}")),
        }
    }
    let mut code = ExitCode::SUCCESS;
    for cluster in clusters {
        let is_left = |it: &&Tenant| matches!(it.progress, Progress::Stuck(_) | Progress::Moving(_));
        if tenants.iter().filter(is_left).any(|tenant| tenant.cluster == *cluster) {
            remark(format_args!("error: cluster/{cluster} is not drained; the hub moves the rest as soon as it can"));
            code = unfinished.map_or(ExitCode::FAILURE, ExitCode::from);
        } else {
            say(format_args!("cluster/{cluster} drained"));
        }
    }
    code
}
