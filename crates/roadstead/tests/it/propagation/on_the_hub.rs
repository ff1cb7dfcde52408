//! What is meant for members does not act on the hub.

use super::*;

const SECRETS: &str = "/api/v1/namespaces/default/secrets";

#[test]
fn a_binding_for_members_grants_nothing_on_the_hub_even_when_its_policy_goes() {
    let fleet = Fleet::start();
    let (path, testers) = (format!("{CLUSTER_POLICIES}/access"), format!("{RBAC}/clusterrolebindings/testers"));
    let rule = ["rbac.authorization.k8s.io/v1 ClusterRoleBinding testers"];
    let access = policy("access", &rule, value!({"clusterSelector": selecting("test")}));
    fleet.admin.post(CLUSTER_POLICIES, &access).ok();
    fleet.admin.post(&format!("{RBAC}/clusterrolebindings"), &binding("testers", "cluster-admin")).ok();
    let codes = || [&fleet.hub, &fleet.eu, &fleet.us].map(|server| server.alice().get(SECRETS).code);
    assert_eq!(codes()[0], 403);
    fleet.settle(&testers);
    assert_eq!(codes(), [403, 403, 200]);

    fleet
        .admin
        .patch("json", &path, &value!([{"op": "add", "path": "/spec/resources/0/alsoOnHub", "value": true}]))
        .ok();
    eventually("it acts on the hub too", || codes() == [200, 403, 200]);
    fleet.change(&path, access);
    eventually("it acts on the member alone", || codes() == [403, 403, 200]);

    assert!(fleet.admin.delete(&path).text().contains("access"));
    fleet.catch_up();
    assert_eq!(codes(), [403, 403, 200]);
    fleet.hub.kubectl("annotate clusterrolebinding testers roadstead.dev/members-only-").ok();
    assert_eq!(codes()[0], 200);
}

#[test]
fn webhooks_and_api_services_for_members_leave_the_hub_alone() {
    let fleet = Fleet::start();
    let kinds = [
        "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration",
        "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy",
        "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding",
        "admissionregistration.k8s.io/v1 MutatingAdmissionPolicy",
        "admissionregistration.k8s.io/v1 MutatingAdmissionPolicyBinding",
        "apiregistration.k8s.io/v1 APIService v1.example.com",
    ];
    fleet.admin.post(CLUSTER_POLICIES, &policy("guards", &kinds, value!({"clusterSelector": selecting("test")}))).ok();
    fleet.hub.kubectl_with_input("create -f -", GUARDS).ok();

    let attempts =
        [("configmaps", "failed calling webhook"), ("secrets", "no secrets here"), ("serviceaccounts", "no such key")];
    for (resource, refusal) in attempts {
        let (path, object) =
            (format!("/api/v1/namespaces/default/{resource}"), value!({"metadata": {"generateName": "a"}}));
        eventually("the member refuses", || fleet.us.admin().post(&path, &object).text().contains(refusal));
        fleet.admin.post(&path, &object).ok();
    }
    eventually("the member routes the group", || fleet.us.admin().get("/apis/example.com/v1").code == 503);
    assert_eq!(fleet.admin.get("/apis/example.com/v1").code, 404);
}

/// The Service that these name exists nowhere, so nothing is dialled.
const GUARDS: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: guard.example.com
  clientConfig: {service: {namespace: default, name: absent}}
  rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  sideEffects: None
  admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: guard}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}
  validations: [{expression: 'false', message: no secrets here}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: guard}
spec: {policyName: guard, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: guard}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}]}
  reinvocationPolicy: Never
  mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{a: object.absent}'}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: guard}
spec: {policyName: guard}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.com}
spec: {group: example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: default, name: absent}}
";

#[test]
fn a_namespace_that_the_hub_creates_is_as_restricted_as_its_own() {
    let fleet = Fleet::start();
    fleet.hub.kubectl("label namespace shop pod-security.kubernetes.io/enforce=restricted team=a").ok();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    fleet.spread_map("a");
    let namespace = on(&fleet.eu, "/api/v1/namespaces/shop");
    assert_eq!(
        ["pod-security.kubernetes.io/enforce", "team"].map(|key| namespace.label(key)),
        [Some("restricted"), None]
    );
}

#[test]
fn a_selector_takes_neither_helms_records_nor_a_members_kubeconfig() {
    let fleet = Fleet::start();
    fleet.hub.helm("create chart").ok();
    fleet.hub.helm("install site chart").ok();
    fleet.hub.kubectl("create secret generic wanted").ok();
    let policies = POLICIES.replace("shop", "default");
    fleet.admin.post(&policies, &policy("secrets", &["v1 Secret"], value!({}))).ok();
    fleet.settle(&format!("{policies}/secrets"));
    assert_eq!(on(&fleet.hub, SECRETS)["items"].items().len(), 4);
    assert_eq!(fleet.eu.kubectl("get secrets -o name").ok(), "secret/wanted\n");
}

#[test]
fn a_policy_switches_off_no_binding_that_its_author_could_not_change() {
    let fleet = Fleet::start();
    for resource in ["propagations.roadstead.dev", "clusters/proxy.roadstead.dev"] {
        allow(&fleet.hub, "*", resource);
    }
    allow(&fleet.hub, "get,update,patch", "rolebindings.rbac.authorization.k8s.io");
    fleet.hub.kubectl("-n shop create rolebinding bob --clusterrole=admin --user=bob").ok();
    let rule = ["rbac.authorization.k8s.io/v1 RoleBinding bob"];
    fleet.hub.alice().post(POLICIES, &policy("access", &rule, value!({}))).ok();
    fleet.await_phase("access", "eu", "Failed");
    fleet.hub.kubectl("-n shop label rolebinding bob seen=yes").ok();
    fleet.hub.bob().get(MAPS).ok();

    allow(&fleet.hub, "bind", "clusterroles.rbac.authorization.k8s.io");
    eventually("it acts only on members", || fleet.hub.bob().get(MAPS).code == 403);
}

#[test]
fn a_job_made_from_a_propagated_cron_job_is_warned_of() {
    let fleet = Fleet::start();
    fleet.propagate("jobs", &["batch/v1 CronJob"], value!({}));
    fleet.hub.kubectl("-n shop create cronjob yearly --image=app --schedule=@yearly").ok();
    let creation = fleet.hub.kubectl("-n shop create job now --from=cronjob/yearly");
    assert!(creation.stderr.contains("this Job runs nowhere"), "{creation:?}");
}
