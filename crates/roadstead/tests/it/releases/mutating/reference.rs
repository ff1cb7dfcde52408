//! Mutating policies of 1.36, compared with the `v1beta1` ones of kube-apiserver.
//!
//! Each case in `mutations.yaml` has the expressions of a policy under the name of one of the `targets`. `policy` and
//! `binding` set further paths in the two specs. With `ownWords`, the messages of a refusal may differ.

use roadstead_model::yaml;

use super::{GROUP, Hook, QUIET, mutating, mutation, rule, trace, tracing, try_map};
use crate::harness::{Client, Reference, Reply, Server, Value, eventually, value};

const NO_ACCOUNTS: &str = "--disable-admission-plugins=ServiceAccount";

/// One of the two servers.
struct Side {
    admin: Client,
    /// The path of the version in which it serves mutating policies.
    group: String,
}

impl Side {
    fn collection(&self, kind: &str) -> String {
        let end = if kind.ends_with("Binding") { "ybindings" } else { "ies" };
        format!("{}/mutatingadmissionpolic{end}", self.group)
    }

    #[track_caller]
    fn enforce(&self, name: &str, policy: &Value, mut binding: Value) {
        binding.set("policyName", name);
        self.admin.post(&self.collection("Policy"), &value!({"metadata": {"name": name}, "spec": policy})).ok();
        self.admin.post(&self.collection("Binding"), &value!({"metadata": {"name": name}, "spec": binding})).ok();
    }
}

fn with_both(compare: impl FnOnce([Side; 2])) {
    let server = Server::at("1.36", &[QUIET, NO_ACCOUNTS]);
    let beta = "--runtime-config=admissionregistration.k8s.io/v1beta1=true";
    let reference = Reference::start_with(&[NO_ACCOUNTS, beta, "--feature-gates=MutatingAdmissionPolicy=true"]);
    compare([
        Side { admin: server.admin(), group: GROUP.into() },
        Side { admin: reference.admin(), group: format!("{GROUP}beta1") },
    ]);
}

