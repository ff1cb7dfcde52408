//! Acting as somebody else, by the `Impersonate-…` headers.

mod constrained;

use std::sync::Arc;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use roadstead_model::{Gate, Status, Str, User};

use self::constrained::Mode;
use super::{Attributes, Authorizer};
use crate::Result;
use crate::authn::{authenticated, service_account};

const HEADER_PREFIX: &str = "impersonate-";
const GROUP: &str = "authentication.k8s.io";

/// The user as whom a caller has been allowed to act.
pub struct Impersonation {
    /// The user whose rights count.
    pub user: Arc<User>,
    /// The verb of the constrained mode that has allowed it, such as `impersonate:user-info`. `None` for the plain verb.
    pub constraint: Option<&'static str>,
}

/// Asks for a caller's rights one after the other.
struct Rights<'a> {
    authorizer: &'a Authorizer,
    caller: &'a User,
    /// How many have been granted so far.
    granted: usize,
}

impl Rights<'_> {
    async fn require(&mut self, asked: &Attributes<'_>) -> Result<()> {
        self.authorizer.consult(self.caller, asked).await.require_or_forbid(self.caller, asked)?;
        self.granted += 1;
        Ok(())
    }

    /// The 403 for what no grant can allow.
    fn refusal(&self, asked: &Attributes<'_>, why: &str) -> Status {
        let mut refusal = asked.refusal(self.caller);
        refusal.message.extend([": ", why]);
        refusal
    }
}

impl Authorizer {
    /// The user whom the headers ask to act as, if they do. Nothing is authorized yet.
    pub fn wanted_user(&self, headers: &HeaderMap) -> Result<Option<User>> {
        let user = asked_for(headers)?;
        if !user.name.is_empty() {
            return Ok(Some(user));
        }
        let why = "impersonation needs Impersonate-User";
        match user == User::default() {
            true => Ok(None),
            false if self.features.is_on(Gate::ConstrainedImpersonation) => Err(Status::bad_request(why)),
            // kube-apiserver answers 500 too.
            false => Err(Status::internal(why)),
        }
    }

    /// Lets the caller act as the [wanted](Self::wanted_user) user for a request that amounts to these `actions`. One
    /// constrained mode must allow them all, unless the caller has the plain verb `impersonate`.
    pub async fn impersonate(&self, caller: &User, wanted: &User, actions: &[Attributes<'_>]) -> Result<Impersonation> {
        let modes = match self.features.is_on(Gate::ConstrainedImpersonation) {
            true => Mode::candidates(caller, wanted),
            false => Vec::new(),
        };

        let mut refusals = Vec::new();
        for mode in modes {
            let seen = mode.caller_as_seen(caller);
            let mut rights = Rights { authorizer: self, caller: &seen, granted: 0 };
            match mode.check(&mut rights, wanted, actions).await {
                Ok(()) => return Ok(completed(wanted, Some(mode))),
                Err(refusal) => refusals.push((rights.granted, refusal)),
            }
        }

        let mut rights = Rights { authorizer: self, caller, granted: 0 };
        let Err(refusal) = check_unconstrained(&mut rights, wanted).await else { return Ok(completed(wanted, None)) };

        // The mode that got furthest is the one that the caller's roles are written for. Of equals, the first counts.
        let mut furthest = (rights.granted, refusal);
        for earlier in refusals.into_iter().rev() {
            if earlier.0 >= furthest.0 {
                furthest = earlier;
            }
        }
        Err(furthest.1)
    }
}

/// Requires the verb `impersonate` on each part of the user.
async fn check_unconstrained(rights: &mut Rights<'_>, wanted: &User) -> Result<()> {
    let verb = "impersonate";
    let core = Attributes { verb, ..Attributes::default() };
    let named = match service_account::account_of(&wanted.name) {
        Some((namespace, name)) => Attributes { resource: "serviceaccounts", namespace, name, ..core },
        None => Attributes { resource: "users", name: &wanted.name, ..core },
    };
    rights.require(&named).await?;

    for group in &wanted.groups {
        rights.require(&Attributes { resource: "groups", name: group, ..core }).await?;
    }
    for (key, values) in &wanted.extra {
        for value in values {
            rights.require(&Attributes { subresource: key, ..identity(verb, "userextras", value) }).await?;
        }
    }
    if !wanted.uid.is_empty() {
        rights.require(&identity(verb, "uids", &wanted.uid)).await?;
    }
    Ok(())
}

/// A part of an identity, as a resource of `authentication.k8s.io`.
fn identity<'a>(verb: &'a str, resource: &'a str, name: &'a str) -> Attributes<'a> {
    Attributes { verb, group: GROUP, version: "v1", resource, name, ..Attributes::default() }
}

/// Adds the groups that go with the user's name.
fn completed(wanted: &User, mode: Option<Mode<'_>>) -> Impersonation {
    let mut user = wanted.clone();
    if let Some((namespace, name)) = service_account::account_of(&wanted.name).filter(|_| wanted.groups.is_empty()) {
        user.groups = service_account::user(namespace, name).groups;
    }
    if mode.is_some_and(Mode::is_about_nodes) {
        user.groups.push("system:nodes".into());
    }
    if user.name == User::ANONYMOUS && !user.is_in(User::UNAUTHENTICATED) {
        user.groups.push(User::UNAUTHENTICATED.into());
    }
    Impersonation { user: authenticated(Arc::new(user)), constraint: mode.map(Mode::verb) }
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
