//! ServiceAccount: every pod runs as an account that exists, and is given its token and pull secrets.

use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_api::{Result, random_name};
use roadstead_model::{Status, Value, value};
use roadstead_store::{Record, Scope, stored};

const DEFAULT: &str = "default";
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const ENFORCE_SECRETS: &str = "kubernetes.io/enforce-mountable-secrets";

/// A pod's lists of containers, each with what a message calls its members.
const CONTAINERS: [(&str, &str); 3] =
    [("initContainers", "init container"), ("containers", "container"), ("ephemeralContainers", "ephemeral container")];

pub(super) struct ServiceAccount;

impl Plugin for ServiceAccount {
    fn applies(&self, request: &Request<'_>) -> bool {
        let adds_containers =
            request.operation == Operation::Update && request.target.subresource_name() == "ephemeralcontainers";
        request.creates("", "pods") || adds_containers
    }

    /// A pod often follows its namespace at once, ahead of the controller that makes the default account.
    fn expects(&self, request: &Request<'_>, pod: &Value) -> Option<Scope> {
        let namespace = &request.target.namespace;
        let is_missing = request.snapshot.find("serviceaccounts", namespace, DEFAULT).is_none();
        (is_missing && account_name(pod) == DEFAULT && !is_mirror(pod))
            .then(|| Scope::resource("serviceaccounts").in_namespace(namespace).named(DEFAULT))
    }

    fn mutate(&self, request: &Request<'_>, pod: &mut Value) -> Result<()> {
        if request.operation != Operation::Create {
            return Ok(());
        }
        if is_mirror(pod) {
            return check_mirror(request, pod);
        }
        let record = account(request, pod)?;
        let (account, spec) = (stored::cached(&record)?, pod.entry("spec"));
        spec.set("serviceAccountName", account.name());
        spec.set("serviceAccount", account.name());
        spec.set_default("imagePullSecrets", &account["imagePullSecrets"]);
        if [&*spec, account].iter().find_map(|it| it["automountServiceAccountToken"].as_bool()).unwrap_or(true) {
            mount_token(spec);
        }
        Ok(())
    }

    fn validate(&self, request: &Request<'_>, pod: &Value) -> Result<()> {
        if is_mirror(pod) && request.operation == Operation::Create {
            return check_mirror(request, pod);
        }
        let record = account(request, pod)?;
        let account = stored::cached(&record)?;
        if !account.annotation(ENFORCE_SECRETS).is_some_and(|it| ["1", "t", "true"].contains(&&*it.to_lowercase())) {
            return Ok(());
        }

        let is_listed = |it: &SecretUse<'_>| account[it.list].items().iter().any(|secret| secret["name"] == it.secret);
        let uses = secret_uses(&pod["spec"]);
        let Some(stray) = uses.iter().find(|it| !is_listed(it)) else { return Ok(()) };
        let why = format!(
            "{}={:?} is not allowed because service account {} does not reference that {}",
            stray.place,
            stray.secret,
            account.name(),
            stray.list.trim_end_matches('s'),
        );
        // Kubernetes forgets to give the refusal of an ephemeral container a code.
        Err(if request.operation == Operation::Create { request.forbid(pod, why) } else { Status::new(500, "", why) })
    }
}

fn is_mirror(pod: &Value) -> bool {
    pod.annotation("kubernetes.io/config.mirror").is_some()
}

fn account_name(pod: &Value) -> &str {
    Some(pod.at("spec.serviceAccountName").str()).filter(|name| !name.is_empty()).unwrap_or(DEFAULT)
}

/// The pod's ServiceAccount, read from the present state, since it may have been created while the write waited for it.
fn account(request: &Request<'_>, pod: &Value) -> Result<Record, Status> {
    let (namespace, name) = (&request.target.namespace, account_name(pod));
    request.api.snapshot().find("serviceaccounts", namespace, name).cloned().ok_or_else(|| {
        request.forbid(
            pod,
            format_args!("error looking up service account {namespace}/{name}: serviceaccount {name:?} not found"),
        )
    })
}

