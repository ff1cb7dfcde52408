//! The writes of a step, as requests to a member.

use http::Method;
use roadstead_access::authz::Attributes;
use roadstead_api::{Patch, Result};
use roadstead_control::pods::PODS;
use roadstead_control::{Write, WriteVerb};
use roadstead_fleet::MemberWrite;
use roadstead_model::{Status, value};
use roadstead_outbound::escape;

use super::view::MemberView;
use crate::requests::OperationCreator;

const JSON: &str = "application/json";

/// Patches the target, or evicts or deletes a pod, as the operation's creator.
pub(super) async fn send(view: &MemberView, creator: &OperationCreator, write: Write) -> Result<()> {
    let Write { key, subresource, verb, .. } = write;
    let (namespace, name) = (key.namespace.as_str(), key.name.as_str());
    let pod_path = format!("/api/v1/namespaces/{}/pods/{}", escape(namespace), escape(name));
    let on_pod = Attributes { verb: verb.name(), version: "v1", resource: PODS, namespace, name, ..Default::default() };
    let on_target = view.object.attributes("patch");

    let (asked, method, path, content_type, body) = match verb {
        WriteVerb::Patch(Patch::Merge, patch) => {
            (on_target, Method::PATCH, view.object.path(), "application/merge-patch+json", patch)
        }
        WriteVerb::Patch(Patch::Json, patch) => {
            (on_target, Method::PATCH, view.object.path(), "application/json-patch+json", patch)
        }
        WriteVerb::Create(mut eviction) if key.resource == PODS && subresource == "eviction" => {
            eviction.set("apiVersion", "policy/v1");
            eviction.set("kind", "Eviction");
            let asked = Attributes { subresource: "eviction", ..on_pod };
            (asked, Method::POST, format!("{pod_path}/eviction"), JSON, eviction)
        }
        WriteVerb::Delete(options) if key.resource == PODS => {
            let mut body = value!({"preconditions": {"uid": options.uid.as_ref()}});
            body.set("gracePeriodSeconds", options.grace_period);
            (on_pod, Method::DELETE, pod_path, JSON, body)
        }
        other => return Err(Status::bad_request(format_args!("no step may {} {key} in a member", other.name()))),
    };
    let write = MemberWrite { asked, method, path: &path, content_type, body: &body };
    view.fleet.write(view.member(), creator.plain_call(), write).await
}
