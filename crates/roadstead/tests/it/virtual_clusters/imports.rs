//! What the import of a real cluster holds.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::commands::run_virtual;
use crate::harness::{
    CLUSTERS, Client, Endpoint, Mock, Process, Reference, Server, VIRTUAL_CLUSTERS, Value, eventually, eventually_some,
    run, value, virtual_cluster, widget_crd,
};

const PODS: &str = "/api/v1/namespaces/default/pods";
pub(super) const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const SERVICES: &str = "/api/v1/namespaces/default/services";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const WORKLOADS: &str = "
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 4, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'web:1'}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web},
  ports: [{name: web, port: 80, nodePort: 30080}, {name: admin, port: 81}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web},
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 2, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: 'db:1'}]}},
  volumeClaimTemplates: [{metadata: {name: data},
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: 'agent:1'}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: report},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: 'report:1'}]}}}}
";

const COLLECTIONS: [&str; 13] = [
    PODS,
    SERVICES,
    "/api/v1/persistentvolumes",
    "/api/v1/namespaces/default/endpoints",
    "/api/v1/namespaces/default/persistentvolumeclaims",
    "/apis/apps/v1/namespaces/default/controllerrevisions",
    "/apis/apps/v1/namespaces/default/daemonsets",
    "/apis/apps/v1/namespaces/default/deployments",
    "/apis/apps/v1/namespaces/default/replicasets",
    "/apis/apps/v1/namespaces/default/statefulsets",
    "/apis/batch/v1/namespaces/default/jobs",
    "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
];

pub(super) fn items(client: &Client, path: &str) -> Vec<Value> {
    client.get(path).ok()["items"].items().to_vec()
}

/// The objects that [`WORKLOADS`] lead to, without their versions.
fn contents(cluster: &Endpoint) -> BTreeMap<String, Value> {
    let (admin, mut all) = (cluster.admin(), BTreeMap::new());
    for path in COLLECTIONS {
        for mut object in items(&admin, path) {
            object.take("metadata.resourceVersion");
            all.insert(format!("{path}/{}", object.name()), object);
        }
    }
    all
}

#[track_caller]
fn assert_same(origin: &BTreeMap<String, Value>, copy: &BTreeMap<String, Value>) {
    assert_eq!(Vec::from_iter(origin.keys()), Vec::from_iter(copy.keys()));
    let changed = origin.iter().filter(|(name, object)| copy[*name] != **object);
    let changed: Vec<_> =
        changed.map(|(name, object)| format!("{name}\n  was {object}\n  is  {}", copy[name])).collect();
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}

/// Imports a cluster with the command, and returns the copy and what the command has said.
#[track_caller]
fn import(host: &Server, origin: &Endpoint, flags: &str) -> (Endpoint, String) {
    let outcome = run_virtual(host, &format!("create copy --import {} {flags}", origin.kubeconfig().display()));
    let said = outcome.stderr.clone();
    assert_eq!(outcome.ok().lines().count(), 1);
    (host.inside("copy"), said)
}

/// The condition `Ready`, once an import has ended.
#[track_caller]
pub(super) fn outcome_of(host: &Endpoint, name: &str) -> Value {
    let admin = host.admin();
    eventually_some("the import ends", || {
        let cluster = admin.get(&format!("{VIRTUAL_CLUSTERS}/{name}")).ok();
        cluster.condition("Ready").filter(|ready| ready["reason"] != "Importing").cloned()
    })
}

