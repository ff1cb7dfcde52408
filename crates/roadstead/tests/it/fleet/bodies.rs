//! An object of which the hub has only the metadata does not pass for whole.

use super::{Fleet, await_reason, end, names};
use crate::harness::{Process, eventually};

const DEPLOYMENTS: &str = "/fleet/apis/apps/v1/namespaces/default/deployments";

#[test]
fn only_lists_tables_and_metadata_show_an_object_without_its_body() {
    let mut fleet = Fleet::start();
    fleet.us.kubectl("create deployment never --image=app").ok();
    fleet.us.kubectl("create secret generic key --from-literal=p=1").ok();
    fleet.kubectl("get deployments,secrets").prints("key@us");
    let mut command = fleet.hub.command("kubectl");
    command.args(["--server", &format!("{}/fleet", fleet.hub.url())]);
    let waiting = Process::spawn(command.args(["rollout", "status", "deployment/never@us", "--timeout=8s"]));
    eventually("the command waits", || waiting.stdout().contains("Waiting"));

    fleet.us.kill();
    await_reason(&fleet.hub, "us", "Unreachable");
    fleet.kubectl("get secret key@us -o jsonpath={.data.p}").fails("only the metadata");
    fleet.hub.restart();
    for line in ["rollout status deployment/never@us", "describe deployment/never@us", "describe deployments"] {
        fleet.kubectl(line).fails("only the metadata");
    }
    let (admin, by_name) = (fleet.hub.admin(), format!("{DEPLOYMENTS}?fieldSelector=metadata.name%3Dnever@us"));
    admin.get(&by_name).refused(503, "only the metadata");
    assert_eq!(end(&mut admin.watch(&format!("{by_name}&watch=true"))), 503);

    assert_eq!(names(&admin.get(DEPLOYMENTS).ok()), "never@us");
    for line in ["get deployments -o name", "get deployment never@us"] {
        assert!(fleet.kubectl(line).ok().contains("never@us"), "{line}");
    }
    let outcome = waiting.finish();
    assert!(!outcome.status.success() && !outcome.stdout.contains("successfully"), "{outcome:?}");
}
