//! NodeRestriction: a kubelet writes only its own Node and what belongs to it, and cannot draw other pods or secrets to itself.

use roadstead_access::authz::Attributes;
use roadstead_access::authz::node::{LEASE_NAMESPACE, name_of, needs};
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::certificates::requested_subject;
use roadstead_kinds::core::pod::references;
use roadstead_model::{GroupResource, Status, Value};

use crate::pod_certificates;

/// The labels under Kubernetes' own domains that a kubelet sets, besides those under [`KUBELET_DOMAINS`].
const KUBELET_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const RESERVED_DOMAINS: [&str; 2] = ["kubernetes.io", "k8s.io"];

const KUBELET_SIGNERS: [&str; 2] = ["kubernetes.io/kubelet-serving", "kubernetes.io/kube-apiserver-client-kubelet"];

/// What a kubelet reports about a claim when it resizes the volume.
const RESIZE_FIELDS: [&str; 4] = ["capacity", "conditions", "allocatedResources", "allocatedResourceStatuses"];

pub(super) struct NodeRestriction;

impl Plugin for NodeRestriction {
    fn applies(&self, request: &Request<'_>) -> bool {
        name_of(&request.call.user).is_some()
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        let (node, target) = (name_of(&request.call.user).unwrap_or_default(), request.target);
        let write = NodeWrite { request, node, object, old: request.old.unwrap_or(&Value::Null) };
        write.require(!node.is_empty(), "is no node's name")?;
        let resource = &target.resource.name;
        match (resource.group.as_str(), resource.resource.as_str(), target.subresource_name()) {
            ("", "nodes", _) => write.own_node(),
            ("", "pods", subresource) => write.pod(subresource),
            ("", "persistentvolumeclaims", subresource) => write.claim(subresource),
            ("", "serviceaccounts", "token") => write.token(),
            ("coordination.k8s.io", "leases", _) => {
                write.require(target.namespace == LEASE_NAMESPACE, "may only write leases in kube-node-lease")?;
                write.namesake()
            }
            ("storage.k8s.io", "csinodes", _) => write.namesake(),
            ("resource.k8s.io", "resourceslices", _) => write.assigned(request.old.unwrap_or(object)),
            ("certificates.k8s.io", "certificatesigningrequests", "") => write.signing_request(),
            ("certificates.k8s.io", "podcertificaterequests", _) => pod_certificates::check(request, object, node),
            _ => Ok(()),
        }
    }
}

/// A node's write. `old` is null for a create, and `object` for a delete.
struct NodeWrite<'a> {
    request: &'a Request<'a>,
    node: &'a str,
    object: &'a Value,
    old: &'a Value,
}

