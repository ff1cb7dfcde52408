//! Who may ask for, approve and sign which certificates, and attest to which trust bundles.

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::certificates::requested_subject;
use roadstead_model::{Fault, FaultReason, Status, User, Value};

const GROUP: &str = "certificates.k8s.io";

fn is_write(request: &Request<'_>, operation: Operation, subresource: &str) -> bool {
    request.target.resource.name.is(GROUP, "certificatesigningrequests")
        && request.operation == operation
        && request.target.subresource_name() == subresource
}

/// Whether the caller has the verb on this signer, or on every signer of its domain.
fn holds_on_signer(request: &Request<'_>, signer: &str, verb: &str) -> bool {
    let whole_domain = format!("{}/*", signer.split_once('/').map_or(signer, |(domain, _)| domain));
    let asked = |name| Attributes { verb, group: GROUP, version: "*", resource: "signers", name, ..Default::default() };
    [signer, &whole_domain].into_iter().any(|name| request.api.allows(&request.call.user, &asked(name)))
}

/// Requires the verb on the stored request's signer.
fn require_on_signer(request: &Request<'_>, object: &Value, verb: &str) -> Result<()> {
    let signer = request.old.unwrap_or(object).at("spec.signerName").str();
    if holds_on_signer(request, signer, verb) {
        return Ok(());
    }
    Err(request.forbid(object, format_args!("user not permitted to {verb} requests with signerName {signer:?}")))
}

/// CertificateApproval.
pub(super) struct CertificateApproval;

impl Plugin for CertificateApproval {
    fn applies(&self, request: &Request<'_>) -> bool {
        is_write(request, Operation::Update, "approval")
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        require_on_signer(request, object, "approve")
    }
}

/// CertificateSigning.
pub(super) struct CertificateSigning;

impl Plugin for CertificateSigning {
    fn applies(&self, request: &Request<'_>) -> bool {
        is_write(request, Operation::Update, "status")
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        if request.old.is_some_and(|old| old["status"] == object["status"]) {
            return Ok(());
        }
        require_on_signer(request, object, "sign")
    }
}

/// To answer a PodCertificateRequest takes `sign` on its signer. Kubernetes makes that part of the kind's validation, so the
/// refusal is a 422, and no flag turns it off.
pub(super) struct PodCertificateSigning;

impl Plugin for PodCertificateSigning {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.target.resource.name.is(GROUP, "podcertificaterequests")
            && request.target.subresource_name() == "status"
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        let signer = object.at("spec.signerName").str();
        let is_unchanged = request.old.is_some_and(|old| old["status"] == object["status"]);
        if is_unchanged || holds_on_signer(request, signer, "sign") {
            return Ok(());
        }

        let user = request.call.user.name.as_str();
        let why = format!(r#"User {user:?} is not permitted to "sign" for signer {signer:?}"#);
        let fault = Fault::new(FaultReason::Forbidden, "spec.signerName", why);
        Err(Status::invalid(&request.target.form().group_kind(), object.name(), &[fault]))
    }
}

/// ClusterTrustBundleAttest: pods trust whatever a signer's bundles hold, so to write one takes `attest` on the signer.
pub(super) struct TrustBundleAttest;

impl Plugin for TrustBundleAttest {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.is(GROUP, "clustertrustbundles") && request.operation != Operation::Delete
    }

    fn validate(&self, request: &Request<'_>, bundle: &Value) -> Result<()> {
        let signer = bundle.at("spec.signerName").str();
        let attests_nothing =
            request.old.is_some_and(|old| without_collector_fields(old) == without_collector_fields(bundle));
        if signer.is_empty() || attests_nothing || holds_on_signer(request, signer, "attest") {
            return Ok(());
        }
        Err(request.forbid(bundle, format_args!("user not permitted to attest for signerName {signer:?}")))
    }
}

/// An object without what the garbage collector changes, which attests to nothing.
fn without_collector_fields(object: &Value) -> Value {
    let mut object = object.clone();
    let metadata = object.entry("metadata").make_object();
    metadata.retain(|name, _| !matches!(name, "finalizers" | "managedFields" | "ownerReferences" | "selfLink"));
    object
}

/// CertificateSubjectRestriction: no binding could take back what a certificate for `system:masters` grants.
pub(super) struct SubjectRestriction;

impl Plugin for SubjectRestriction {
    fn applies(&self, request: &Request<'_>) -> bool {
        is_write(request, Operation::Create, "")
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        const SIGNER: &str = "kubernetes.io/kube-apiserver-client";
        if object.at("spec.signerName") != SIGNER {
            return Ok(());
        }
        let why = match requested_subject(object) {
            Some(subject) if !subject.is_in(User::MASTERS) => return Ok(()),
            Some(_) => format!("use of {SIGNER} signer with {} group is not allowed", User::MASTERS),
            None => "the subject of the request cannot be read".into(),
        };
        Err(request.forbid(object, why))
    }
}
