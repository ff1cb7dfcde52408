//! Change sets: `POST /apis/roadstead.dev/v1/changerequests`.

mod access;
mod following;
mod limits;
mod races;
mod revert;
mod sets;
mod watches;
mod whole;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::{Client, Mock, Reply, Server, Value, eventually, eventually_some, value};

const CHANGES: &str = "/apis/roadstead.dev/v1/changerequests?fieldManager=test";
const CORE: &str = "/api/v1/namespaces/default";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const WEB: &str = "/apis/apps/v1/namespaces/default/deployments/web";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Sends a ChangeRequest whose objects lie in `default`, unless they say otherwise.
#[track_caller]
fn send(client: &Client, query: &str, mut spec: Value) -> Reply {
    spec.set_default("namespace", "default");
    let request = value!({"apiVersion": "roadstead.dev/v1", "kind": "ChangeRequest", "spec": spec});
    client.post(&format!("{CHANGES}{query}"), &request)
}

#[track_caller]
fn apply(client: &Client, objects: &[Value]) -> Reply {
    send(client, "", value!({"apply": objects.to_vec()}))
}

/// Each change of an answer, as `Create web`.
fn actions(answer: &Value) -> Vec<String> {
    let changes = answer.at("status.changes").items().iter();
    changes.map(|change| format!("{} {}", change["action"].str(), change.at("target.name").str())).collect()
}

fn exists(client: &Client, path: &str) -> bool {
    let reply = client.get(path);
    reply.code != 404 && !reply.ok().is_deleting()
}

fn object(api_version: &str, kind: &str, name: &str, mut content: Value) -> Value {
    content.set("apiVersion", api_version);
    content.set("kind", kind);
    content.set("metadata.name", name);
    content
}

fn with(mut object: Value, path: &str, field: impl Into<Value>) -> Value {
    object.set(path, field);
    object
}

fn inside(namespace: &str, object: Value) -> Value {
    with(object, "metadata.namespace", namespace)
}

fn reference(object: &Value) -> Value {
    value!({"apiVersion": &object["apiVersion"], "kind": &object["kind"], "name": object.name()})
}

fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, value!({}))
}

fn map(name: &str, content: &str) -> Value {
    object("v1", "ConfigMap", name, value!({"data": {"k": content}}))
}

fn secret(name: &str) -> Value {
    object("v1", "Secret", name, value!({"stringData": {"password": "hunter2"}}))
}

fn quota(hard: Value) -> Value {
    object("v1", "ResourceQuota", "limits", value!({"spec": {"hard": hard}}))
}

fn web(image: &str) -> Value {
    let pod =
        value!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": image}]}});
    object(
        "apps/v1",
        "Deployment",
        "web",
        value!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod}}),
    )
}

/// A StatefulSet whose claim is deleted with it.
pub(crate) fn owner_of_claims() -> Value {
    let claim = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut spec = web("db:1").take("spec");
    spec.set("volumeClaimTemplates", value!([{"metadata": {"name": "data"}, "spec": claim}]));
    spec.set("persistentVolumeClaimRetentionPolicy.whenDeleted", "Delete");
    object("apps/v1", "StatefulSet", "db", value!({"spec": spec}))
}

fn role(name: &str, group: &str, resources: &str, verbs: &str) -> Value {
    let list = |words: &str| Value::from_iter(words.split(','));
    object(
        RBAC,
        "Role",
        name,
        value!({"rules": [{"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}]}),
    )
}

fn binding(role: &str, user: &str) -> Value {
    let role_ref = value!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role});
    object(RBAC, "RoleBinding", role, value!({"roleRef": role_ref, "subjects": [{"kind": "User", "name": user}]}))
}

/// Gives alice rights in `default`.
#[track_caller]
fn grant(server: &Server, group: &str, resources: &str, verbs: &str) {
    let name = format!("{resources}-{verbs}");
    apply(&server.admin(), &[role(&name, group, resources, verbs), binding(&name, "alice")]).ok();
}

/// Has a webhook validate every write of these core resources. It allows those for which `allows` says so.
#[track_caller]
fn webhook(admin: &Client, resource: &str, allows: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Mock {
    let mock = Mock::start(move |request| {
        let mut review = request.into_body();
        let asked = review.take("request");
        review.set("response", value!({"uid": &asked["uid"], "allowed": allows(&asked)}));
        (200, review)
    });
    let entry = value!({
        "name": "check.example.com",
        "clientConfig": {"url": &mock.url, "caBundle": BASE64_STANDARD.encode(&mock.ca_bundle)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": [resource]}],
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
    });
    let content = value!({"webhooks": [entry]});
    apply(admin, &[object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "check", content)]).ok();
    mock
}
