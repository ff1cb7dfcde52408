//! Webhooks and policies from a `staticManifestsDir`.

use std::fs;

use super::{GROUP, Hook, QUIET, configured, enforce, plugin, rule, trace, tracing};
use crate::harness::{Scratch, Server, Value, eventually, run, value};

const NAME: &str = "a.static.k8s.io";

fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    value!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A mutating policy and its binding, as one file.
fn tracer(letter: &str) -> String {
    let binding = manifest("MutatingAdmissionPolicyBinding", NAME, value!({"policyName": NAME}));
    format!("{}\n---\n{binding}", manifest("MutatingAdmissionPolicy", NAME, tracing(letter)))
}

/// Gives each plugin a folder of its name with one file, and returns the flag.
fn with_manifests(dir: &Scratch, files: &[(&str, &str)]) -> String {
    let entry = |(name, text): &(&str, &str)| {
        fs::create_dir(dir.file(name)).unwrap();
        dir.write(&format!("{name}/a.yaml"), text);
        dir.write(&format!("{name}/notes.txt"), "This is no manifest.");
        plugin(name, "staticManifestsDir", &dir.file(name))
    };
    configured(dir, files.iter().map(entry).collect())
}

#[test]
fn manifests_come_before_stored_objects_and_are_not_served() {
    let (dir, hooks) = (Scratch::new(), [Some("W"), Some("w")].map(Hook::start));
    let webhook = hooks[0].configuration("Mutating", NAME, rule("", "configmaps")).to_string();
    let flag =
        with_manifests(&dir, &[("MutatingAdmissionPolicy", &tracer("P")), ("MutatingAdmissionWebhook", &webhook)]);
    let server = Server::at("1.37", &[QUIET, &flag]);
    let admin = server.admin();
    assert_eq!(trace(&admin), "PW");
    assert!(admin.get(&format!("{GROUP}/mutatingadmissionpolicies")).ok()["items"].is_zero());

    enforce(&admin, "0", tracing("p"));
    let stored = hooks[1].configuration("Mutating", "0", rule("", "configmaps"));
    admin.post(&format!("{GROUP}/mutatingwebhookconfigurations"), &stored).ok();
    let intruder = value!({"metadata": {"name": "1"}, "spec": {"policyName": NAME}});
    admin.post(&format!("{GROUP}/mutatingadmissionpolicybindings"), &intruder).ok();
    assert_eq!(trace(&admin), "PpWw");
}

#[test]
fn manifests_can_guard_stored_policies() {
    let (dir, hook) = (Scratch::new(), Hook::start(None));
    let guarded = || rule("admissionregistration.k8s.io", "mutatingadmissionpolicies");
    let validation = value!({"expression": "request.operation != 'DELETE'", "message": "it stays"});
    let policy = value!({"matchConstraints": {"resourceRules": [guarded()]}, "validations": [validation]});
    let binding = value!({"policyName": NAME, "validationActions": ["Deny"]});
    let items = [
        manifest("ValidatingAdmissionPolicy", NAME, policy),
        manifest("ValidatingAdmissionPolicyBinding", NAME, binding),
    ];
    let list = value!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)}).to_string();
    let webhook = hook.configuration("Validating", NAME, guarded()).to_string();
    let flag = with_manifests(&dir, &[("ValidatingAdmissionPolicy", &list), ("ValidatingAdmissionWebhook", &webhook)]);
    let server = Server::at("1.37", &[QUIET, &flag]);

    enforce(&server.admin(), "p", tracing("p"));
    assert_eq!(hook.take_calls().len(), 1);
    server.admin().delete(&format!("{GROUP}/mutatingadmissionpolicies/p")).refused(422, "it stays");
}

#[test]
fn a_change_is_taken_in_unless_it_is_invalid() {
    let dir = Scratch::new();
    let server = Server::at("1.37", &[QUIET, &with_manifests(&dir, &[("MutatingAdmissionPolicy", &tracer("1"))])]);
    let admin = server.admin();
    let replace = |text: &str| fs::rename(dir.write("next", text), dir.file("MutatingAdmissionPolicy/a.yaml")).unwrap();

    replace(&tracer("2").replace("mutations", "mutatoins"));
    let failure = r#"automatic_reloads_total{plugin="MutatingAdmissionPolicy",status="failure"} 1"#;
    eventually("the reload has failed", || admin.get("/metrics").text().contains(failure));
    assert_eq!(trace(&admin), "1");

    replace(&tracer("3"));
    eventually("the new policy is in force", || trace(&admin) == "3");
}

#[test]
fn a_mistake_in_a_manifest_stops_the_start() {
    let valid = tracer("p");
    let with_params = valid.replace(r#""mutations""#, r#""paramKind":{"apiVersion":"v1","kind":"Secret"},"mutations""#);
    let unbound = manifest("MutatingAdmissionPolicyBinding", NAME, value!({"policyName": "other"})).to_string();
    let mut by_service = Hook::start(None).configuration("Mutating", NAME, rule("", "pods"));
    by_service.each_mut("webhooks")[0].set("clientConfig", value!({"service": {"namespace": "a", "name": "a"}}));

    for (release, plugin, text, refusal) in [
        (
            "1.36",
            "MutatingAdmissionPolicy",
            valid.clone(),
            "requires the ManifestBasedAdmissionControlConfig feature gate",
        ),
        ("1.37", "ValidatingAdmissionPolicy", valid.clone(), "takes only ValidatingAdmissionPolicy and"),
        ("1.37", "MutatingAdmissionPolicy", valid.replace(NAME, "a"), "must end with"),
        (
            "1.37",
            "MutatingAdmissionPolicy",
            valid.replace("mutations", "mutatoins"),
            r#"unknown field "spec.mutatoins""#,
        ),
        ("1.37", "MutatingAdmissionPolicy", valid.replace("Object{", "Other{"), "undeclared reference"),
        ("1.37", "MutatingAdmissionPolicy", format!("{valid}\n---\n{valid}"), "duplicate name"),
        ("1.37", "MutatingAdmissionPolicy", with_params, "spec.paramKind: Forbidden"),
        ("1.37", "MutatingAdmissionPolicy", unbound, r#"its policy "other" is not among the manifests"#),
        ("1.37", "MutatingAdmissionWebhook", by_service.to_string(), "clientConfig.service: Forbidden"),
    ] {
        let dir = Scratch::new();
        let (release, flag) = (format!("--emulated-version={release}"), with_manifests(&dir, &[(plugin, &text)]));
        run(&mut Server::stopped().serve(&[&release, &flag])).fails(refusal);
    }
}

#[test]
fn the_names_of_manifests_draw_a_warning_in_1_36_and_are_refused_in_1_37() {
    for (release, code, warns) in [("1.35", 201, false), ("1.36", 201, true), ("1.37", 422, false)] {
        let server = Server::at(release, &[QUIET]);
        let path = format!("{GROUP}/validatingwebhookconfigurations");
        let reply = server.admin().post(&path, &value!({"metadata": {"name": NAME}}));
        assert_eq!((reply.code, reply.header("warning").contains("are reserved")), (code, warns), "{release}");
    }
}