impl NodeWrite<'_> {
    fn require(&self, holds: bool, otherwise: impl std::fmt::Display) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.request.forbid(self.object, format_args!("node {:?} {otherwise}", self.node)))
        }
    }

    fn keeps(&self, paths: &[&str]) -> Result<()> {
        let check = |path: &&str| {
            self.require(self.object.at(path) == self.old.at(path), format_args!("may not change {path}"))
        };
        paths.iter().try_for_each(check)
    }

    fn namesake(&self) -> Result<()> {
        let name = self.request.old.unwrap_or(self.object).name();
        self.require(name == self.node, "may only write the object of its own name")
    }

    fn assigned(&self, object: &Value) -> Result<()> {
        self.require(object.at("spec.nodeName") == self.node, "may only write what has its name in spec.nodeName")
    }

    fn stored(&self, resource: &str, namespace: &str, name: &str) -> Result<Value> {
        let object = needs::read(self.request.snapshot, resource, namespace, name);
        if object.is_null() { Err(Status::not_found(&GroupResource::new("", resource), name)) } else { Ok(object) }
    }

    fn own_node(&self) -> Result<()> {
        self.namesake()?;
        match self.request.operation {
            Operation::Delete | Operation::Connect => return Ok(()),
            // With an owner that does not exist, the collector would delete the node, which could return without its taints.
            Operation::Update => self.keeps(&["spec.taints", "metadata.ownerReferences"])?,
            Operation::Create => {}
        }
        if self.object.has("spec.configSource") {
            self.keeps(&["spec.configSource"])?;
        }
        let keys = self.object.labels().entries().keys().chain(self.old.labels().entries().keys());
        keys.filter(|key| is_reserved(key)).try_for_each(|key| {
            self.require(self.object.label(key) == self.old.label(key), format_args!("may not change the label {key}"))
        })
    }

    fn pod(&self, subresource: &str) -> Result<()> {
        let target = self.request.target;
        match (subresource, self.request.operation) {
            ("", Operation::Create) => self.mirror_pod(),
            ("", Operation::Delete) => self.assigned(self.old),
            ("status", _) => {
                self.assigned(self.old)?;
                self.keeps(&["metadata.labels", "status.resourceClaimStatuses", "status.extendedResourceClaimStatus"])
            }
            ("eviction", _) => self.assigned(&self.stored("pods", &target.namespace, &target.name)?),
            _ => self.require(false, "may only create mirror pods, and report on, evict and delete its own pods"),
        }
    }

    fn mirror_pod(&self) -> Result<()> {
        let pod = self.object;
        self.require(pod.annotation(needs::MIRROR).is_some(), "may only create mirror pods")?;
        self.assigned(pod)?;
        let [owner] = pod.owners() else { return self.require(false, "must be the one owner of its mirror pods") };
        let is_own = owner["apiVersion"] == "v1" && owner["kind"] == "Node" && owner["name"] == self.node;
        self.require(is_own && owner["controller"].is_true(), "must be the controller of its mirror pods")?;
        self.require(!owner["blockOwnerDeletion"].is_true(), "may not set blockOwnerDeletion")?;
        self.require(
            owner["uid"] == self.stored("nodes", "", self.node)?.uid(),
            "has another uid than the pod's owner",
        )?;
        self.require(!refers_to_objects(pod), "may not create pods that refer to other API objects")
    }

    fn claim(&self, subresource: &str) -> Result<()> {
        self.require(subresource == "status", "may only write the status of a claim")?;
        let rest = |claim: &Value| {
            let mut claim = claim.clone();
            claim
                .entry("metadata")
                .make_object()
                .retain(|name, _| !matches!(name, "managedFields" | "resourceVersion"));
            claim.entry("status").make_object().retain(|name, _| !RESIZE_FIELDS.contains(&name));
            claim
        };
        self.require(rest(self.object) == rest(self.old), "may only report on the resizing of a claim")
    }

    fn token(&self) -> Result<()> {
        let (target, bound) = (self.request.target, self.object.at("spec.boundObjectRef"));
        let is_pod = bound["apiVersion"] == "v1" && bound["kind"] == "Pod" && !bound["name"].is_zero();
        self.require(is_pod && !bound["uid"].is_zero(), "may only ask for tokens that are bound to a pod and its uid")?;
        let pod = self.stored("pods", &target.namespace, bound["name"].str())?;
        self.require(bound["uid"] == pod.uid(), "gave another uid than the pod's")?;
        self.assigned(&pod)?;
        let audiences = self.object.at("spec.audiences");
        self.require(audiences.items().len() <= 1, "may ask for one audience at most")?;
        let audience = audiences[0].str();
        let granted = Attributes {
            resource: audience,
            subresource: "",
            ..target.attributes("request-serviceaccounts-token-audience")
        };
        self.require(
            self.uses_audience(&pod, audience) || self.request.api.allows(&self.request.call.user, &granted),
            format_args!("asked for the audience {audience:?}, which no volume of the pod uses"),
        )
    }

    fn uses_audience(&self, pod: &Value, audience: &str) -> bool {
        let snapshot = self.request.snapshot;
        let is_for_it = |token: &Value| token.is_set() && token["audience"].str() == audience;
        let driver_asks = |source: &Value| {
            let driver = needs::read(snapshot, "csidrivers.storage.k8s.io", "", source.at("csi.driver").str());
            driver.at("spec.tokenRequests").items().iter().any(is_for_it)
        };
        references::projections(pod).any(|source| is_for_it(&source["serviceAccountToken"]))
            || pod.at("spec.volumes").items().iter().any(driver_asks)
            || (references::names_in(pod, "persistentvolumeclaims").iter())
                .any(|claim| driver_asks(&needs::bound_volume(snapshot, pod.namespace(), claim)["spec"]))
    }

    fn signing_request(&self) -> Result<()> {
        if self.old.is_set() || !KUBELET_SIGNERS.contains(&self.object.at("spec.signerName").str()) {
            return Ok(());
        }
        let is_own = requested_subject(self.object).is_some_and(|subject| subject.name == self.request.call.user.name);
        self.require(is_own, "may only ask for a kubelet certificate in its own name")
    }
}

/// Whether schedulers and administrators may take it that no kubelet has set this label.
fn is_reserved(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_under =
        |parent: &&str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    RESERVED_DOMAINS.iter().any(is_under) && !KUBELET_DOMAINS.iter().any(is_under) && !KUBELET_LABELS.contains(&key)
}

fn refers_to_objects(pod: &Value) -> bool {
    let by_name = ["serviceaccounts", "secrets", "configmaps", "persistentvolumeclaims"];
    by_name.iter().any(|resource| !references::names_in(pod, resource).is_empty())
        || pod.has("spec.resourceClaims")
        || pod.at("spec.volumes").items().iter().any(|volume| volume.has("csi") || volume.has("glusterfs"))
        || references::projections(pod).any(|source| !source.has("downwardAPI"))
}
