//! The standard roles of each release.

use crate::authorization::grant;
use crate::harness::{CLUSTERS, Endpoint, Reference, Scratch, Server, Value, eventually, run, value};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const GATES: &str = "--feature-gates=ClusterTrustBundle=true,ClusterTrustBundleProjection=true,ComponentFlagz=true,\
    ComponentStatusz=true,PodCertificateRequest=true";

/// Whether a user in a group may do `verb group resource[/subresource] [fieldSelector]`, or `verb /path`.
fn may(server: &Endpoint, (user, group): (&str, &str), request: &str) -> bool {
    let mut spec = value!({"user": user, "groups": [group]});
    match request.split(' ').collect::<Vec<_>>()[..] {
        [verb, path] => spec.set("nonResourceAttributes", value!({"verb": verb, "path": path})),
        [verb, group, resource, ref selector @ ..] => {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            let selector = selector.first().map(|text| value!({"rawSelector": *text}));
            let mut asked = value!({"verb": verb, "group": group, "resource": resource, "subresource": subresource});
            asked.set("fieldSelector", selector);
            spec.set("resourceAttributes", asked);
        }
        _ => unreachable!(),
    }
    let review = server.admin().post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &value!({"spec": spec}));
    review.ok().at("status.allowed").is_true()
}

const NODE: (&str, &str) = ("system:node:a", "system:nodes");

#[test]
fn with_gates_the_roles_and_a_nodes_rights_are_those_of_the_reference() {
    let server = Server::like_reference(&[GATES, "--controllers=none"]);
    let kinds = "--runtime-config=certificates.k8s.io/v1alpha1=true,certificates.k8s.io/v1beta1=true";
    let reference = Reference::start_with(&[GATES, kinds, "--authorization-mode=Node"]);
    let content = |it: &Endpoint, path: &str| {
        let object = it.admin().get(&format!("{RBAC}/{path}")).ok();
        Value::from_iter(["rules", "roleRef", "subjects"].map(|field| &object[field]))
    };
    for name in ["system:cluster-trust-bundle-discovery", "system:monitoring", "system:node"] {
        for path in [format!("clusterroles/{name}"), format!("clusterrolebindings/{name}")] {
            assert_eq!(content(&server, &path), content(&reference, &path), "{path}");
        }
    }
    for request in [
        "list certificates.k8s.io clustertrustbundles",
        "create certificates.k8s.io clustertrustbundles",
        "create certificates.k8s.io podcertificaterequests",
        "get certificates.k8s.io podcertificaterequests",
        "delete certificates.k8s.io podcertificaterequests",
        "update certificates.k8s.io podcertificaterequests/status",
        "list certificates.k8s.io podcertificaterequests",
        "watch certificates.k8s.io podcertificaterequests spec.nodeName=a",
        "watch certificates.k8s.io podcertificaterequests spec.nodeName=b",
    ] {
        assert_eq!(may(&server, NODE, request), may(&reference, NODE, request), "{request}");
    }
}

#[test]
fn each_right_begins_with_its_release() {
    for minor in 34..=37 {
        let server = Server::at(&format!("1.{minor}"), &["--controllers=none"]);
        for role in ["view", "edit"] {
            let line =
                format!("create clusterrolebinding {role} --clusterrole system:aggregate-to-{role} --group {role}");
            server.kubectl(&line).ok();
        }
        for (first, who, request) in [
            (34, ("a", "view"), "list  events"),
            (34, ("a", "edit"), "create  events"),
            (34, NODE, "create  events"),
            (35, ("a", "view"), "list events.k8s.io events"),
            (35, ("a", "edit"), "create events.k8s.io events"),
            (35, NODE, "create events.k8s.io events"),
            (36, ("a", "system:monitoring"), "get /statusz"),
            (36, ("a", "system:monitoring"), "get /flagz"),
            (37, ("a", "system:serviceaccounts"), "watch certificates.k8s.io clustertrustbundles"),
            (37, NODE, "watch certificates.k8s.io clustertrustbundles"),
            (37, NODE, "create certificates.k8s.io podcertificaterequests"),
        ] {
            assert_eq!(may(&server, who, request), minor >= first, "1.{minor}: {who:?} {request}");
        }
    }
}

/// The codes of alice's WebSockets to a pod that does not exist.
fn stream_codes(server: &Endpoint, mount: &str, pod: &str) -> [u16; 3] {
    ["exec?command=sh&stdout=1", "attach?stdout=1", "portforward?ports=80"].map(|stream| {
        let path = format!("{mount}/api/v1/namespaces/default/pods/{pod}/{stream}");
        server.websocket(&path, &[("authorization", "Bearer alice-token")]).code
    })
}

const GET_STREAMS: &str = "get core pods/exec,pods/attach,pods/portforward,pods/log";
const CREATE_STREAMS: &str = "create core pods/exec,pods/attach,pods/portforward";

#[test]
fn a_stream_over_websocket_needs_create_from_1_35() {
    let without_gate = ["--feature-gates=AuthorizePodWebsocketUpgradeCreatePermission=false"];
    for (release, flags, code) in [("1.34", &[][..], 404), ("1.35", &without_gate, 404), ("1.35", &[], 403)] {
        let server = Server::at(release, flags);
        grant(&server, "get", &[GET_STREAMS]);
        assert_eq!(stream_codes(&server, "", "a"), [code; 3], "{release} {flags:?}");
        server.alice().get("/api/v1/namespaces/default/pods/a/log").refused(404, "not found");

        grant(&server, "create", &[CREATE_STREAMS]);
        assert_eq!(stream_codes(&server, "", "a"), [404; 3]);
    }
}

#[test]
fn a_stream_to_an_older_member_needs_create_on_the_hub() {
    let (hub, member) = (Server::at("1.35", &[]), Server::at("1.34", &[]));
    hub.join("eu", &member, value!({}));
    grant(&member, "get", &[GET_STREAMS]);
    let codes = || [stream_codes(&hub, "/clusters/eu", "a"), stream_codes(&hub, "/fleet", "a@eu")];

    grant(&hub, "get", &[GET_STREAMS, "get roadstead.dev clusters/proxy"]);
    assert_eq!(codes(), [[403; 3]; 2]);
    grant(&hub, "reach", &["create roadstead.dev clusters/proxy"]);
    assert_eq!(codes(), [[404; 3]; 2]);

    hub.admin().patch("merge", &format!("{CLUSTERS}/eu"), &value!({"spec": {"identity": "Shared"}})).ok();
    eventually("the hub's own rules decide", || codes() == [[403; 3]; 2]);
    grant(&hub, "create", &[CREATE_STREAMS]);
    eventually("the streams are allowed", || codes() == [[404; 3]; 2]);
}

#[test]
fn an_audit_rule_may_name_every_group_from_1_36() {
    let dir = Scratch::new();
    let rule =
        value!({"level": "Metadata", "users": ["admin"], "resources": [{"group": "*", "resources": ["pods", "jobs"]}]});
    let policy = value!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]});
    let flags =
        ["--audit-policy-file", &dir.write("policy", &policy.to_string()), "--audit-log-path", &dir.file("log")];
    run(Server::stopped().serve(&flags).arg("--emulated-version=1.35")).fails("rules[0].resources[0].group");

    let server = Server::at("1.36", &flags);
    let paths = ["/api/v1/secrets", "/api/v1/pods", "/apis/batch/v1/jobs"];
    for path in paths {
        server.admin().get(path).ok();
    }
    assert_eq!(paths.map(|path| dir.read("log").contains(path)), [false, true, true]);
}