fn documents(file: &str) -> Vec<Value> {
    let text = std::fs::read(format!("{}/tests/gated/mutating/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    yaml::parse_all(&text).unwrap().into_iter().map(|document| document.value).collect()
}

fn changed(object: &Value, changes: &Value) -> Value {
    let mut object = object.clone();
    for (path, value) in changes.entries().iter() {
        object.set(path, value);
    }
    object
}

/// What of a reply must be the same.
fn essence(reply: Reply, with_words: bool) -> Value {
    let mut body = reply.body;
    if reply.code < 300 {
        for path in ["apiVersion", "metadata.uid", "metadata.creationTimestamp", "metadata.managedFields", "status"] {
            body.take(path);
        }
        return body;
    }
    let causes = body.at("details.causes").items().iter();
    let mut causes: Vec<_> =
        causes.map(|cause| format!("{} {}", cause["reason"].str(), cause["field"].str())).collect();
    causes.sort();
    let message = with_words.then(|| &body["message"]);
    value!({"code": reply.code, "reason": &body["reason"], "causes": Value::from_iter(causes), "message": message})
}

fn difference(case: &Value, [ours, theirs]: [Value; 2]) -> Option<String> {
    (ours != theirs).then(|| format!("{case}\n   here: {ours}\n  there: {theirs}"))
}

#[test]
fn policies_and_bindings_are_completed_and_refused_as_by_the_reference() {
    with_both(|sides| {
        let mut objects = documents("samples/policies.yaml");
        for case in documents("mistakes/policies.yaml") {
            objects.extend(case["create"].items().iter().map(|changes| changed(&case["object"], changes)));
        }

        let mut differences = Vec::new();
        for mut object in objects {
            object.take("apiVersion");
            let answers = sides.each_ref().map(|side| {
                let path = format!("{}?dryRun=All", side.collection(object["kind"].str()));
                essence(side.admin.post(&path, &object), false)
            });
            differences.extend(difference(&object, answers));
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    });
}

#[test]
fn objects_are_mutated_and_refused_as_by_the_reference() {
    let file = documents("mutations.yaml").remove(0);
    let target_of = |case: &Value| {
        let (name, target) = file["targets"].entries().iter().find(|(name, _)| case.has(name)).unwrap();
        (target, case[name].strs().map(mutation).collect::<Value>())
    };
    let attempt = |side: &Side, target: &Value, label: &str| {
        let metadata = value!({"metadata": {"name": "it", "labels": {"case": label}}});
        side.admin.post(&format!("{}?dryRun=All", target["path"].str()), &changed(&target["object"], &metadata))
    };
    let selecting = |target: &Value, label: &str| {
        let mut spec = mutating(changed(&target["rule"], &value!({"operations": ["CREATE"]})), "Object{}");
        spec.set("matchConstraints.objectSelector.matchLabels.case", label);
        spec
    };

    with_both(|sides| {
        for side in &sides {
            for given in file["given"].items() {
                side.admin.post(given["path"].str(), &given["object"]).ok();
            }
            for (index, case) in file["cases"].items().iter().enumerate() {
                let (name, (target, mutations)) = (format!("case-{index}"), target_of(case));
                let mut spec = changed(&selecting(target, &name), &case["policy"]);
                spec.set("mutations", mutations);
                side.enforce(&name, &spec, case["binding"].clone());
            }

            // kube-apiserver learns of policies, parameters and schemas a little later.
            for (name, target) in file["targets"].entries().iter() {
                let name = name.to_lowercase();
                let mut spec = selecting(target, &name);
                spec.set("paramKind", value!({"apiVersion": "v1", "kind": "ConfigMap"}));
                spec.set(
                    "mutations",
                    value!([mutation("Object{metadata: Object.metadata{annotations: params.data}}")]),
                );
                side.enforce(&name, &spec, value!({"paramRef": {"name": "second", "parameterNotFoundAction": "Deny"}}));
                eventually("it is in force", || attempt(side, target, &name).body.annotation("value").is_some());
            }
        }

        let mut differences = Vec::new();
        for (index, case) in file["cases"].items().iter().enumerate() {
            let ((target, _), label) = (target_of(case), format!("case-{index}"));
            let answers =
                sides.each_ref().map(|side| essence(attempt(side, target, &label), !case["ownWords"].is_true()));
            differences.extend(difference(case, answers));
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    });
}

#[test]
fn policies_come_before_webhooks_and_both_are_reinvoked_as_by_the_reference() {
    let (again, once) = (Hook::start(Some("W")), Hook::start(Some("w")));
    with_both(|sides| {
        for side in &sides {
            side.enforce("a", &changed(&tracing("P"), &value!({"reinvocationPolicy": "IfNeeded"})), Value::Null);
            side.enforce("b", &tracing("p"), Value::Null);
            for (hook, name, policy) in [(&once, "a", "Never"), (&again, "b", "IfNeeded")] {
                let mut configuration = hook.configuration("Mutating", name, rule("", "configmaps"));
                configuration.each_mut("webhooks")[0].set("reinvocationPolicy", policy);
                configuration.each_mut("webhooks")[0]
                    .set("matchConditions", value!([{"name": "a", "expression": "request.dryRun"}]));
                side.admin.post(&format!("{GROUP}/mutatingwebhookconfigurations"), &configuration).ok();
            }
        }
        assert_eq!(trace(&sides[0].admin), "PpwWPW");
        // kube-apiserver has the policies in no fixed order.
        let is_alike = |reply: Reply| ["PpwWPW", "pPwWPW"].contains(&reply.body.at("data.trace").str());
        eventually("the reference does the same", || is_alike(try_map(&sides[1].admin)));
    });
}

#[test]
fn policies_in_the_beta_version_get_the_answers_of_the_reference() {
    let flags =
        ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"];
    assert!(crate::differential::compare_samples("gated/mutating/samples", "gated/mutating/mistakes", &flags) > 40);
}
