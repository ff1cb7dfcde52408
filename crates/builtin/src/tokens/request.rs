//! TokenRequest: `POST …/serviceaccounts/NAME/token`.

use roadstead_access::authn::service_account::{BOUND_CLAIM, MAX_LIFETIME, user};
use roadstead_api::{Answer, Api, Call, Object, Result, Target};
use roadstead_model::time::SignedDuration;
use roadstead_model::{Cursor, GroupKind, GroupResource, Report, Status, Value, value};
use roadstead_store::{Snapshot, stored};

const GROUP: &str = "authentication.k8s.io";
const KIND: &str = "TokenRequest";

const DEFAULT_LIFETIME: i64 = 3600;
const MIN_LIFETIME: i64 = 600;
/// ServiceAccount admission asks for this odd number of seconds, to mark the token that it mounts in a pod.
const MOUNTED_LIFETIME: i64 = 3607;
const EXTENDED_LIFETIME: i64 = 365 * 24 * 3600;

pub(crate) async fn request_token(api: &Api, call: &Call, target: &Target, mut request: Value) -> Result<Answer> {
    let (authenticator, snapshot, now) = (api.authenticator(), api.latest().await?, api.now());
    let settings = &api.settings().authentication.service_accounts;
    let uid = target.stored(&snapshot)?.uid();
    request.set_default("spec.expirationSeconds", DEFAULT_LIFETIME);
    if request.at("spec.audiences").is_zero() {
        request.set("spec.audiences", Value::from_iter(authenticator.audiences()));
    }
    validate(&request, target, uid)?;

    let longest = settings.max_token_expiration.map_or(MAX_LIFETIME, |longest| longest.as_secs() as i64);
    let asked = request.at("spec.expirationSeconds").int();
    let lifetime = asked.min(longest);
    if lifetime < asked {
        call.warn(format!("the token lasts {lifetime} seconds, the most that this server allows, and not {asked}"));
    }

    let mut bound = bound_objects(api, &snapshot, target, request.at("spec.boundObjectRef"))?;
    bound.set("namespace", &target.namespace);
    bound.set("serviceaccount", value!({"name": &target.name, "uid": uid}));
    let audiences = request.at("spec.audiences");
    let is_extended = settings.extend_token_expiration
        && lifetime == MOUNTED_LIFETIME
        && bound.has("pod")
        && audiences.strs().all(|audience| authenticator.audiences().iter().any(|own| own == audience));
    bound.set("warnafter", is_extended.then_some(now.as_second() + lifetime));
    let id = uuid::Uuid::new_v4().to_string();
    let token = authenticator.issuer().sign(&value!({
        "iss": authenticator.issuer().name(),
        "sub": user(&target.namespace, &target.name).name,
        "aud": audiences,
        "jti": &id,
        "iat": now.as_second(),
        "nbf": now.as_second(),
        "exp": now.as_second() + if is_extended { EXTENDED_LIFETIME } else { lifetime },
        (BOUND_CLAIM): bound,
    }))?;
    call.annotate("authentication.kubernetes.io/issued-credential-id", format!("JTI={id}"));

    request.set("metadata.name", &target.name);
    request.set("metadata.uid", uid);
    request.set("metadata.creationTimestamp", now);
    request.set("spec.expirationSeconds", lifetime);
    request.set("status", value!({"token": token, "expirationTimestamp": now + SignedDuration::from_secs(lifetime)}));
    Ok(Answer::created(Object::Made(request)))
}

fn validate(request: &Value, target: &Target, uid: &str) -> Result<()> {
    let report = Report::default();
    let root = Cursor::new(request, &report);
    let refuse = |name: &str| Err(Status::invalid(&GroupKind::new(GROUP, KIND), name, &report.take_faults()));

    let is_named_right = ["", &target.name].contains(&request.name());
    if !root.field("metadata.name").check(is_named_right, "must match the service account name if specified") {
        return refuse(&target.name);
    }

    let lifetime = root.field("spec.expirationSeconds");
    lifetime.check(lifetime.int() >= MIN_LIFETIME, "may not specify a duration less than 10 minutes");
    lifetime.check(lifetime.int() <= MAX_LIFETIME, "may not specify a duration larger than 2^32 seconds");
    if report.count() > 0 {
        return refuse("");
    }
    check_uid(&GroupResource::new(GROUP, KIND), &target.name, request.uid(), uid)
}

/// The claims that name the object that a token is bound to.
fn bound_objects(api: &Api, snapshot: &Snapshot, account: &Target, reference: &Value) -> Result<Value> {
    if reference.is_null() {
        return Ok(Value::object());
    }
    let (version, kind, name) = (reference["apiVersion"].str(), reference["kind"].str(), reference["name"].str());
    let (claim, resource, namespace) = match (version, kind) {
        ("" | "v1", "Pod") => ("pod", "pods", account.namespace.as_str()),
        ("" | "v1", "Secret") => ("secret", "secrets", account.namespace.as_str()),
        ("" | "v1", "Node") => ("node", "nodes", ""),
        _ => {
            let (group, version) = version.split_once('/').unwrap_or(("", version));
            let why = format!("cannot bind token to object of type {group}/{version}, Kind={kind}");
            return Err(Status::bad_request(why));
        }
    };
    if name.is_empty() {
        return Err(Status::bad_request("spec.boundObjectRef has no name"));
    }
    let record = Target::new(api.builtin(resource), namespace, name).stored(snapshot)?;
    let mut bound = value!({(claim): {"name": name, "uid": record.uid()}});
    if kind == "Pod" {
        let pod = stored::decode(record)?;
        if *pod.at("spec.serviceAccountName") != account.name.as_str() {
            let why = format!(
                "cannot bind token for serviceaccount {:?} to pod running with different serviceaccount name.",
                account.name
            );
            return Err(Status::bad_request(why));
        }
        let node = pod.at("spec.nodeName").str();
        let uid = snapshot.find("nodes", "", node).map(|node| node.uid());
        bound.set("node", (!node.is_empty()).then(|| value!({"name": node, "uid": uid})));
    }
    check_uid(&GroupResource::new("", kind), name, reference["uid"].str(), record.uid())?;
    Ok(bound)
}

fn check_uid(what: &GroupResource, name: &str, given: &str, actual: &str) -> Result<()> {
    if ["", actual].contains(&given) {
        return Ok(());
    }
    Err(Status::conflict(what, name, format_args!("the request has the uid {given:?}, and the object {actual:?}")))
}
