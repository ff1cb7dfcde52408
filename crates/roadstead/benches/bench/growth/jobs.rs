//! The jobs whose cost must not grow faster than they do.

use super::Meter;
use crate::controllers::wait;
use crate::harness::{Client, Server, Value, crd_in, value};
use crate::load::fill;

const CORE: &str = "/api/v1/namespaces/default";
const APPS: &str = "/apis/apps/v1/namespaces/default";

/// In memory, since the disk costs each step the same, and only makes the run longer.
fn cluster(nodes: usize) -> Server {
    let flags = ["--in-memory", "--service-cluster-ip-range=10.96.0.0/16", &format!("--simulated-nodes={nodes}")];
    let server = Server::start_with(&flags);
    let admin = server.admin();
    wait(|| admin.get(&format!("{CORE}/serviceaccounts/default")).code == 200);
    wait(|| {
        let all = admin.get("/api/v1/nodes").ok();
        all["items"].items().iter().filter(|node| !node.has("spec.taints")).count() == nodes
    });
    server
}

/// One label is on every pod, as that of a chart or a team would be.
fn labels(name: &str) -> Value {
    value!({"app": "shop", "component": name})
}

/// A workload with this spec, and pods of one container.
fn workload(name: &str, mut spec: Value) -> Value {
    spec.set("selector.matchLabels", labels(name));
    spec.set("template.metadata.labels", labels(name));
    spec.set("template.spec.containers", value!([{"name": "app", "image": "app:1"}]));
    value!({"metadata": {"name": name}, "spec": spec})
}

fn service(name: &str) -> Value {
    value!({"metadata": {"name": name}, "spec": {"selector": labels(name), "ports": [{"port": 80}]}})
}

/// Waits until the status is of the present generation, and has this number in each of these fields.
fn await_counts(admin: &Client, path: &str, fields: &[&str], count: usize) {
    wait(|| {
        let object = admin.get(path).ok();
        let generation = object.at("status.observedGeneration").as_int();
        generation.is_none_or(|observed| observed == object.generation())
            && fields.iter().all(|field| object["status"][*field].int() == count as i64)
    });
}

/// Starts a workload of `size` pods, and measures the rollout of another template.
fn roll_out(server: &Server, resource: &str, spec: Value, size: usize, meter: &mut Meter) {
    let counts: &[&str] = match resource {
        "daemonsets" => &["updatedNumberScheduled", "numberAvailable"],
        _ => &["replicas", "updatedReplicas", "availableReplicas"],
    };
    let (admin, path) = (server.admin(), format!("{APPS}/{resource}/web"));
    admin.post(&format!("{APPS}/{resource}"), &workload("web", spec)).ok();
    await_counts(&admin, &path, counts, size);
    meter.measure(server, size, || {
        admin.patch("merge", &path, &value!({"spec": {"template": {"metadata": {"annotations": {"a": "b"}}}}})).ok();
        await_counts(&admin, &path, counts, size);
    });
}

