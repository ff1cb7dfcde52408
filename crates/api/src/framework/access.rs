//! The API's way to authentication, authorization and the audit log.

use roadstead_access::audit::AuditLog;
use roadstead_access::authn::Authenticator;
use roadstead_access::authz::{Attributes, Authorizer};
use roadstead_model::User;

use super::{Api, Call};
use crate::Result;

impl Api {
    /// Tells who is calling.
    pub fn authenticator(&self) -> &Authenticator {
        &self.shared.authenticator
    }

    /// Tells what a user may do. It goes by what is committed, even for a handle that [stages](Self::stage).
    pub fn authorizer(&self) -> &Authorizer {
        &self.shared.authorizer
    }

    /// Records requests.
    pub fn audit_log(&self) -> &AuditLog {
        &self.shared.audit_log
    }

    /// Succeeds if the user may do this. Otherwise it is a 403, or a 500 if a webhook has failed.
    pub fn authorize(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.authorizer().authorize(user, asked)
    }

    /// Whether the user may do this.
    pub fn allows(&self, user: &User, asked: &Attributes<'_>) -> bool {
        self.authorizer().decide(user, asked).is_allowed()
    }

    /// [Authorizes](Self::authorize) a call, and notes the decision in its audit event.
    pub async fn authorize_call(&self, call: &Call, asked: &Attributes<'_>) -> Result<()> {
        let decision = self.authorizer().consult(&call.user, asked).await;
        if decision.failure().is_some() {
            call.annotate("authorization.k8s.io/reason", "internal error");
        } else if call.audit.is_some() {
            call.annotate("authorization.k8s.io/decision", if decision.is_allowed() { "allow" } else { "forbid" });
            call.annotate("authorization.k8s.io/reason", decision.reason(&call.user));
        }
        decision.require(&call.user, asked)
    }
}
