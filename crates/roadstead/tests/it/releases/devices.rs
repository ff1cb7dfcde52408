//! Dynamic resource allocation: taints, shared devices, the rights on a claim's status, and extended resources.

use crate::differential::compare_samples;
use crate::harness::{Client, Reference, Server, Value, eventually, value};

/// What gives 1.34 the features that 1.36 has by default.
pub(super) const GATES: &str = "--feature-gates=DRADeviceTaints=true,DRAConsumableCapacity=true,\
                                DRAPartitionableDevices=true,DRADeviceBindingConditions=true,DRAExtendedResource=true";

const CLAIMS: &str = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
const CLASSES: &str = "/apis/resource.k8s.io/v1/deviceclasses";
const RULES: &str = "/apis/resource.k8s.io/v1/devicetaintrules";
const SLICES: &str = "/apis/resource.k8s.io/v1/resourceslices";
const PODS: &str = "/api/v1/namespaces/default/pods";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

const NO_ACCOUNTS: &str = "--disable-admission-plugins=ServiceAccount";

fn named(name: &str, spec: Value) -> Value {
    value!({"metadata": {"name": name}, "spec": spec})
}

fn claim(name: &str, count: i64) -> Value {
    named(
        name,
        value!({"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "card", "count": count}}]}}),
    )
}

fn slice(pool: &str, devices: Value) -> Value {
    let pool_spec = value!({"name": pool, "resourceSliceCount": 1});
    named(pool, value!({"driver": "example.com", "nodeName": "n", "pool": pool_spec, "devices": devices}))
}

/// One device on the node `n`.
fn allocation(device: &str) -> Value {
    let result = value!({"request": "a", "driver": "example.com", "pool": "p", "device": device});
    let term = value!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]});
    value!({"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [term]}})
}

/// Starts a pod whose claim has the device of the pod's name, and returns the pod's path.
fn pod_on_device(admin: &Client, name: &str) -> String {
    let claims = value!([{"name": "a", "resourceClaimName": name}]);
    let spec = value!({"nodeName": "n", "containers": [{"name": "a", "image": "a"}], "resourceClaims": claims});
    let pod = admin.post(PODS, &named(name, spec)).ok();
    admin.post(CLAIMS, &claim(name, 1)).ok();

    let consumer = value!({"resource": "pods", "name": name, "uid": pod.uid()});
    let status = value!({"status": {"allocation": allocation(name), "reservedFor": [consumer]}});
    admin.patch("merge", &format!("{CLAIMS}/{name}/status"), &status).ok();
    format!("{PODS}/{name}")
}

#[test]
fn samples_with_every_gate_on_get_the_answers_of_the_reference() {
    assert!(compare_samples("gated/devices/samples", "gated/devices/mistakes", &[GATES]) > 50);
}

#[test]
fn samples_with_every_gate_off_get_the_answers_of_the_reference() {
    assert!(compare_samples("gated/devices/samples", "gated/devices/mistakes", &[]) > 50);
}

#[test]
fn the_gates_add_the_rules_that_the_reference_has() {
    let (server, reference) = (Server::like_reference(&[GATES]), Reference::start_with(&[GATES]));
    for role in ["system:kube-scheduler", "system:controller:device-taint-eviction-controller"] {
        let rules = |client: Client| client.get(&format!("{RBAC}/clusterroles/{role}")).ok().take("rules");
        assert_eq!(rules(server.admin()), rules(reference.admin()), "{role}");
    }
}

#[test]
fn slices_are_selected_by_pool_from_1_37_whenever_they_were_stored() {
    let mut server = Server::at("1.36", &[]);
    let selected = format!("{SLICES}?fieldSelector=spec.pool.name=a");
    for pool in ["a", "b"] {
        server.admin().post(SLICES, &slice(pool, Value::Null)).ok();
    }
    server.admin().get(&selected).refused(400, "field label not supported");

    server.restart_with(&["--emulated-version=1.37"]);
    let list = server.admin().get(&selected).ok();
    assert_eq!(Vec::from_iter(list["items"].items().iter().map(Value::name)), ["a"]);

    let mut watch = server.admin().watch(&format!("{selected}&watch=1&resourceVersion={}", list.resource_version()));
    for pool in ["b", "a"] {
        server.admin().delete(&format!("{SLICES}/{pool}")).ok();
    }
    assert_eq!(watch.event()["object"].name(), "a");
}

#[test]
fn a_rule_is_tried_out_and_then_evicts() {
    let server = Server::start_with(&[NO_ACCOUNTS]);
    let admin = server.admin();
    let (hit, spared) = (pod_on_device(&admin, "a"), pod_on_device(&admin, "b"));
    let reason =
        || admin.get(&format!("{RULES}/hot")).ok().condition("EvictionInProgress").map(|it| it["reason"].clone());

    let spec = value!({"deviceSelector": {"device": "a"}, "taint": {"key": "hot", "effect": "None"}});
    assert!(admin.post(RULES, &named("hot", spec)).ok().has("spec.taint.timeAdded"));
    eventually("the trial is reported", || reason() == Some("NoEffect".into()));
    assert!(!admin.get(&hit).ok().is_deleting());

    admin.patch("merge", &format!("{RULES}/hot"), &value!({"spec": {"taint": {"effect": "NoExecute"}}})).ok();
    eventually("the eviction is reported", || reason() == Some("Completed".into()));
    assert_eq!([&hit, &spared].map(|pod| admin.get(pod).ok().is_deleting()), [true, false]);
    server.kubectl("get devicetaintrules").prints("NoExecute");
}

#[test]
fn a_taint_in_a_slice_evicts_present_and_later_pods() {
    let server = Server::at("1.36", &[NO_ACCOUNTS]);
    let admin = server.admin();
    let present = pod_on_device(&admin, "a");
    let tainted = |name: &str| value!({"name": name, "taints": [{"key": "hot", "effect": "NoExecute"}]});
    admin.post(SLICES, &slice("p", value!([tainted("a"), tainted("b")]))).ok();
    eventually("the pod is evicted", || admin.get(&present).ok().is_deleting());

    let later = pod_on_device(&admin, "b");
    eventually("the later pod is evicted", || admin.get(&later).ok().is_deleting());
}

#[test]
fn in_1_36_rules_are_served_only_in_v1beta2_and_on_request() {
    let flags =
        [NO_ACCOUNTS, "--feature-gates=DRADeviceTaintRules=true", "--runtime-config=resource.k8s.io/v1beta2=true"];
    let server = Server::at("1.36", &flags);
    let (admin, rules) = (server.admin(), RULES.replace("/v1/", "/v1beta2/"));
    assert_eq!(admin.get(RULES).code, 404);

    let pod = pod_on_device(&admin, "a");
    admin
        .post(&rules, &named("all", value!({"deviceSelector": {}, "taint": {"key": "a", "effect": "NoExecute"}})))
        .ok();
    eventually("the pod is evicted", || admin.get(&pod).ok().is_deleting());
    eventually("the rule has a status", || admin.get(&format!("{rules}/all/status")).ok().has("status.conditions"));
}

/// Gives a user one rule on claims, in the whole cluster or in `default`.
fn grant(admin: &Client, user: &str, scope: &str, mut rule: Value) {
    rule.set("apiGroups", value!(["resource.k8s.io"]));
    let role =
        admin.post(&format!("{RBAC}/clusterroles"), &value!({"metadata": {"generateName": "r"}, "rules": [rule]})).ok();
    let binding = value!({
        "metadata": {"name": role.name()},
        "roleRef": {"kind": "ClusterRole", "name": role.name()},
        "subjects": [{"kind": "User", "name": user}],
    });
    admin.post(&format!("{RBAC}/{scope}"), &binding).ok();
}

const EVERYWHERE: &str = "clusterrolebindings";
const IN_DEFAULT: &str = "namespaces/default/rolebindings";

#[test]
fn allocating_a_claim_needs_a_right_on_binding_from_1_36() {
    let (status, allocate) = (format!("{CLAIMS}/a/status"), value!({"status": {"allocation": allocation("a")}}));
    let start = |release| {
        let server = Server::at(release, &[]);
        server.admin().post(CLAIMS, &claim("a", 1)).ok();
        grant(&server.admin(), "alice", IN_DEFAULT, value!({"verbs": ["*"], "resources": ["resourceclaims/status"]}));
        server
    };
    start("1.35").alice().patch("merge", &status, &allocate).ok();

    let server = start("1.36");
    let (admin, alice) = (server.admin(), server.alice());
    let binding = |verb: &str| value!({"verbs": [verb], "resources": ["resourceclaims/binding"]});
    grant(&admin, "alice", IN_DEFAULT, binding("patch"));
    grant(&admin, "alice", EVERYWHERE, binding("update"));
    alice.patch("merge", &status, &allocate).refused(422, r#"resource="resourceclaims/binding", verb="patch""#);

    let mut allocated = alice.get(&status).ok();
    allocated.copy_from(&allocate, "status");
    alice.put(&status, &allocated).ok();
    alice.patch("merge", &status, &allocate).ok();

    let scheduler = admin.with_header("impersonate-user", "system:kube-scheduler");
    scheduler.patch("merge", &status, &value!({"status": {"allocation": null}})).ok();
}

#[test]
fn a_driver_reports_only_on_its_own_devices_and_node() {
    const ACCOUNT: &str = "system:serviceaccount:default:driver";
    let server = Server::start();
    let (admin, status) = (server.admin(), format!("{CLAIMS}/a/status"));
    admin.post(CLAIMS, &claim("a", 1)).ok();
    admin.patch("merge", &status, &value!({"status": {"allocation": allocation("a")}})).ok();
    grant(&admin, ACCOUNT, IN_DEFAULT, value!({"verbs": ["patch"], "resources": ["resourceclaims/status"]}));

    let report_from = |node: &str, devices: Value| {
        let driver = admin.with_header("impersonate-user", ACCOUNT);
        let driver = driver.with_header("impersonate-extra-authentication.kubernetes.io%2fnode-name", node);
        driver.patch("merge", &status, &value!({"status": {"devices": devices}}))
    };
    let allow = |verb: &str, driver: &str| {
        let rule = value!({"verbs": [verb], "resources": ["resourceclaims/driver"], "resourceNames": [driver]});
        grant(&admin, ACCOUNT, IN_DEFAULT, rule);
    };
    let report = || value!([{"driver": "example.com", "pool": "p", "device": "a"}]);

    allow("arbitrary-node:patch", "other.example.com");
    report_from("n", report()).refused(422, "[associated-node:patch arbitrary-node:patch]");
    allow("associated-node:patch", "example.com");
    report_from("other", report()).refused(422, "[arbitrary-node:patch]");
    report_from("n", report()).ok();
    report_from("other", value!([])).refused(422, "resourceclaims/driver");
    allow("arbitrary-node:patch", "example.com");
    report_from("other", value!([])).ok();
}

#[test]
fn pods_and_claims_share_the_quota_on_an_extended_resource() {
    const EXPLICIT: &str = "requests.example.com/card";
    const IMPLICIT: &str = "requests.deviceclass.resource.kubernetes.io/card";
    let server = Server::at("1.36", &[NO_ACCOUNTS]);
    let admin = server.admin();
    let quotas = "/api/v1/namespaces/default/resourcequotas";
    admin.post(quotas, &named("cards", value!({"hard": {EXPLICIT: "4", IMPLICIT: "9"}}))).ok();
    let uses = |amounts: [&str; 2]| {
        let expected = value!({EXPLICIT: amounts[0], IMPLICIT: amounts[1]});
        eventually("the quota has counted", || {
            *admin.get(&format!("{quotas}/cards")).ok().at("status.used") == expected
        });
    };
    uses(["0", "0"]);

    admin.post(CLAIMS, &claim("early", 1)).ok();
    uses(["0", "1"]);
    admin.post(CLASSES, &named("card", value!({"extendedResourceName": "example.com/card"}))).ok();
    uses(["1", "1"]);

    let container = value!({"name": "a", "image": "a", "resources": {"limits": {"example.com/card": "2"}}});
    let pod = admin.post(PODS, &named("a", value!({"containers": [container]}))).ok();
    admin.post(CLAIMS, &claim("greedy", 2)).refused(403, "exceeded quota");

    // The pod has paid for the claim that the scheduler makes for it, but for no second one.
    let for_pod = |name: &str| {
        let mut claim = claim(name, 2);
        claim.set_annotation("resource.kubernetes.io/extended-resource-claim", "true");
        let owner = value!({"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": pod.uid(), "controller": true});
        claim.push("metadata.ownerReferences", owner);
        admin.post(CLAIMS, &claim)
    };
    for_pod("m").ok();
    for_pod("a").refused(403, "exceeded quota");
    admin.delete(&format!("{CLAIMS}/early")).ok();
    uses(["2", "2"]);
}
