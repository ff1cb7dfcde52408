//! One Operation in many clusters.

use super::*;

#[test]
fn clusters_take_turns_and_a_cancel_spares_those_that_wait() {
    let hub = Hub::with(3);
    hold_rollouts(&hub.members[0], true);
    hold_rollouts(&hub.members[1], true);

    let path = submit(&hub.admin, &everywhere("Restart", Value::Null));
    says(&hub.admin, &path, "a: ");
    eventually("a is restarted", || hub.generations() == [3, 2, 1]);
    reaches(&hub.admin, &path, "a=Running b=Pending c=Pending");

    hold_rollouts(&hub.members[0], false);
    let status = reaches(&hub.admin, &path, "a=Succeeded b=Running c=Pending");
    assert_eq!(status["progress"], value!({"done": 1, "total": 3}));
    hub.admin.patch("merge", &path, &value!({"spec": {"cancel": true}})).ok();
    let status = ends(&hub.admin, &path, "Cancelled");
    assert_eq!((status["phase"].str(), &*phases(&status)), ("Cancelled", "a=Succeeded b=Cancelled c=Skipped"));
    assert_eq!(hub.generations()[2], 1);

    hold_rollouts(&hub.members[0], true);
    let path = submit(&hub.admin, &everywhere("Restart", value!({"maxConcurrent": "67%"})));
    reaches(&hub.admin, &path, "a=Running b=Running c=Pending");
    hub.admin.delete(&path).ok();
}

#[test]
fn a_failure_stops_the_rest_unless_told_to_continue() {
    let hub = Hub::with(3);
    hub.members[1].admin().patch("merge", WEB, &value!({"spec": {"paused": true}})).ok();

    let status = ends(&hub.admin, &submit(&hub.admin, &everywhere("Restart", Value::Null)), "Invalid");
    assert_eq!(phases(&status), "a=Succeeded b=Failed c=Skipped");
    assert!(status["message"].str().contains("b: spec.target: Forbidden: its rollout is paused"), "{status}");
    assert_eq!(hub.generations(), [2, 2, 1]);

    let going_on = everywhere("Restart", value!({"onFailure": "Continue"}));
    let status = ends(&hub.admin, &submit(&hub.admin, &going_on), "Invalid");
    assert_eq!(phases(&status), "a=Succeeded b=Failed c=Succeeded");
    assert_eq!(hub.generations(), [3, 2, 2]);
}

#[test]
fn a_paused_or_unreachable_cluster_is_passed_over_until_it_is_back() {
    let mut hub = Hub::with(3);
    hub.pause("a", true);
    hub.members[1].kill();
    eventually("b is down", || !hub.admin.get(&format!("{CLUSTERS}/b")).ok().condition_holds("Ready"));

    let settle = in_cluster("a", "Settle", "Deployment", "web", Value::Null);
    ends(&hub.admin, &submit(&hub.admin, &settle), "Succeeded");
    let brief = in_cluster("b", "Restart", "Deployment", "web", value!({"timeoutSeconds": 1}));
    let status = ends(&hub.admin, &submit(&hub.admin, &brief), "DeadlineExceeded");
    assert!(status["message"].str().contains("unreachable") && phases(&status) == "b=Skipped", "{status}");

    let path = submit(&hub.admin, &everywhere("Restart", Value::Null));
    let status = reaches(&hub.admin, &path, "a=Pending b=Pending c=Succeeded");
    assert_eq!(status["message"], "a: the cluster is paused");
    hub.members[1].restart();
    reaches(&hub.admin, &path, "a=Pending b=Succeeded c=Succeeded");
    assert_eq!(hub.generations(), [1, 2, 2]);
    hub.pause("a", false);
    ends(&hub.admin, &path, "Succeeded");

    hub.pause("a", true);
    let path = submit(&hub.admin, &in_cluster("a", "Restart", "Deployment", "web", Value::Null));
    hub.admin.delete(&format!("{CLUSTERS}/a")).ok();
    ends(&hub.admin, &path, "Deleted");
    assert_eq!(hub.generations(), [2, 2, 2]);
}

#[test]
fn a_mistake_is_refused_and_changes_nothing() {
    let hub = Hub::with(1);
    hub.admin.post(&format!("{APPS}/deployments"), &workload("Deployment", "web")).ok();
    let restart = |cluster, name| in_cluster(cluster, "Restart", "Deployment", name, Value::Null);
    let selecting = |selector| everywhere("Restart", value!({"clusterSelector": selector}));
    let mut both = restart("a", "web");
    both.set("spec.clusterSelector", Value::object());
    let not_prod = value!({"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prdo"]}]});

    for (operation, part) in [
        (restart("z", "web"), "spec.target.cluster: Not found"),
        (restart("", "web"), "spec.target.cluster: Invalid"),
        (restart("a", "absent"), "spec.target.name: Not found"),
        (in_cluster("a", "Settle", "Gadget", "web", Value::Null), "stores no such kind"),
        (in_cluster("a", "Rollback", "Deployment", "web", Value::Null), "no earlier revision"),
        (in_cluster("a", "Undo", "Deployment", "web", Value::Null), "only Settle, Drain, Restart and Rollback"),
        (both, "beside spec.target.cluster"),
        (selecting(value!({"matchLabel": {"env": "test"}})), "only matchLabels and matchExpressions"),
        (selecting(not_prod), "no cluster has the label \"env=prdo\""),
        (everywhere("Restart", value!({"maxConcurrent": 0})), "spec.maxConcurrent"),
        (everywhere("Restart", value!({"onFailure": "Rollback"})), "spec.onFailure"),
        (operation("Restart", "Deployment", "web", value!({"maxConcurrent": 2})), "only for an operation with"),
    ] {
        hub.admin.post(OPERATIONS, &operation).refused(422, part);
    }
    assert_eq!((count(&hub.admin), hub.generations()), (0, vec![1]));

    ends(&hub.admin, &submit(&hub.admin, &everywhere("Restart", Value::Null)), "Succeeded");
    assert_eq!((hub.admin.get(WEB).ok().generation(), hub.generations()), (1, vec![2]));

    let alone = Server::start_with(&["--fleet=false"]);
    alone.admin().post(OPERATIONS, &restart("a", "web")).refused(422, "no fleet");
}