/// Reports on each new pod as a kubelet would. Returns whether this many run.
fn run_pods(admin: &Client, wanted: usize, addresses: &mut impl Iterator<Item = usize>) -> bool {
    let pods = items(admin, PODS);
    for pod in pods.iter().filter(|pod| pod.has("spec.nodeName") && *pod.at("status.phase") == "Pending") {
        let since = pod.at("metadata.creationTimestamp");
        let container = value!({
            "name": "main", "image": "docker.io/library/it", "imageID": "sha256:1", "containerID": "containerd://1",
            "ready": true, "restartCount": 2, "state": {"running": {"startedAt": since}},
        });
        let status = value!({
            "phase": "Running", "startTime": since, "podIP": format!("172.16.0.{}", addresses.next().unwrap()),
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}],
            "containerStatuses": [container],
        });
        let (path, patch) = (format!("{PODS}/{}/status", pod.name()), value!({"status": status}));
        admin.send("PATCH", &path, "application/strategic-merge-patch+json", patch.to_string()).ok();
    }
    pods.iter().filter(|pod| pod.condition_holds("Ready")).count() == wanted
}

fn furnish_with_nodes_and_volumes(origin: &Endpoint) {
    let (admin, room) = (origin.admin(), value!({"cpu": "8", "memory": "8Gi", "pods": "110"}));
    for name in ["a", "b", "c"] {
        let ready = value!([{"type": "Ready", "status": "True"}]);
        let status = value!({"capacity": &room, "allocatable": &room, "conditions": ready});
        admin
            .post("/api/v1/nodes", &value!({"metadata": {"name": name, "labels": {"rack": name}}, "status": status}))
            .ok();
        origin.kubectl(&format!("taint node {name} node.kubernetes.io/not-ready-")).ok();
        let spec = value!({
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "disk",
            "csi": {"driver": "disk.example.com", "volumeHandle": name},
        });
        admin.post("/api/v1/persistentvolumes", &value!({"metadata": {"name": name}, "spec": spec})).ok();
    }
    let mut class = value!({"metadata": {"name": "disk"}, "provisioner": "disk.example.com"});
    class.set_annotation("storageclass.kubernetes.io/is-default-class", "true");
    admin.post("/apis/storage.k8s.io/v1/storageclasses", &class).ok();
}

#[test]
fn a_healthy_kubernetes_stays_as_it_is_and_can_be_drained_and_upgraded() {
    let (origin, host) = (Reference::start(), Server::start());
    furnish_with_nodes_and_volumes(&origin);
    let start = |name, flags: &[&str]| {
        let common = ["--secure-port=0", "--leader-elect=false", "--kube-api-qps=200", "--kubeconfig"];
        Process::spawn(origin.command(name).args(flags).args(common).arg(origin.kubeconfig()))
    };
    let manager_flags =
        ["--controllers=*,-nodelifecycle", "--flex-volume-plugin-dir=plugins", "--pvclaimbinder-sync-period=1s"];
    let components = [start("kube-controller-manager", &manager_flags), start("kube-scheduler", &[])];
    origin.kubectl_with_input("apply -f -", WORKLOADS).ok();

    let (admin, mut addresses) = (origin.admin(), 1..);
    eventually("all pods run", || run_pods(&admin, 10, &mut addresses));
    for wait in [
        "deployment/web --for=jsonpath={.status.availableReplicas}=4",
        "statefulset/db --for=jsonpath={.status.availableReplicas}=2",
        "daemonset/agent --for=jsonpath={.status.numberAvailable}=3",
        "job/report --for=jsonpath={.status.ready}=1",
        "pdb/web --for=jsonpath={.status.currentHealthy}=4",
        "endpoints/web --for=jsonpath={.subsets[0].addresses[3].ip}",
        "endpointslices -l kubernetes.io/service-name=web --for=jsonpath={.endpoints[3].conditions.ready}=true",
    ] {
        origin.kubectl(&format!("wait {wait}")).ok();
    }
    drop(components);

    let before = contents(&origin);
    let (copy, said) = import(&host, &origin, "");
    assert!(!said.contains("warning"), "{said}");
    assert_same(&before, &contents(&copy));
    copy.kubectl("get nodes -l rack=b,roadstead.dev/simulated=true -o name").prints("node/b");
    copy.kubectl("create service nodeport late --tcp 80 --node-port 30080").fails("already allocated");

    copy.kubectl("drain a --ignore-daemonsets --timeout 50s").ok();
    copy.kubectl("set image deployment/web main=web:2").ok();
    copy.kubectl("scale statefulset/db --replicas 3").ok();
    copy.kubectl("rollout status deployment/web").ok();
    copy.kubectl("rollout status statefulset/db").ok();
    assert_same(&before, &contents(&origin));

    run_virtual(&host, "reset copy").ok();
    assert_same(&before, &contents(&copy));
}