fn one_at_a_time(size: usize) -> Value {
    value!({"replicas": size, "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}})
}

pub fn deployment(size: usize, meter: &mut Meter) {
    roll_out(&cluster(3), "deployments", one_at_a_time(size), size, meter);
}

pub fn deployment_in_service(size: usize, meter: &mut Meter) {
    let server = cluster(3);
    let (admin, named) = (server.admin(), |spec: Value| value!({"metadata": {"name": "web"}, "spec": spec}));
    admin.post(&format!("{CORE}/services"), &service("web")).ok();
    admin.post(&format!("{CORE}/resourcequotas"), &named(value!({"hard": {"pods": "1M"}}))).ok();
    let budget = named(value!({"maxUnavailable": 1, "selector": {"matchLabels": labels("web")}}));
    admin.post("/apis/policy/v1/namespaces/default/poddisruptionbudgets", &budget).ok();
    roll_out(&server, "deployments", one_at_a_time(size), size, meter);
}

pub fn stateful_set(size: usize, meter: &mut Meter) {
    let claim = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let spec = value!({"replicas": size, "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]});
    roll_out(&cluster(3), "statefulsets", spec, size, meter);
}

pub fn daemon_set(size: usize, meter: &mut Meter) {
    roll_out(&cluster(size), "daemonsets", value!({}), size, meter);
}

pub fn job(size: usize, meter: &mut Meter) {
    let (server, jobs) = (cluster(3), "/apis/batch/v1/namespaces/default/jobs");
    let mut job = workload("work", value!({"completions": size, "template": {"spec": {"restartPolicy": "Never"}}}));
    job.take("spec.selector");
    let admin = server.admin();
    meter.measure(&server, size, || {
        admin.post(jobs, &job).ok();
        await_counts(&admin, &format!("{jobs}/work"), &["succeeded"], size);
    });
}

pub fn pods_beside_services(size: usize, meter: &mut Meter) {
    const PODS: usize = 1000;
    let server = cluster(3);
    let admin = server.admin();
    fill(&server, &format!("{CORE}/services"), size, |index| service(&format!("s{index}")));
    wait(|| admin.get(&format!("{CORE}/endpoints")).ok()["items"].items().len() >= size);
    wait(|| admin.get("/apis/discovery.k8s.io/v1/endpointslices").ok()["items"].items().len() >= size);
    meter.measure(&server, PODS, || {
        admin.post(&format!("{APPS}/deployments"), &workload("web", value!({"replicas": PODS}))).ok();
        await_counts(&admin, &format!("{APPS}/deployments/web"), &["availableReplicas"], PODS);
    });
}

pub fn applications(size: usize, meter: &mut Meter) {
    let server = cluster(3);
    let admin = server.admin();
    meter.measure(&server, size, || {
        for name in (0..size).map(|index| format!("a{index}")) {
            admin.post(&format!("{CORE}/services"), &service(&name)).ok();
            admin.post(&format!("{APPS}/deployments"), &workload(&name, value!({}))).ok();
            admin.get(&format!("{APPS}/deployments/{name}?waitFor=ready&timeoutSeconds=30")).ok();
        }
    });
}

/// Each is installed, looked up in discovery and given an object. Ten share a group.
pub fn definitions(size: usize, meter: &mut Meter) {
    let server = cluster(0);
    let admin = server.admin();
    let schema = value!({"openAPIV3Schema": {"type": "object"}});
    let versions = [value!({"name": "v1", "served": true, "storage": true, "schema": schema})];
    meter.measure(&server, size, || {
        for index in 0..size {
            let (group, kind) = (format!("g{}.example.com", index / 10), format!("Thing{index}"));
            let definition = crd_in(&group, &kind, &versions);
            admin.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition).ok();
            admin.get(&format!("/apis/{group}/v1")).ok();
            let object = value!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "one"}});
            admin.post(&format!("/apis/{group}/v1/namespaces/default/thing{index}s"), &object).ok();
        }
    });
}

fn schedule(size: usize, pod_spec: Value, meter: &mut Meter) {
    let server = cluster(size);
    let (admin, deployment) =
        (server.admin(), workload("web", value!({"replicas": size, "template": {"spec": pod_spec}})));
    meter.measure(&server, size, || {
        admin.post(&format!("{APPS}/deployments"), &deployment).ok();
        await_counts(&admin, &format!("{APPS}/deployments/web"), &["availableReplicas"], size);
    });
}

pub fn scheduling(size: usize, meter: &mut Meter) {
    schedule(size, value!({}), meter);
}

pub fn scheduling_apart(size: usize, meter: &mut Meter) {
    let term = |key: &str| value!({"labelSelector": {"matchLabels": labels("web")}, "topologyKey": key});
    let mut spread = term("topology.kubernetes.io/zone");
    spread.set("maxSkew", 1);
    spread.set("whenUnsatisfiable", "DoNotSchedule");
    let apart = value!({"requiredDuringSchedulingIgnoredDuringExecution": [term("kubernetes.io/hostname")]});
    schedule(size, value!({"affinity": {"podAntiAffinity": apart}, "topologySpreadConstraints": [spread]}), meter);
}

pub fn chain(size: usize, meter: &mut Meter) {
    let server = cluster(0);
    let (admin, maps, mut owners) = (server.admin(), format!("{CORE}/configmaps"), value!([]));
    for name in (0..size).map(|index| format!("c{index}")) {
        let map = admin.post(&maps, &value!({"metadata": {"name": &name, "ownerReferences": owners}})).ok();
        owners = value!([{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": map.uid(), "blockOwnerDeletion": true}]);
    }
    meter.measure(&server, size, || {
        admin.delete(&format!("{maps}/c0?propagationPolicy=Foreground")).ok();
        wait(|| admin.get(&format!("{maps}/c0")).code == 404);
    });
}