fn mount_token(spec: &mut Value) {
    let existing = spec["volumes"]
        .items()
        .iter()
        .map(|volume| volume["name"].str())
        .find(|name| name.starts_with(TOKEN_VOLUME_PREFIX));
    let (has_volume, name) =
        (existing.is_some(), existing.map_or_else(|| random_name(TOKEN_VOLUME_PREFIX), Into::into));
    let mut is_needed = false;
    for list in ["initContainers", "containers"] {
        for container in spec.each_mut(list) {
            if !container["volumeMounts"].items().iter().any(|mount| mount["mountPath"] == TOKEN_PATH) {
                container.push("volumeMounts", value!({"mountPath": TOKEN_PATH, "name": &name, "readOnly": true}));
                is_needed = true;
            }
        }
    }
    if is_needed && !has_volume {
        // The odd lifetime is what marks a token as one that may be extended for clients that never reload it.
        let token = value!({"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}});
        let authority =
            value!({"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}});
        let field = value!({"apiVersion": "v1", "fieldPath": "metadata.namespace"});
        let namespace = value!({"downwardAPI": {"items": [{"path": "namespace", "fieldRef": field}]}});
        spec.push(
            "volumes",
            value!({"name": name, "projected": {"defaultMode": 0o644, "sources": [token, authority, namespace]}}),
        );
    }
}

/// A place where a pod names a secret.
struct SecretUse<'a> {
    place: String,
    secret: &'a str,
    /// The account's list that can allow it.
    list: &'static str,
}

/// The uses of secrets that a ServiceAccount can limit: in volumes, in environments, and for pulling images.
fn secret_uses<'a>(spec: &'a Value) -> Vec<SecretUse<'a>> {
    let mut uses = Vec::new();
    let mut note = |list, secret: &'a Value, place: std::fmt::Arguments<'_>| {
        uses.extend(secret.as_str().map(|secret| SecretUse { place: place.to_string(), secret, list }));
    };

    for volume in spec["volumes"].items() {
        note("secrets", volume.at("secret.secretName"), format_args!("volume with secret.secretName"));
    }
    for (list, sort) in CONTAINERS {
        for container in spec[list].items() {
            let name = container["name"].str();
            for variable in container["env"].items() {
                let (secret, variable) = (variable.at("valueFrom.secretKeyRef.name"), variable["name"].str());
                note(
                    "secrets",
                    secret,
                    format_args!("{sort} {name:.63} with envVar {variable} referencing secret.secretName"),
                );
            }
            for source in container["envFrom"].items() {
                let secret = source.at("secretRef.name");
                note("secrets", secret, format_args!("{sort} {name:.63} with envFrom referencing secret.secretName"));
            }
        }
    }
    for (index, secret) in spec["imagePullSecrets"].items().iter().enumerate() {
        note("imagePullSecrets", &secret["name"], format_args!("imagePullSecrets[{index}].name"));
    }
    uses
}

fn check_mirror(request: &Request<'_>, pod: &Value) -> Result<()> {
    match mirror_reference(&pod["spec"]) {
        Some(what) => Err(request.forbid(pod, format_args!("a mirror pod may not {what}"))),
        None => Ok(()),
    }
}

/// What a mirror pod refers to that a kubelet must not gain access to by creating one.
fn mirror_reference(spec: &Value) -> Option<&'static str> {
    let volumes = || spec["volumes"].items().iter();
    let projects =
        |what: &str| volumes().flat_map(|it| it.at("projected.sources").items()).any(|source| source.has(what));
    let names_secret =
        |source: &Value| ["secretName", "secretRef", "nodePublishSecretRef"].iter().any(|field| source.has(field));
    let mounts_secret = volumes().flat_map(|volume| volume.entries().values()).any(names_secret);
    if spec.has("serviceAccountName") {
        Some("reference service accounts")
    } else if spec.has("imagePullSecrets") || mounts_secret || projects("secret") || !secret_uses(spec).is_empty() {
        Some("reference secrets")
    } else {
        projects("serviceAccountToken").then_some("use ServiceAccountToken volume projections")
    }
}
