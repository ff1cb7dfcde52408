//! Whom the server's own writers act as, and what their roles, admission and the audit log make of that.

use std::collections::BTreeSet;
use std::{fs, io};

use roadstead_model::json;

use crate::harness::{Client, Scratch, Server, Value, Volume, eventually, eventually_some, value};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const OPERATIONS: &str = "/apis/roadstead.dev/v1/operations";
const WEB: &str = "/apis/apps/v1/namespaces/default/deployments/web";
const ACCOUNTS: &str = "system:serviceaccount:kube-system:";

const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: RequestResponse, verbs: [create, update, patch, delete]}]
";

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: v1}]}}
";

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

/// Something for most controllers to do.
const WORK: &str = "
apiVersion: v1
kind: Pod
metadata: {name: orphan, labels: {app: old}}
spec:
  containers: [{name: app, image: v1}]
  volumes:
  - name: scratch
    ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec: {template: {metadata: {labels: {app: old}}, spec: {containers: [{name: app, image: v1}]}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: v1}]}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: app, image: v1}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: v1}]}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: outside}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: outside}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: roomy}
spec: {hard: {count/cronjobs.batch: 5}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Secret
metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: fast}
driverName: example.com
parameters: {a: b}
";

/// A server with an audit log and one simulated node.
struct Audited {
    server: Server,
    logs: Scratch,
}

impl Audited {
    fn start(more: &[&str]) -> Self {
        let logs = Scratch::new();
        let (policy, log) = (logs.write("policy.yaml", AUDIT_POLICY), logs.file("audit.log"));
        let flags = ["--simulated-nodes=1", "--audit-policy-file", &policy, "--audit-log-path", &log];

        Self { server: Server::start_with(&[&flags, more].concat()), logs }
    }

    fn events(&self) -> Vec<Value> {
        let log = self.logs.read("audit.log");
        log.lines().filter_map(|line| json::parse(line.as_bytes()).ok()).map(|parsed| parsed.value).collect()
    }

    /// Waits until each write, given as `account verb resource[/subresource]`, has succeeded.
    #[track_caller]
    fn expect(&self, writes: &[&str]) {
        let mut seen = BTreeSet::new();
        for write in writes {
            eventually(write, || {
                if !seen.contains(*write) {
                    let events = self.events();
                    seen.extend(events.iter().filter(|it| it.at("responseStatus.code").int() < 300).map(summary));
                }
                seen.contains(*write)
            });
        }
    }
}

fn summary(event: &Value) -> String {
    let user = event.at("user.username").str().trim_start_matches(ACCOUNTS);
    let resource = [event.at("objectRef.resource").str(), event.at("objectRef.subresource").str()].join("/");
    format!("{user} {} {}", event["verb"].str(), resource.trim_end_matches('/'))
}

fn apply(server: &Server, manifests: &str) {
    server.kubectl_with_input("create --validate=false -f -", manifests).ok();
}

#[track_caller]
fn await_ready(admin: &Client, path: &str) {
    admin.get(&format!("{path}?waitFor=ready&timeoutSeconds=30")).ok();
}

/// Refuses writes to a resource unless the expression holds, and quotes the writer's name.
fn forbid(server: &Server, resource: &str, unless: &str) {
    let (admin, base) = (server.admin(), "/apis/admissionregistration.k8s.io/v1");
    let rule = value!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": [resource]});
    let validation = value!({"expression": unless, "messageExpression": "'refused to ' + request.userInfo.username"});
    let metadata = value!({"name": resource.replace('/', "-")});

    let policy = value!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    admin.post(&format!("{base}/validatingadmissionpolicies"), &value!({"metadata": &metadata, "spec": policy})).ok();
    let binding = value!({"policyName": &metadata["name"], "validationActions": ["Deny"]});
    let binding = value!({"metadata": metadata, "spec": binding});
    admin.post(&format!("{base}/validatingadmissionpolicybindings"), &binding).ok();
}

#[track_caller]
fn await_warning(admin: &Client, kind: &str, reason: &str, part: &str) {
    let path = format!("/api/v1/events?fieldSelector=involvedObject.kind={kind},reason={reason}");
    eventually(part, || admin.get(&path).ok()["items"].items().iter().any(|it| it["message"].str().contains(part)));
}

fn replica_failure(admin: &Client) -> String {
    eventually_some("the Deployment says why it has no pods", || {
        Some(admin.get(WEB).ok().condition("ReplicaFailure")?["message"].str().to_owned())
    })
}

fn restart_of_web() -> Value {
    let target = value!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "web"});
    value!({"metadata": {"name": "again"}, "spec": {"action": "Restart", "target": target}})
}

