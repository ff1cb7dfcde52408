//! `roadstead plan --rehearse`

use super::*;
use crate::harness::{Outcome, Process, roadstead};

const IMPORTS: &str = "/apis/roadstead.dev/v1/virtualclusters";

fn rehearse(fleet: &Fleet, flags: &str, objects: &[Value]) -> Outcome {
    let stream: String = objects.iter().map(Value::to_string).collect();
    let outcome = fleet.hub.roadstead_with_input(&format!("plan -n shop -f - --rehearse {flags}"), &stream);
    assert!(on(&fleet.hub, IMPORTS)["items"].is_zero(), "an import is left");
    outcome
}

#[track_caller]
fn assert_troubled(outcome: &Outcome, parts: &[&str]) {
    assert!(outcome.status.code() == Some(4) && parts.iter().all(|it| outcome.stdout.contains(it)), "{outcome:#?}");
}

#[test]
fn a_rehearsal_says_what_would_not_schedule_or_settle_and_changes_no_member() {
    let fleet = Fleet::start();
    fleet.propagate("all", &["apps/v1 Deployment"], value!({"includeDependencies": true}));
    let secret = value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "data": {"k": "aHVzaA=="}});
    let mut workload = web(2);
    workload.set("spec.template.spec.imagePullSecrets", value!([{"name": "key"}]));
    let shown = rehearse(&fleet, "", &[workload.clone(), secret]).ok();
    for part in ["# create eu/secret/shop/key", "# rehearsal on eu: everything settles", "# rehearsal on us: every"] {
        assert!(shown.contains(part) && !shown.contains("aHVzaA"), "{part}: {shown}");
    }
    assert!(on(&fleet.eu, "/api/v1/namespaces/shop").is_null());

    fleet.admin.post(DEPLOYMENTS, &web(2)).ok();
    fleet.settle(WEB);
    let copy = on(&fleet.us, WEB);
    fleet.eu.kubectl("label nodes --all disk=fast").ok();
    workload.set("spec.template.spec.nodeSelector", value!({"disk": "fast"}));
    let parts = ["# rehearsal on eu: everything settles", "# would not schedule us/deployment/shop/web: "];
    assert_troubled(&rehearse(&fleet, "", &[workload.clone()]), &parts);
    assert!(!rehearse(&fleet, "--clusters env=prod", &[workload]).ok().contains("on us"));

    let mut crashing = web(2);
    crashing.set("spec.template.metadata.annotations", value!({"roadstead.dev/simulate": "crash"}));
    let parts = ["# would not settle eu/deployment/shop/web: ", "CrashLoopBackOff"];
    assert_troubled(&rehearse(&fleet, "--clusters env=prod --timeout 2s", &[crashing]), &parts);

    rehearse(&fleet, "--delete", &[web(2)]).prints("# rehearsal on us: everything settles");
    assert_eq!(on(&fleet.us, WEB), copy);
}

#[test]
fn an_interrupted_rehearsal_deletes_its_imports() {
    let fleet = Fleet::start();
    fleet.propagate("all", &["apps/v1 Deployment"], value!({}));
    let mut slow = web(1);
    slow.set("spec.template.metadata.annotations", value!({"roadstead.dev/simulate": "unready"}));
    let mut command = roadstead();
    command.args(["plan", "-n", "shop", "-f", "-", "--rehearse"]).env("KUBECONFIG", fleet.hub.kubeconfig());
    let process = Process::spawn_with_input(&mut command, &slow.to_string());

    eventually("both imports are made", || on(&fleet.hub, IMPORTS)["items"].items().len() == 2);
    process.signal("INT");
    assert_eq!(process.finish().status.code(), Some(130));
    assert!(on(&fleet.hub, IMPORTS)["items"].is_zero());
}
