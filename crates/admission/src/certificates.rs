//! Who may ask for, approve and sign which certificates.

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::certificates::requested_subject;
use roadstead_model::{User, Value};

const GROUP: &str = "certificates.k8s.io";

fn is_write(request: &Request<'_>, operation: Operation, subresource: &str) -> bool {
    request.target.resource.name.is(GROUP, "certificatesigningrequests")
        && request.operation == operation
        && request.target.subresource_name() == subresource
}

/// Requires the verb on the stored request's signer, or on every signer of its domain.
fn require_on_signer(request: &Request<'_>, object: &Value, verb: &str) -> Result<()> {
    let signer = request.old.unwrap_or(object).at("spec.signerName").str();
    let whole_domain = format!("{}/*", signer.split_once('/').map_or(signer, |(domain, _)| domain));
    let asked = |name| Attributes { verb, group: GROUP, version: "*", resource: "signers", name, ..Default::default() };
    if [signer, &whole_domain].into_iter().any(|name| request.api.allows(&request.call.user, &asked(name))) {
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