#[test]
fn a_roadstead_keeps_its_simulated_nodes_and_the_copy_outlives_a_kill() {
    let (origin, mut host) = (Server::start_with(&["--simulated-nodes", "3"]), Server::start());
    origin.kubectl_with_input("apply -f -", WORKLOADS).ok();
    for workload in ["deployment/web", "statefulset/db", "daemonset/agent"] {
        origin.kubectl(&format!("rollout status {workload}")).ok();
    }
    origin.kubectl("wait job/report --for condition=Complete").ok();

    let (copy, said) = import(&host, &origin, "");
    assert!(said.contains("clusters.roadstead.dev"), "{said}");
    host.kill();
    host.restart();
    assert_same(&contents(&origin), &contents(&copy));
    assert_eq!(items(&copy.admin(), "/api/v1/nodes").len(), 3);
    copy.kubectl("get storageclass simulated").ok();

    let fork = host.create_virtual("fork", value!({"from": {"virtualCluster": "copy"}}));
    fork.kubectl("drain simulated-1 --ignore-daemonsets --timeout 50s").ok();
    fork.kubectl("rollout status deployment/web").ok();
}

#[test]
fn an_older_origin_is_said_to_be_so_and_keeps_its_revisions_and_addresses() {
    let (origin, host) = (Reference::start_older(), Server::start());
    let admin = origin.admin();
    let spec = value!({"containers": [{"name": "main", "image": "db"}]});
    let template = value!({"metadata": {"labels": {"app": "db"}}, "spec": spec});
    let spec = value!({"replicas": 0, "selector": {"matchLabels": {"app": "db"}}, "template": template});
    let sets = "/apis/apps/v1/namespaces/default/statefulsets";
    let set = admin.post(sets, &value!({"metadata": {"name": "db"}, "spec": spec})).ok();
    let mut template = set.at("spec.template").clone();
    template.make_object().insert("$patch", "replace");
    let owner =
        value!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": set.uid(), "controller": true});
    let metadata = value!({"name": "db-old", "labels": {"app": "db"}, "ownerReferences": [owner]});
    let revisions = "/apis/apps/v1/namespaces/default/controllerrevisions";
    admin
        .post(revisions, &value!({"metadata": metadata, "revision": 1, "data": {"spec": {"template": template}}}))
        .ok();
    let service =
        |name| value!({"metadata": {"name": name}, "spec": {"clusterIP": "10.96.7.7", "ports": [{"port": 80}]}});
    admin.post(SERVICES, &service("first")).ok();

    let (copy, said) = import(&host, &origin, "--ephemeral");
    assert!(said.contains("Kubernetes 1.22, which is older") && said.contains("podsecuritypolicies.policy"), "{said}");
    let inside = copy.admin();
    assert_eq!(inside.get("/version").ok()["minor"], "34");
    assert_eq!(*inside.get(&format!("{sets}/db")).ok().at("status.updateRevision"), "db-old");
    inside.post(SERVICES, &service("second")).refused(422, "already allocated");
    copy.kubectl("get servicecidr kubernetes").prints("10.96.0.0/16");
}

