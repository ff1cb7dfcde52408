//! The variable `authorizer` of CEL expressions.

use roadstead_model::User;
use roadstead_model::cel::{self, Access, Decision};

use super::{Attributes, Authorizer};

impl cel::Authorizer for Authorizer {
    fn check(&self, user: &User, verb: &str, access: &Access) -> Decision {
        let asked = Attributes {
            verb,
            group: &access.group,
            version: "*",
            resource: &access.resource,
            subresource: &access.subresource,
            namespace: &access.namespace,
            name: &access.name,
            field_selector: &access.field_selector,
            label_selector: &access.label_selector,
            path: access.path.as_deref().unwrap_or_default(),
        };
        let decision = self.decide(user, &asked);
        Decision { allowed: decision.is_allowed(), reason: decision.reason(user), error: decision.failure() }
    }
}
