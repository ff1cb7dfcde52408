//! The `authorizer` variable, by which expressions ask who may do what.

use crate::{Str, User};

pub(super) const AUTHORIZER: &str = "authorizer";
pub(super) const REQUEST_RESOURCE: &str = "authorizer.requestResource";

/// Answers the `check` function.
pub trait Authorizer {
    /// Whether `user` may apply `verb` to what `access` names.
    fn check(&self, user: &User, verb: &str, access: &Access) -> Decision;
}

/// What a check is about. Parts that the expression did not give are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// A URL's path, if the check is not about a resource; nothing else is set then.
    pub path: Option<Str>,
    /// The API group.
    pub group: Str,
    /// The resource, such as `pods`.
    pub resource: Str,
    /// The subresource, such as `status`.
    pub subresource: Str,
    /// The namespace.
    pub namespace: Str,
    /// The object's name.
    pub name: Str,
    /// A field selector, not yet parsed.
    pub field_selector: Str,
    /// A label selector, not yet parsed.
    pub label_selector: Str,
}

/// The answer to a check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// Whether it is allowed.
    pub allowed: bool,
    /// Why, for people.
    pub reason: String,
    /// What went wrong while deciding.
    pub error: Option<String>,
}

/// An authorization check that an expression is putting together.
#[derive(Clone)]
pub(super) struct PendingCheck<'a> {
    pub authorizer: &'a dyn Authorizer,
    pub user: &'a User,
    /// Whom to ask about instead of `user`.
    pub service_account: Option<User>,
    pub access: Access,
}
