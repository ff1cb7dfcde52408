//! What a controller remembers spares it work, and never changes a plan.

use super::*;
use crate::{Plan, WriteVerb};

/// A random number generator that gives the same numbers in each run.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % sides
    }
}

fn describe(plan: &Plan) -> Vec<String> {
    let describe = |write: &Write| match &write.verb {
        WriteVerb::Create(object) | WriteVerb::Update(object) => format!("{} {object}", write.key),
        other => format!("{} {other:?}", write.key),
    };
    plan.writes().map(describe).collect()
}

/// Does one thing to a workload, its pods, their claims or nodes, or the clock.
async fn disturb(cluster: &mut Cluster, workload: &Key, dice: &mut Dice) {
    let mut any = |resource| {
        let all: Vec<_> = cluster.0.world().all(resource).collect();
        all.get(dice.roll(all.len().max(1))).map(|record| record.key().clone())
    };
    let (Some(pod), Some(node), claim) = (any(PODS), any("nodes"), any("persistentvolumeclaims")) else { return };
    let (bench, number) = (&mut cluster.0, dice.roll(12));
    let spec = |spec: Value| value!({"spec": spec});
    match dice.roll(20) {
        0 => bench.delete(&pod, DeleteOptions::default()).await,
        1 => bench.change_status(&pod, value!({"conditions": null})).await,
        2 => bench.change_status(&pod, value!({"phase": "Failed", "conditions": null})).await,
        3 => bench.change(&pod, value!({"metadata": {"labels": {"app": (["web", "other"][number % 2])}}})).await,
        4 => {
            bench
                .change(
                    &node,
                    spec(value!({"taints": [{"key": "a", "effect": (["NoSchedule", "NoExecute"][number % 2])}]})),
                )
                .await
        }
        5 | 6 => bench.change(&node, spec(value!({"taints": null}))).await,
        7 => bench.change(workload, spec(value!({"replicas": 8 + number}))).await,
        8 => bench.change(workload, spec(value!({"template": {"spec": pod_spec(&format!("v{}", number % 3))}}))).await,
        9 => {
            let [deleted, scaled] = [number % 2, number / 6].map(|choice| ["Retain", "Delete"][choice]);
            let policy = value!({"whenDeleted": deleted, "whenScaled": scaled});
            bench.change(workload, spec(value!({"persistentVolumeClaimRetentionPolicy": policy}))).await;
        }
        10 => bench.change(claim.as_ref().unwrap_or(&pod), value!({"metadata": {"ownerReferences": null}})).await,
        11..14 => bench.now += SignedDuration::from_secs(number as i64 - 2),
        _ => {
            let is_starting = |pod: &Record| PodDigest::of(pod).is_active() && !PodDigest::of(pod).is_ready();
            for pod in cluster.0.world().all(PODS).filter(is_starting).take(number) {
                cluster.set_ready(pod.key()).await;
            }
        }
    }
}

async fn check(controller: &dyn Controller, resource: &str, mut spec: Value) {
    let mut cluster = with_nodes(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"]).await;
    spec.set("replicas", 12);
    let key = cluster.start(resource, spec).await;
    cluster.run_to_the_end().await;
    cluster.change_spec(&key, value!({"minReadySeconds": 3})).await;

    let (mut dice, mut writes) = (Dice(17), 0);
    for round in 0..200 {
        disturb(&mut cluster, &key, &mut dice).await;
        let (plan, afresh) =
            (controller.decide(&cluster.0.world(), &key), controller.decide(&cluster.0.fresh_world(), &key));
        assert_eq!(describe(&plan), describe(&afresh), "round {round}");
        writes += plan.writes().count();
        // A plan that is not carried out stands for one that has failed.
        if dice.roll(5) > 0 {
            cluster.0.carry_out(plan).await;
        }
    }
    assert!(writes > 50, "only {writes} writes were compared");
}

#[tokio::test]
async fn a_replica_set_plans_as_one_that_counts_afresh() {
    check(&ReplicaController::OF_SETS, REPLICA_SETS, value!({})).await;
}

#[tokio::test]
async fn a_stateful_set_plans_as_one_that_counts_afresh() {
    let storage = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    for policy in ["OrderedReady", "Parallel"] {
        let templates = value!([{"metadata": {"name": "data"}, "spec": &storage}]);
        let mut spec = value!({"podManagementPolicy": policy, "volumeClaimTemplates": templates});
        spec.set("updateStrategy.rollingUpdate.maxUnavailable", 3);
        check(&StatefulSets, "statefulsets.apps", spec).await;
    }
}

#[tokio::test]
async fn a_daemon_set_plans_as_one_that_counts_afresh() {
    for limits in [value!({"maxUnavailable": 3}), value!({"maxUnavailable": 0, "maxSurge": 2})] {
        check(&DaemonSets, "daemonsets.apps", value!({"updateStrategy": {"rollingUpdate": limits}})).await;
    }
}
