//! Routes that take a POST and store nothing under its name: bindings, evictions, tokens and reviews.

use futures_util::future::BoxFuture;
use roadstead_model::{GroupResource, Value};

use crate::{Answer, Api, Call, Result, Target};

/// Carries out a request whose body has been decoded, defaulted and admitted.
pub(crate) type Action = for<'a> fn(&'a Api, &'a Call, &'a Target, Value) -> BoxFuture<'a, Result<Answer>>;

/// By group, resource and subresource.
const ACTIONS: &[(&str, &str, &str, Action)] = &[];

pub(crate) fn find(resource: &GroupResource, subresource: &str) -> Option<Action> {
    ACTIONS.iter().find(|entry| resource.is(entry.0, entry.1) && entry.2 == subresource).map(|entry| entry.3)
}