const CHART: &str = "
# The password is {{ .Values.password }}.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  {{ .Values.size }}: 'yes'
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
immutable: {{ eq .Values.size \"small\" }}
stringData:
  password: {{ .Values.password }}
";

#[track_caller]
fn helm(cluster: &Endpoint, driver: &str, line: &str) -> String {
    run(cluster.command("helm").env("HELM_DRIVER", driver).args(line.split_whitespace())).ok()
}

#[test]
fn secrets_lose_their_values_and_a_chart_can_still_be_upgraded() {
    let (origin, host) = (Server::start(), Server::start());
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}";
    origin.kubectl_with_input("apply -f -", secret).ok();
    origin.kubectl("create secret docker-registry pull --docker-username me --docker-password hunter2").ok();
    std::fs::create_dir_all(origin.dir.path().join("shop/templates")).unwrap();
    origin.dir.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    origin.dir.write("shop/templates/all.yaml", CHART);
    origin.helm("install shop ./shop --set size=small,password=hunter2").ok();
    origin.helm("install early ./shop --set size=small,password=hunter2 --server-side=false").ok();
    helm(&origin, "configmap", "install plain ./shop --set size=small,password=hunter2");

    let (copy, _) = import(&host, &origin, "--ephemeral");
    let all = copy.admin().get(SECRETS).text();
    assert!(!all.contains("hunter2") && !all.contains(&BASE64_STANDARD.encode("hunter2")), "{all}");
    copy.kubectl("get secret db -o jsonpath={.data.password}").prints(&BASE64_STANDARD.encode("redacted"));
    copy.kubectl("label secret pull seen=yes").ok();

    for (name, driver) in [("shop", "secret"), ("early", "secret"), ("plain", "configmap")] {
        let helm = |line: String| helm(&copy, driver, &line);
        let release = helm(format!("get all {name}"));
        assert!(release.contains("redacted") && release.contains("1.0.0") && !release.contains("hunter2"), "{release}");

        let data = || copy.kubectl(&format!("get configmap {name} -o jsonpath={{.data}}"));
        helm(format!("upgrade {name} {} --set size=large,password=hunter2", origin.dir.file("shop")));
        data().prints(r#"{"large":"yes"}"#);
        helm(format!("rollback {name} 1"));
        data().prints(r#"{"small":"yes"}"#);
    }
}

#[test]
fn a_node_that_is_not_ready_stops_no_pod() {
    let (origin, host) = (Server::start_with(&["--controllers=serviceaccount"]), Server::start());
    let readiness = |status: &str| value!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
    origin.kubectl("wait --for=create serviceaccount/default").ok();
    for (name, status) in [("down", "Unknown"), ("up", "True")] {
        let mut node = readiness(status);
        node.set("metadata.name", name);
        origin.admin().post("/api/v1/nodes", &node).ok();
        origin.kubectl(&format!(r#"run {name} --image=a --overrides={{"spec":{{"nodeName":"{name}"}}}}"#)).ok();
    }

    let (copy, _) = import(&host, &origin, "");
    copy.kubectl("delete pod down --wait=false").ok();
    copy.kubectl("delete pod up").ok();
    copy.kubectl("get pod down -o jsonpath={.status.phase}").prints("Pending");
    copy.admin().patch("merge", "/api/v1/nodes/down/status", &readiness("True")).ok();
    copy.kubectl("wait --for=delete pod/down").ok();
}

#[test]
fn custom_objects_are_copied_and_webhooks_and_aggregated_servers_are_not_called() {
    let (origin, host) = (Server::start(), Server::start());
    let admin = origin.admin();
    let schema = value!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        value!({"name": "v1", "served": true, "storage": true, "schema": &schema, "subresources": {"status": {}}});
    admin.post(CRDS, &widget_crd("Namespaced", version)).ok();
    let widgets = "/apis/example.com/v1/namespaces/default/widgets";
    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}});
    let mut widget = admin.post(widgets, &widget).ok();
    widget.set("status.size", 3);
    let widget = admin.put(&format!("{widgets}/a/status"), &widget).ok();

    let webhook = Mock::start(|_| (500, Value::object()));
    let hook = value!({
        "name": "no.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": &webhook.url},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    });
    let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    admin.post(hooks, &value!({"metadata": {"name": "no"}, "webhooks": [hook]})).ok();
    let spec = value!({
        "group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": "missing"}, "insecureSkipTLSVerify": true,
    });
    let api_service = value!({"metadata": {"name": "v1.metrics.example.com"}, "spec": spec});
    admin.post("/apis/apiregistration.k8s.io/v1/apiservices", &api_service).ok();

    let mut gadgets =
        widget_crd("Namespaced", value!({"name": "v1", "served": true, "storage": true, "schema": &schema}));
    gadgets.push("spec.versions", value!({"name": "v2", "served": true, "storage": false, "schema": &schema}));
    let converter = value!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": &webhook.url}});
    gadgets.set("spec.conversion", value!({"strategy": "Webhook", "webhook": converter}));
    gadgets.set("spec.names", value!({"kind": "Gadget", "plural": "gadgets"}));
    gadgets.set("metadata.name", "gadgets.example.com");
    admin.post(CRDS, &gadgets).ok();

    let (copy, said) = import(&host, &origin, "");
    assert!(said.contains("metrics.example.com") && said.contains("not called: gadgets.v1.example.com"), "{said}");
    let copied = copy.admin().get(&format!("{widgets}/a")).ok();
    assert_eq!((copied.uid(), &copied["status"]), (widget.uid(), &widget["status"]));
    copy.kubectl("create secret generic new").ok();
    copy.kubectl("create namespace brief").ok();
    copy.kubectl("delete namespace brief --timeout 20s").ok();
}

