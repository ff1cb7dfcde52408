//! What the authorizers have made of a request.

use roadstead_model::{Status, Str, User, go};
use roadstead_store::Record;

use super::{Attributes, rbac};
use crate::Result;

/// Whether a request is allowed. The reason is put into words only on demand.
#[derive(Clone, Debug)]
pub struct Decision {
    ground: Ground,
}

#[derive(Clone, Debug)]
pub(super) enum Ground {
    /// Allowed with no binding: to `system:masters`, to a node, or to everyone.
    Unbound,
    /// Allowed by this binding.
    Bound(Record),
    /// Allowed by a webhook, for this reason.
    Vouched(Str),
    /// No authorizer has allowed it.
    Unmatched(Objections),
    /// A webhook has refused it, and nothing that follows in the chain counts.
    Denied(Objections),
}

/// What the authorizers that did not allow a request had to say.
#[derive(Clone, Debug, Default)]
pub(super) struct Objections {
    pub remarks: Vec<String>,
    /// Why webhooks gave no answer.
    pub failures: Vec<String>,
}

impl Objections {
    pub fn remark(text: &str) -> Self {
        Self { remarks: Vec::from_iter((!text.is_empty()).then(|| text.into())), ..Self::default() }
    }

    pub fn failure(why: impl Into<String>) -> Self {
        Self { failures: vec![why.into()], ..Self::default() }
    }

    pub fn add(&mut self, others: Self) {
        self.remarks.extend(others.remarks);
        self.failures.extend(others.failures);
    }
}

impl From<Ground> for Decision {
    fn from(ground: Ground) -> Self {
        Self { ground }
    }
}

impl Decision {
    /// Whether the request may go ahead.
    pub fn is_allowed(&self) -> bool {
        self.objections().is_none()
    }

    /// Whether an authorizer has refused the request outright, as opposed to none having allowed it.
    pub fn is_denied(&self) -> bool {
        matches!(self.ground, Ground::Denied(_))
    }

    /// Why, as access reviews and the audit annotation `authorization.k8s.io/reason` have it. Often empty.
    pub fn reason(&self, user: &User) -> String {
        match &self.ground {
            Ground::Unbound => String::new(),
            Ground::Bound(binding) => rbac::explain(binding, user),
            Ground::Vouched(reason) => reason.to_string(),
            Ground::Unmatched(objections) | Ground::Denied(objections) => objections.remarks.join("\n"),
        }
    }

    /// What went wrong, if the request is refused and a webhook that might have allowed it gave no answer.
    pub fn failure(&self) -> Option<String> {
        let failures = &self.objections()?.failures;
        (!failures.is_empty()).then(|| go::aggregate(failures))
    }

    /// Turns a refusal into the error for the request that was decided: 403, or 500 after a [failure](Self::failure).
    pub fn require(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        match self.failure() {
            Some(failure) => Err(Status::internal(failure)),
            None => self.require_or_forbid(user, asked),
        }
    }

    /// Turns any refusal into a 403.
    pub(super) fn require_or_forbid(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        let Some(Objections { remarks, failures }) = self.objections() else { return Ok(()) };
        let mut refusal = asked.refusal(user);
        refusal.message.extend(failures.iter().flat_map(|failure| [": ", failure]));
        if !remarks.is_empty() {
            refusal.message.extend([": ", &remarks.join("\n")]);
        }
        Err(refusal)
    }

    fn objections(&self) -> Option<&Objections> {
        match &self.ground {
            Ground::Unmatched(objections) | Ground::Denied(objections) => Some(objections),
            Ground::Unbound | Ground::Bound(_) | Ground::Vouched(_) => None,
        }
    }
}
