//! What mutating policies reach, and who may write them.

use super::{GROUP, Hook, MAPS, QUIET, enforce, mutating, rule, trace, tracing};
use crate::harness::{Server, value};

#[test]
fn a_policy_mutates_creates_and_updates_but_not_deletes() {
    let server = Server::at("1.36", &[QUIET]);
    let admin = server.admin();
    let mut spec = tracing("p");
    spec.set("matchConditions", value!([{"name": "a", "expression": "object.metadata.name == 'a'"}]));
    enforce(&admin, "p", spec);

    let map = admin.post(MAPS, &value!({"metadata": {"name": "a"}, "data": {"trace": ""}})).ok();
    assert_eq!(*admin.put(&format!("{MAPS}/a"), &map).ok().at("data.trace"), "pp");
    admin.delete(&format!("{MAPS}/a")).ok();

    server.kubectl("get mutatingadmissionpolicies").prints("MUTATIONS   PARAMKIND");
    server.kubectl("get mutatingadmissionpolicybindings").prints("POLICYNAME   PARAMREF");
}

#[test]
fn the_plugin_can_be_disabled() {
    let server = Server::at("1.36", &[QUIET, "--disable-admission-plugins=MutatingAdmissionPolicy"]);
    enforce(&server.admin(), "p", tracing("p"));
    assert_eq!(trace(&server.admin()), "");
}

#[test]
fn a_binding_for_members_only_has_no_effect() {
    let server = Server::at("1.36", &[QUIET]);
    let admin = server.admin();
    enforce(&admin, "p", tracing("p"));
    server.kubectl("annotate mutatingadmissionpolicybinding p roadstead.dev/members-only=true").ok();
    assert_eq!(trace(&admin), "");
}

#[test]
fn policies_and_bindings_are_beyond_stored_webhooks_and_policies() {
    let (server, hook) = (Server::at("1.36", &[QUIET]), Hook::start(None));
    let admin = server.admin();
    let everything = || rule("admissionregistration.k8s.io", "*");
    let configurations = format!("{GROUP}/validatingwebhookconfigurations");
    admin.post(&configurations, &hook.configuration("Validating", "a", everything())).ok();
    enforce(&admin, "broken", mutating(everything(), "Object{a: object.absent}"));

    enforce(&admin, "p", tracing("p"));
    assert!(hook.take_calls().is_empty());
    admin
        .post(&configurations, &hook.configuration("Validating", "b", everything()))
        .refused(403, "no such key: absent");
}

#[test]
fn a_policy_for_another_version_of_a_built_in_kind_sees_and_changes_that_version() {
    let server = Server::at("1.36", &[QUIET]);
    let expression = "Object{spec: Object.spec{targetCPUUtilizationPercentage: 55}}";
    enforce(&server.admin(), "p", mutating(rule("autoscaling", "horizontalpodautoscalers"), expression));

    let spec =
        value!({"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
    let path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers";
    let scaler = server.admin().post(path, &value!({"metadata": {"name": "a"}, "spec": spec})).ok();
    assert_eq!(scaler.at("spec.metrics")[0].at("resource.target.averageUtilization").int(), 55);
}

#[test]
fn choosing_parameters_takes_the_right_to_read_them() {
    let server = Server::at("1.36", &[QUIET]);
    server.kubectl("create clusterrole writer --verb=create --resource=mutatingadmissionpolicies,mutatingadmissionpolicybindings").ok();
    server.kubectl("create clusterrolebinding writer --clusterrole=writer --user=alice").ok();
    let (policies, bindings) =
        (format!("{GROUP}/mutatingadmissionpolicies"), format!("{GROUP}/mutatingadmissionpolicybindings"));

    let mut policy = value!({"metadata": {"name": "p"}, "spec": tracing("p")});
    policy.set("spec.paramKind", value!({"apiVersion": "v1", "kind": "Secret"}));
    server.alice().post(&policies, &policy).refused(422, "spec.paramKind: Forbidden");
    server.admin().post(&policies, &policy).ok();

    let reference = value!({"namespace": "default", "name": "s", "parameterNotFoundAction": "Allow"});
    let binding = value!({"metadata": {"name": "p"}, "spec": {"policyName": "p", "paramRef": reference}});
    server.alice().post(&bindings, &binding).refused(422, "spec.paramRef: Forbidden");
    server.kubectl("create role reader --verb=get --resource=secrets --resource-name=s").ok();
    server.kubectl("create rolebinding reader --role=reader --user=alice").ok();
    server.alice().post(&bindings, &binding).ok();
}