/// The accounts of Kubernetes' controllers are those in the audit log of kube-controller-manager 1.34.
#[test]
fn each_controller_writes_as_its_own_account_and_within_its_role() {
    let audited = Audited::start(&["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]);
    let (server, admin) = (&audited.server, audited.server.admin());
    apply(server, &[DEPLOYMENT, WORK, CRD].join("---"));
    forbid(server, "podtemplates", "true");
    audited.expect(&[
        "clusterrole-aggregation-controller patch clusterroles",
        "daemon-set-controller create pods",
        "deployment-controller create replicasets",
        "disruption-controller update poddisruptionbudgets/status",
        "endpoint-controller create endpoints",
        "endpointslice-controller create endpointslices",
        "endpointslicemirroring-controller create endpointslices",
        "generic-garbage-collector delete pods",
        "job-controller patch pods",
        "replicaset-controller create events",
        "replicaset-controller create pods",
        "replication-controller patch pods",
        "resourcequota-controller update resourcequotas/status",
        "root-ca-cert-publisher create configmaps",
        "service-account-controller create serviceaccounts",
        "statefulset-controller create persistentvolumeclaims",
        "system:kube-controller-manager update secrets",
        "ttl-after-finished-controller delete jobs",
        "validatingadmissionpolicy-status-controller patch validatingadmissionpolicies/status",
        "roadstead-simulated-kubelet-controller update pods/status",
        "roadstead-simulated-load-balancer-controller update services/status",
        "roadstead-simulated-node-controller create nodes",
        "roadstead-simulated-scheduler-controller create persistentvolumeclaims",
        "roadstead-simulated-scheduler-controller create pods/binding",
        "roadstead-simulated-storage-controller create persistentvolumes",
        "system:apiserver update customresourcedefinitions/status",
    ]);

    server.kubectl("create namespace brief").ok();
    server.kubectl("create secret generic key -n brief").ok();
    server.kubectl("delete namespace/brief statefulset/db crd/widgets.example.com volumeattributesclass/fast").ok();
    let taint = value!({"spec": {"taints": [{"key": "gone", "effect": "NoExecute"}]}});
    admin.patch("merge", "/api/v1/nodes/simulated-1", &taint).ok();
    audited.expect(&[
        "namespace-controller delete secrets",
        "namespace-controller update namespaces/finalize",
        "pv-protection-controller update persistentvolumes",
        "pvc-protection-controller update persistentvolumeclaims",
        "volumeattributesclass-protection-controller update volumeattributesclasses",
        "roadstead-simulated-taint-eviction-controller delete pods",
        "system:apiserver delete apiservices",
        "system:apiserver patch customresourcedefinitions/status",
    ]);

    let events = audited.events();
    for event in events.iter().filter(|event| *event.at("user.username") != "admin") {
        assert!(event.at("user.groups").strs().all(|group| group != "system:masters"), "{event}");
        assert!(event["annotations"]["authorization.k8s.io/reason"].str().starts_with("RBAC: allowed"), "{event}");
        assert!(!event.at("responseStatus.message").str().contains("ownerRef"), "{event}");
    }

    let is_made =
        |event: &&Value| summary(event) == "replicaset-controller create pods" && event.has("responseObject.spec");
    let made = events.iter().find(is_made).unwrap();
    let groups = ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"];
    assert_eq!(made.at("user.groups").strs().collect::<Vec<_>>(), groups);
    assert_eq!(made["requestURI"], "/api/v1/namespaces/default/pods");
    assert_eq!(made.at("objectRef.name").str(), made["responseObject"].name());
}

#[test]
fn a_policy_that_exempts_administrators_holds_for_controllers_and_its_refusals_show() {
    let server = Server::start();
    let admin = server.admin();
    for resource in ["pods", "endpointslices", "resourcequotas/status"] {
        forbid(&server, resource, "'system:masters' in request.userInfo.groups");
    }
    apply(&server, DEPLOYMENT);
    server.kubectl("create service clusterip web --tcp=80").ok();
    server.kubectl("create quota roomy --hard=secrets=5").ok();

    assert!(replica_failure(&admin).ends_with(&format!("refused to {ACCOUNTS}replicaset-controller")));
    await_warning(&admin, "Service", "FailedCreate", "endpointslice-controller");
    await_warning(&admin, "ResourceQuota", "FailedUpdate", "resourcequota-controller");
    assert!(admin.get("/api/v1/pods").ok()["items"].is_zero());
}

#[test]
fn the_loss_of_a_right_shows_and_a_restart_mends_it() {
    let mut server = Server::start_with(&["--simulated-nodes=1"]);
    let (admin, roles) = (server.admin(), format!("{RBAC}/clusterroles/system:controller"));
    let only_status = value!({"verbs": ["update"], "apiGroups": ["apps"], "resources": ["replicasets/status"]});
    admin.patch("merge", &format!("{roles}:replicaset-controller"), &value!({"rules": [only_status]})).ok();
    admin.delete(&format!("{roles}:endpoint-controller")).ok();
    admin
        .delete(&format!("{RBAC}/clusterrolebindings/system:controller:roadstead-simulated-scheduler-controller"))
        .ok();
    apply(&server, DEPLOYMENT);
    server.kubectl("create service clusterip web --tcp=80").ok();

    assert!(replica_failure(&admin).contains(r#"replicaset-controller" cannot create resource "pods""#));
    await_warning(&admin, "ReplicaSet", "FailedCreate", "cannot create");
    await_warning(&admin, "Endpoints", "FailedCreate", r#""system:controller:endpoint-controller" not found"#);
    eventually("the log names the account", || server.process().stderr().contains("kube-system:endpoint-controller"));

    server.restart();
    let admin = server.admin();
    await_ready(&admin, WEB);
    eventually("the Endpoints are made", || admin.get("/api/v1/namespaces/default/endpoints/web").code == 200);
}

#[test]
fn a_server_starts_on_a_full_disk_and_mends_its_roles_once_there_is_room() {
    let mut server = Server::stopped();
    let volume = Volume::under(&server, 24);
    server.restart();
    let role = format!("{RBAC}/clusterroles/system:controller:job-controller");
    server.admin().delete(&role).ok();
    let mut filler = volume.fill();

    // A data directory that an earlier release has filled has no reserve.
    server.kill();
    fs::remove_file(server.data_dir().join("store.reserve")).unwrap();
    io::copy(&mut io::repeat(1), &mut filler).unwrap_err();
    server.restart();
    let admin = server.admin();
    admin.get(&role).refused(404, "not found");

    drop(filler);
    eventually("the role is back", || admin.get(&role).code == 200);
}

#[test]
fn the_server_does_its_own_work_under_every_mode_and_lends_that_to_nobody() {
    for (mode, may_lend) in [("Node", false), ("AlwaysDeny", false), ("AlwaysAllow", true), ("RBAC", true)] {
        let server = Server::start_with(&["--simulated-nodes=1", &format!("--authorization-mode={mode}")]);
        let admin = server.admin();
        apply(&server, &[DEPLOYMENT, CRD].join("---"));
        await_ready(&admin, WEB);
        admin.get("/apis/example.com/v1/widgets").ok();
        admin.post(OPERATIONS, &restart_of_web()).ok();
        await_ready(&admin, &format!("{OPERATIONS}/again"));
        let aggregated = format!("{RBAC}/clusterroles/view");
        eventually("roles are aggregated", || !admin.get(&aggregated).ok()["rules"].is_zero());

        let as_account = |name: &str| admin.with_header("impersonate-user", &format!("{ACCOUNTS}{name}"));
        assert_eq!(as_account("deployment-controller").get(WEB).code == 200, may_lend, "{mode}");
        let operation = admin.get(&format!("{OPERATIONS}/again")).ok();
        let forged =
            as_account("roadstead-operation-controller").put(&format!("{OPERATIONS}/again/status"), &operation);
        forged.refused(403, if may_lend { "only the server" } else { "cannot update" });
    }
}

#[test]
fn each_step_of_an_operation_names_who_impersonated_its_creator() {
    let audited = Audited::start(&[]);
    let (server, admin) = (&audited.server, audited.server.admin());
    apply(server, DEPLOYMENT);
    server.kubectl("create rolebinding bob --clusterrole=cluster-admin --user=bob").ok();

    // What a caller says of themselves does not count.
    let mut operation = restart_of_web();
    operation.set("status.impersonator.username", "carol");
    for (caller, name, expected) in [
        (admin.with_header("impersonate-user", "bob"), "masked", value!(["admin", "bob"])),
        (server.bob(), "plain", value!(["bob", null])),
    ] {
        operation.set("metadata.name", name);
        caller.post(OPERATIONS, &operation).ok();
        await_ready(&admin, &format!("{OPERATIONS}/{name}"));

        let is_step = |event: &Value| event["annotations"]["roadstead.dev/operation"] == name;
        let step = eventually_some("the step is audited", || audited.events().into_iter().find(is_step));
        assert_eq!(Value::from_iter(["user", "impersonatedUser"].map(|who| &step[who]["username"])), expected);
    }
}

#[test]
fn the_list_of_rights_has_those_that_need_no_binding() {
    let mut server = Server::start();
    let listed = |server: &Server| {
        let review = value!({"spec": {"namespace": "default"}});
        let mut answer = server.alice().post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &review).ok();
        let mut rules = answer.take("status.resourceRules");
        rules.make_array().retain(|rule| rule["apiGroups"] == value!(["roadstead.dev"]));
        rules
    };

    let mut rights = BTreeSet::new();
    for rule in listed(&server).items() {
        for (verb, resource) in rule["verbs"].strs().flat_map(|verb| rule["resources"].strs().map(move |it| (verb, it)))
        {
            let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            let asked =
                value!({"verb": verb, "group": "roadstead.dev", "resource": plural, "subresource": subresource});
            let review = value!({"spec": {"resourceAttributes": asked}});
            let answer = server.alice().post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).ok();
            assert!(answer.at("status.allowed").is_true(), "{verb} {resource}");
            rights.insert(format!("{verb} {resource}"));
        }
    }
    for right in ["create manifestrequests", "create orphanreviews", "create propagationplans", "watch operations"] {
        assert!(rights.contains(right), "{right}");
    }
    server.kubectl("--token alice-token auth can-i --list").prints("operations.roadstead.dev");

    server.restart_with(&["--authorization-mode=AlwaysAllow"]);
    assert!(listed(&server).is_zero());
}