#[test]
fn a_member_is_read_as_the_creator_and_what_is_hidden_from_them_is_named() {
    let (member, host) =
        (Server::start_with(&["--simulated-nodes", "2", "--emulated-version", "1.35"]), Server::start());
    member.kubectl("create secret generic hidden").ok();
    member.kubectl("create deployment web --image web --replicas 2").ok();
    member.kubectl("rollout status deployment/web").ok();
    member.kubectl("create clusterrole pods --verb list --resource pods").ok();
    member.kubectl("create clusterrolebinding pods --clusterrole pods --user alice").ok();
    host.join("eu", &member, Value::object());
    host.kubectl("create role maker --verb create,get --resource virtualclusters,virtualclusters/proxy").ok();
    host.kubectl("create rolebinding maker --role maker --user alice").ok();

    let from = |member| virtual_cluster("copy", value!({"from": {"cluster": member}}));
    host.alice().post(VIRTUAL_CLUSTERS, &from("eu")).refused(403, "spec.from.cluster");
    host.admin().post(VIRTUAL_CLUSTERS, &from("us")).refused(422, "spec.from.cluster");
    let rule = value!({"verbs": ["list"], "apiGroups": ["roadstead.dev"], "resources": ["clusters/proxy"]});
    let role = value!({"metadata": {"name": "fleet"}, "rules": [rule]});
    host.admin().post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).ok();
    host.kubectl("create clusterrolebinding fleet --clusterrole fleet --user alice").ok();

    let made = run_virtual(&host, "create copy --from-cluster eu --as alice");
    assert!(made.status.success() && made.stderr.contains("forbidden") && made.stderr.contains("secrets"), "{made:?}");
    assert_eq!(outcome_of(&host, "copy")["reason"], "Imported");

    let alice = host.inside("copy").alice();
    let places = |client| Vec::from_iter(items(client, PODS).iter().map(|pod| pod.at("spec.nodeName").clone()));
    assert_eq!(places(&alice), places(&member.admin()));
    assert_eq!(alice.get("/version").ok()["minor"], "35");
    assert!(items(&alice, SECRETS).is_empty() && !items(&alice, "/api/v1/nodes").is_empty());

    // With a shared credential the hub decides, and there she may list nothing.
    host.kubectl(r#"patch cluster eu --type merge -p {"spec":{"identity":"Shared"}}"#).ok();
    host.admin().get(&format!("{CLUSTERS}/eu?waitFor=ready&timeoutSeconds=50")).ok();
    run_virtual(&host, "create second --from-cluster eu --as alice").fails("none of the origin's resources");
}
