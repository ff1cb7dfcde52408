//! NodeRestriction's check of a PodCertificateRequest. Signers trust its spec, so every name and uid in it must be true.

use roadstead_access::authz::Attributes;
use roadstead_access::authz::node::needs;
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Request};
use roadstead_kinds::core::pod::references;
use roadstead_model::{Release, Status, Value};

/// The verb that lets a node ask a signer which the pod does not mount.
const ANY_POD_VERB: &str = "request-serviceaccounts-podcertificate-signer";

/// Checks a write of the kubelet of `node`.
pub(super) fn check(request: &Request<'_>, object: &Value, node: &str) -> Result<()> {
    let forbid = |why: std::fmt::Arguments<'_>| Err(request.forbid(object, why));
    if request.operation != Operation::Create {
        return forbid(format_args!("unexpected operation {}", request.operation.as_str()));
    }

    let (spec, namespace) = (&object["spec"], request.target.namespace.as_str());
    let named_node = spec["nodeName"].str();
    if named_node != node {
        return forbid(format_args!("spec.nodeName is {named_node:?}, which is not the requesting node {node:?}"));
    }
    find(request, "nodes", "", node, &spec["nodeUID"])?;

    let pod = find(request, "pods", namespace, spec["podName"].str(), &spec["podUID"])?;
    let pod_name = format!("{namespace}/{}", pod.name());
    if pod.at("spec.nodeName") != node {
        return forbid(format_args!("pod {pod_name:?} is not running on node {node:?}"));
    }
    if pod.annotation(needs::MIRROR).is_some() {
        return forbid(format_args!("pod {pod_name:?} is a mirror pod"));
    }

    let account = spec["serviceAccountName"].str();
    if pod.at("spec.serviceAccountName") != account {
        return forbid(format_args!("pod {pod_name:?} does not run as the service account {account:?}"));
    }
    find(request, "serviceaccounts", namespace, account, &spec["serviceAccountUID"])?;

    let signer = spec["signerName"].str();
    if request.api.features().since(Release::V1_37) && !may_ask(request, &pod, signer) {
        let why = "does not mount a podCertificate projected volume for signer";
        return forbid(format_args!("pod {pod_name:?} {why} {signer:?}"));
    }
    Ok(())
}

/// The object that the request names, which must have this uid. If there is none, kube-apiserver suspects its cache and
/// answers with a 500, so that the kubelet tries again.
fn find(request: &Request<'_>, resource: &str, namespace: &str, name: &str, uid: &Value) -> Result<Value> {
    let object = needs::read(request.snapshot, resource, namespace, name);
    let flaw = if object.is_null() {
        "is not found"
    } else if object.uid() != uid.str() {
        "has another UID"
    } else {
        return Ok(object);
    };
    Err(Status::new(500, "", format!("the PodCertificateRequest names {resource} {name:?}, which {flaw}")))
}

fn may_ask(request: &Request<'_>, pod: &Value, signer: &str) -> bool {
    if references::projections(pod).any(|source| source.at("podCertificate.signerName") == signer) {
        return true;
    }
    // In a role, a slash would begin the name of a subresource.
    let resource = signer.replace('/', ":");
    let name = pod.at("spec.serviceAccountName").str();
    let asked = Attributes { resource: &resource, name, ..request.target.attributes(ANY_POD_VERB) };
    request.api.allows(&request.call.user, &asked)
}
