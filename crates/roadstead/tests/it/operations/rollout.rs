//! Restart and Rollback.

use super::*;

#[test]
fn a_restart_replaces_every_pod_of_each_kind_of_workload() {
    let (_server, admin) = cluster();
    for kind in WORKLOADS {
        let name = kind.to_lowercase();
        deploy(&admin, &workload(kind, &name));
        // The second follows within the same second, and is a restart of its own.
        for _ in 0..2 {
            let query = format!("labelSelector=app={name}");
            let before = pods(&admin, &query);
            ends(&admin, &start(&admin, "Restart", kind, &name, Value::Null), "Succeeded");
            let mut after = pods(&admin, &query);
            after.retain(|pod| !pod.is_deleting());
            assert!(
                after.len() == 2 && after.iter().all(|pod| before.iter().all(|old| old.uid() != pod.uid())),
                "{kind}"
            );
        }
    }
}

#[test]
fn a_rollback_goes_to_the_previous_revision_or_to_the_one_named() {
    let (_server, admin) = cluster();
    for kind in WORKLOADS {
        let name = kind.to_lowercase();
        let path = deploy(&admin, &workload(kind, &name));
        release(&admin, &path, "v2");
        release(&admin, &path, "v3");
        for (options, image) in [(Value::Null, "v2"), (Value::Null, "v3"), (value!({"toRevision": 1}), "v1")] {
            ends(&admin, &start(&admin, "Rollback", kind, &name, options), "Succeeded");
            let mut running = pods(&admin, &format!("labelSelector=app={name}"));
            running.retain(|pod| !pod.is_deleting());
            let images: Vec<_> = running.iter().map(|pod| pod.at("spec.containers")[0]["image"].str()).collect();
            assert_eq!(images, [image; 2], "{kind}");
        }
        // Revision 2 has become 4.
        admin
            .post(OPERATIONS, &operation("Rollback", kind, &name, value!({"toRevision": 2})))
            .refused(422, "[4, 5, 6]");
    }
}

#[test]
fn a_rollback_recovers_from_a_stuck_rollout_and_supersedes_what_followed_that() {
    let (_server, admin) = cluster();
    for kind in ["Deployment", "DaemonSet"] {
        let name = kind.to_lowercase();
        let path = deploy(&admin, &workload(kind, &name));
        let stuck = accepted(asynchronous(&admin).patch("merge", &path, &simulate("crash")));
        says(&admin, &stuck, "1 of 2 pods are updated");
        ends(&admin, &start(&admin, "Rollback", kind, &name, Value::Null), "Succeeded");
        ends(&admin, &stuck, "Superseded");
    }
}

#[test]
fn scaling_leaves_a_restart_running_and_another_template_supersedes_it() {
    let (_server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    admin.patch("merge", WEB, &simulate("unready")).ok();
    let restart = start(&admin, "Restart", "Deployment", "web", Value::Null);
    says(&admin, &restart, "of 2 pods");
    admin.patch("merge", WEB, &value!({"spec": {"replicas": 3}})).ok();
    says(&admin, &restart, "of 3 pods");
    admin.patch("merge", WEB, &image_patch("v2")).ok();
    ends(&admin, &restart, "Superseded");
}

#[test]
fn a_workload_that_would_not_roll_is_refused() {
    let (_server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    release(&admin, WEB, "v2");
    admin.patch("merge", WEB, &value!({"spec": {"paused": true}})).ok();
    for action in ["Restart", "Rollback"] {
        admin.post(OPERATIONS, &operation(action, "Deployment", "web", Value::Null)).refused(422, "paused");
    }
    let mut manual = workload("StatefulSet", "db");
    manual.set("spec.updateStrategy.type", "OnDelete");
    deploy(&admin, &manual);
    admin.post(OPERATIONS, &operation("Restart", "StatefulSet", "db", Value::Null)).refused(422, "OnDelete");
}
