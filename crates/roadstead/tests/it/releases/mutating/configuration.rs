//! The configurations of PodSecurity and ResourceQuota, compared with kube-apiserver.

use super::{QUIET, configured};
use crate::harness::{Client, Endpoint, Reference, Scratch, Server, Value, eventually, run, value};

const NAMESPACES: &str = "/api/v1/namespaces";
const NO_ACCOUNTS: &str = "--disable-admission-plugins=ServiceAccount";

const POD_SECURITY: &str = "\u{feff}# The cluster's defaults\r
apiVersion: pod-security.admission.config.k8s.io/v1\r
kind: PodSecurityConfiguration\r
defaults: {enforce: baseline, enforce-version: v1.30, warn: baseline}\r
exemptions: {namespaces: [free], usernames: [trusted], runtimeClasses: [sandbox]}\r
";

/// Runs the same checks on Roadstead and on the reference.
fn on_both(flag: &str, check: impl Fn(&Endpoint)) {
    check(&Server::like_reference(&[QUIET, NO_ACCOUNTS, flag]));
    check(&Reference::start_with(&[NO_ACCOUNTS, flag]));
}

/// A pod with these further fields in its spec.
fn pod(mut spec: Value) -> Value {
    spec.set("containers", value!([{"name": "a", "image": "a"}]));
    value!({"metadata": {"name": "a"}, "spec": spec})
}

fn pods(namespace: &str) -> String {
    format!("{NAMESPACES}/{namespace}/pods?dryRun=All")
}

/// Creates a namespace with one label of pod security, and returns the warning.
fn labelled(admin: &Client, name: &str, mode: &str, level: &str) -> String {
    let mut namespace = value!({"metadata": {"name": name}});
    namespace.entry("metadata.labels").make_object().insert(format!("pod-security.kubernetes.io/{mode}"), level);
    admin.post(NAMESPACES, &namespace).header("warning").to_owned()
}

#[test]
fn pod_security_has_defaults_and_exemptions() {
    let dir = Scratch::new();
    dir.write("pod-security.yaml", POD_SECURITY);
    on_both(&configured(&dir, value!([{"name": "PodSecurity", "path": "pod-security.yaml"}])), |server| {
        let (admin, on_host) = (server.admin(), pod(value!({"hostPID": true})));
        admin.post(&pods("default"), &on_host).refused(403, r#"violates PodSecurity "baseline:v1.30""#);

        labelled(&admin, "open", "enforce", "privileged");
        assert!(admin.post(&pods("open"), &on_host).header("warning").contains("baseline:latest"));
        labelled(&admin, "strict", "enforce", "restricted");
        admin.post(&pods("strict"), &on_host).refused(403, "restricted:v1.30");
        let template = value!({"metadata": {"name": "a"}, "template": &on_host});
        let reply = admin.post(&format!("{NAMESPACES}/strict/podtemplates"), &template);
        assert!(reply.header("warning").contains("restricted:v1.30"), "{reply:?}");

        let warning = labelled(&admin, "free", "enforce", "restricted");
        assert!(warning.contains("the policy (enforce=restricted:v1.30) will be ignored"), "{warning}");
        admin.post(&pods("free"), &on_host).ok();

        let trusted =
            admin.with_header("impersonate-user", "trusted").with_header("impersonate-group", "system:masters");
        trusted.post(&pods("default"), &on_host).ok();

        let class = value!({"metadata": {"name": "sandbox"}, "handler": "a"});
        admin.post("/apis/node.k8s.io/v1/runtimeclasses", &class).ok();
        admin.post(&pods("default"), &pod(value!({"hostPID": true, "runtimeClassName": "sandbox"}))).ok();
    });
}

#[test]
fn a_limited_resource_needs_a_quota() {
    let dir = Scratch::new();
    let scope = value!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]});
    let configuration = value!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "services", "matchContains": ["nodeports"]}, {"resource": "pods", "matchScopes": [&scope]}],
    });
    on_both(&configured(&dir, value!([{"name": "ResourceQuota", "configuration": configuration}])), |server| {
        let admin = server.admin();
        let services = format!("{NAMESPACES}/default/services?dryRun=All");
        let service = |sort: &str| value!({"metadata": {"name": "a"}, "spec": {"type": sort, "ports": [{"port": 80}]}});
        let critical = pod(value!({"priorityClassName": "system-cluster-critical"}));

        admin.post(&services, &service("ClusterIP")).ok();
        admin.post(&services, &service("NodePort")).refused(403, "insufficient quota to consume: services.nodeports");
        admin.post(&pods("default"), &pod(Value::Null)).ok();
        let refusal = "insufficient quota to match these scopes: [{PriorityClass In [system-cluster-critical]}]";
        eventually("the class is known", || admin.post(&pods("default"), &critical).code == 500);
        admin.post(&pods("default"), &critical).refused(500, refusal);

        let ports = value!({"hard": {"services.nodeports": "1"}});
        let scoped = value!({"hard": {"pods": "1"}, "scopeSelector": {"matchExpressions": [&scope]}});
        for (name, spec, used) in
            [("ports", ports, value!({"services.nodeports": "0"})), ("critical", scoped, value!({"pods": "0"}))]
        {
            let quotas = format!("{NAMESPACES}/default/resourcequotas");
            let mut quota = admin.post(&quotas, &value!({"metadata": {"name": name}, "spec": &spec})).ok();
            quota.set("status", value!({"hard": &spec["hard"], "used": used}));
            admin.put(&format!("{quotas}/{name}/status"), &quota).ok();
        }
        eventually("a node port is allowed", || admin.post(&services, &service("NodePort")).code == 201);
        eventually("a critical pod is allowed", || admin.post(&pods("default"), &critical).code == 201);
    });
}

#[test]
fn the_configuration_of_a_plugin_that_is_lacking_stops_the_start() {
    let dir = Scratch::new();
    let flag = configured(&dir, value!([{"name": "ImagePolicyWebhook", "path": "a"}]));
    run(&mut Server::stopped().serve(&[&flag])).fails(r#"plugins[0].name: Unsupported value: "ImagePolicyWebhook""#);
}
