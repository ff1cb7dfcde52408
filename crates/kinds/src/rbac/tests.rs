use crate::testing::{Kind, Written};

fn rbac(kind: &'static str, fields: &str) -> Written {
    Kind("rbac.authorization.k8s.io", "v1", kind).create(fields)
}

#[test]
fn only_a_cluster_role_grants_urls_and_never_beside_resources() {
    let urls = "rules: [{verbs: [get], nonResourceURLs: [/metrics]}]";
    rbac("ClusterRole", urls).check(&[]);
    rbac("Role", urls).check(&["Invalid rules[0].nonResourceURLs"]);
    rbac("ClusterRole", "rules: [{verbs: [get], nonResourceURLs: [/metrics], resources: [pods]}]")
        .check(&["Invalid rules[0].nonResourceURLs"]);
}

#[test]
fn a_binding_keeps_its_role() {
    let binding = rbac("RoleBinding", "roleRef: {kind: Role, name: reader}");
    binding.update("subjects: [{kind: User, name: a}, {kind: User, name: b}]").check(&[]);
    binding.update("roleRef: {name: admin}").check(&["Invalid roleRef"]);
}

#[test]
fn a_cluster_binding_names_nothing_that_needs_its_namespace() {
    let fields = "{roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: web}]}";
    rbac("RoleBinding", fields).check(&[]);
    rbac("ClusterRoleBinding", fields).check(&["NotSupported roleRef.kind", "Required subjects[0].namespace"]);
}
