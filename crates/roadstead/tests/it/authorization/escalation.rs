//! Nobody grants more than they hold.

use super::{RBAC, binding, grant, role};
use crate::harness::{Server, value};

const NOT_HELD: &str = "not currently held";

fn server() -> Server {
    let server = Server::start();
    let writes = "create,update,patch rbac.authorization.k8s.io roles,rolebindings,clusterroles,clusterrolebindings";
    grant(&server, "writer", &[writes, "get core pods"]);
    server
}

#[test]
fn every_way_to_write_a_role_is_checked() {
    let server = server();
    let alice = server.alice();
    for (roles, kind) in
        [(format!("{RBAC}/namespaces/default/roles"), "Role"), (format!("{RBAC}/clusterroles"), "ClusterRole")]
    {
        alice.post(&roles, &role("old", &["get core pods"])).ok();
        for name in ["old", "new"] {
            let (path, mut more) = (format!("{roles}/{name}"), role(name, &["get core secrets"]));
            more.set("apiVersion", "rbac.authorization.k8s.io/v1");
            more.set("kind", kind);
            alice.post(&roles, &more).refused(403, NOT_HELD);
            alice.put(&path, &more).refused(403, NOT_HELD);
            alice.patch("apply", &format!("{path}?fieldManager=a&force=true"), &more).refused(403, NOT_HELD);
        }
        alice.patch("merge", &format!("{roles}/old"), &role("old", &["* core pods"])).refused(403, NOT_HELD);
    }

    let (mut gatherer, path) = (role("gatherer", &[]), format!("{RBAC}/clusterroles/gatherer"));
    gatherer.set("aggregationRule", value!({"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}));
    alice.put(&path, &gatherer).refused(403, "aggregationRule");
    grant(&server, "escalator", &["escalate rbac.authorization.k8s.io clusterroles gatherer"]);
    alice.put(&path, &gatherer).ok();
}

#[test]
fn a_binding_needs_the_rights_of_its_role_or_the_right_to_bind_it() {
    let server = server();
    let (alice, bindings) = (server.alice(), format!("{RBAC}/namespaces/default/rolebindings"));
    let to = |role| binding(role, "ClusterRole", role, "bob");
    alice.post(&bindings, &to("writer")).ok();
    alice.post(&bindings, &to("absent")).refused(404, "not found");
    alice.post(&bindings, &to("cluster-admin")).refused(403, NOT_HELD);

    let standard = format!("{RBAC}/clusterrolebindings/cluster-admin");
    alice.patch("merge", &standard, &value!({"subjects": [{"kind": "User", "name": "alice"}]})).refused(403, NOT_HELD);
    alice.patch("merge", &standard, &value!({"metadata": {"finalizers": ["example.com/hold"]}})).ok();

    grant(&server, "binder", &["bind rbac.authorization.k8s.io clusterroles cluster-admin"]);
    alice.post(&bindings, &to("cluster-admin")).ok();
}
