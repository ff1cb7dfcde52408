//! Acting as somebody else, by the `Impersonate-…` headers.

use std::sync::Arc;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use roadstead_model::{Status, Str, User};

use super::{Attributes, Authorizer};
use crate::Result;
use crate::authn::{authenticated, service_account};

const HEADER_PREFIX: &str = "impersonate-";
const GROUP: &str = "authentication.k8s.io";

impl Authorizer {
    /// The user whom the headers ask to act as, if they do and the caller may impersonate each part of that user.
    pub fn impersonate(&self, caller: &User, headers: &HeaderMap) -> Result<Option<Arc<User>>> {
        let mut user = asked_for(headers)?;
        if user.name.is_empty() {
            // kube-apiserver answers 500 too.
            let is_partial = user != User::default();
            return if is_partial { Err(Status::internal("impersonation needs Impersonate-User")) } else { Ok(None) };
        }
        let allow = |part: Attributes<'_>| self.authorize(caller, &Attributes { verb: "impersonate", ..part });
        let core = |resource, name| Attributes { resource, name, ..Attributes::default() };
        let detail = |resource, name| Attributes { group: GROUP, version: "v1", ..core(resource, name) };
        let account = service_account::account_of(&user.name);
        allow(match account {
            Some((namespace, name)) => Attributes { namespace, ..core("serviceaccounts", name) },
            None => core("users", &user.name),
        })?;
        for group in &user.groups {
            allow(core("groups", group))?;
        }
        for (key, values) in &user.extra {
            values
                .iter()
                .try_for_each(|value| allow(Attributes { subresource: key, ..detail("userextras", value) }))?;
        }
        if !user.uid.is_empty() {
            allow(detail("uids", &user.uid))?;
        }

        if let Some((namespace, name)) = account.filter(|_| user.groups.is_empty()) {
            user.groups = service_account::user(namespace, name).groups;
        }
        if user.name == User::ANONYMOUS && !user.is_in(User::UNAUTHENTICATED) {
            user.groups.push(User::UNAUTHENTICATED.into());
        }
        Ok(Some(authenticated(Arc::new(user))))
    }
}

fn asked_for(headers: &HeaderMap) -> Result<User> {
    let mut user = User::default();
    for (header, value) in headers {
        let Some(part) = header.as_str().strip_prefix(HEADER_PREFIX) else { continue };
        let text = Str::from_utf8(value).map_err(|_| Status::bad_request(format_args!("{header} is not UTF-8")))?;
        match (part, part.strip_prefix("extra-")) {
            ("user", _) if user.name.is_empty() => user.name = text,
            ("uid", _) if user.uid.is_empty() => user.uid = text,
            ("group", _) => user.groups.push(text),
            (_, Some(key)) => {
                user.extra.entry(percent_decode_str(key).decode_utf8_lossy().into()).or_default().push(text)
            }
            _ => {}
        }
    }
    Ok(user)
}
