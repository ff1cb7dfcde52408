//! Routes that take a POST and store nothing under its name: bindings, evictions, tokens and reviews.

mod binding;
mod eviction;
mod manifests;
mod propagation;

use futures_util::future::BoxFuture;
use roadstead_model::{GroupResource, Status, Value};

use crate::authn::reviews::{review_self, review_token};
use crate::authn::service_account::request_token;
use crate::authz::review;
use crate::{Answer, Api, Call, Result, Target};

/// Carries out a request whose body has been decoded, defaulted and admitted.
pub(crate) type Action = for<'a> fn(&'a Api, &'a Call, &'a Target, Value) -> BoxFuture<'a, Result<Answer>>;

/// By group, resource and subresource.
const ACTIONS: &[(&str, &str, &str, Action)] = &[
    ("", "serviceaccounts", "token", |api, call, target, body| Box::pin(request_token(api, call, target, body))),
    ("authentication.k8s.io", "selfsubjectreviews", "", |_, call, target, _| Box::pin(review_self(call, target))),
    ("authentication.k8s.io", "tokenreviews", "", |api, _, _, body| Box::pin(review_token(api, body))),
    ("roadstead.dev", "manifestrequests", "", |api, call, target, body| {
        Box::pin(manifests::generate(api, call, target, body))
    }),
    ("roadstead.dev", "orphanreviews", "", |api, call, target, body| {
        Box::pin(propagation::answer(api, call, target, body))
    }),
    ("roadstead.dev", "propagationplans", "", |api, call, target, body| {
        Box::pin(propagation::answer(api, call, target, body))
    }),
    ("", "bindings", "", binding::bind),
    ("", "pods", "binding", binding::bind),
    ("", "pods", "eviction", eviction::evict),
    (review::GROUP, "localsubjectaccessreviews", "", review::access),
    (review::GROUP, "selfsubjectaccessreviews", "", review::access),
    (review::GROUP, "selfsubjectrulesreviews", "", review::rules),
    (review::GROUP, "subjectaccessreviews", "", review::access),
];

pub(crate) fn find(resource: &GroupResource, subresource: &str) -> Option<Action> {
    ACTIONS.iter().find(|entry| resource.is(entry.0, entry.1) && entry.2 == subresource).map(|entry| entry.3)
}

/// Requires a body that is sent to an object's subresource to have that object's name.
fn names_the_target(target: &Target, body: &Value) -> Result<()> {
    if target.subresource.is_none() || body.name() == target.name {
        return Ok(());
    }
    Err(Status::bad_request(format_args!("name in URL does not match name in {} object", target.form().kind)))
}
