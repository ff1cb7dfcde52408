//! Who may do what.

mod cel;
mod impersonation;
mod implicit;
mod modes;
pub mod node;
pub mod rbac;
mod rules_review;

use std::fmt::Write;

use roadstead_model::{GroupResource, Status, User};
use roadstead_store::{Record, Store};

pub use implicit::{ImplicitGrant, OwnObjects};
pub use modes::{Mode, Modes};

use crate::Result;

/// Where a server sends a backup of its store. A grant of this path is not enough, because roles for monitoring often allow
/// `get` on every path.
pub const BACKUP_PATH: &str = "/backup";

/// What a caller wants to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    /// `get`, `list`, `create` and so on; for a path that is no resource, the HTTP method in lower case.
    pub verb: &'a str,
    /// The API group.
    pub group: &'a str,
    /// The API version.
    pub version: &'a str,
    /// The plural; empty for a path that is no resource.
    pub resource: &'a str,
    /// The subresource, if any.
    pub subresource: &'a str,
    /// The namespace, if any. A Namespace lies in itself.
    pub namespace: &'a str,
    /// The object's name, also when a list's field selector fixes it.
    pub name: &'a str,
    /// The `fieldSelector` of a request for a collection.
    pub field_selector: &'a str,
    /// The URL's path.
    pub path: &'a str,
}

impl Attributes<'_> {
    /// Whether this is about a path that is no resource.
    fn is_path(&self) -> bool {
        self.resource.is_empty() && !self.path.is_empty()
    }

    /// The 403 for this request.
    pub fn refusal(&self, user: &User) -> Status {
        let mut why = format!("User {:?} cannot {} ", user.name, self.verb);
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        let resource =
            format!("resource {:?} in API group {:?}", [self.resource, slash, self.subresource].concat(), self.group);
        match (self.resource, self.namespace) {
            ("", _) => write!(why, "path {:?}", self.path),
            (_, "") => write!(why, "{resource} at the cluster scope"),
            (_, namespace) => write!(why, "{resource} in the namespace {namespace:?}"),
        }
        .expect("a string accepts every write");
        Status::forbidden(&GroupResource::new(self.group, self.resource), self.name, why)
    }
}

/// Whether a request is allowed. The reason is put into words only on demand.
#[derive(Clone, Debug)]
pub struct Decision {
    ground: Ground,
}

#[derive(Clone, Debug)]
enum Ground {
    /// Allowed with no binding: to `system:masters`, to a node, or to everyone.
    Unbound,
    /// Allowed by this binding.
    Bound(Record),
    /// Refused, with what the authorizers had to say.
    Refused(Vec<String>),
}

impl From<Ground> for Decision {
    fn from(ground: Ground) -> Self {
        Self { ground }
    }
}

impl Decision {
    /// Whether the request may go ahead.
    pub fn is_allowed(&self) -> bool {
        !matches!(self.ground, Ground::Refused(_))
    }

    /// Why, as access reviews and the audit annotation `authorization.k8s.io/reason` have it. Often empty.
    pub fn reason(&self, user: &User) -> String {
        match &self.ground {
            Ground::Unbound => String::new(),
            Ground::Bound(binding) => rbac::explain(binding, user),
            Ground::Refused(remarks) => remarks.join("\n"),
        }
    }

    /// Turns a refusal into the 403 for the request that was decided.
    pub fn require(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        let Ground::Refused(remarks) = &self.ground else { return Ok(()) };
        let mut refusal = asked.refusal(user);
        refusal.message.extend(remarks.iter().flat_map(|remark| [": ", remark]));
        Err(refusal)
    }
}

/// Tells what a user may do. Each decision reflects every write that this server has acknowledged.
pub struct Authorizer {
    modes: Modes,
    implicit: Vec<ImplicitGrant>,
    bindings: rbac::BindingIndex,
    store: Store,
}

impl Authorizer {
    /// An authorizer that reads roles, bindings and nodes' pods from this store.
    pub fn new(modes: Modes, implicit: Vec<ImplicitGrant>, store: Store) -> Self {
        Self { modes, implicit, bindings: rbac::BindingIndex::default(), store }
    }

    /// Succeeds if the user may do this, and is a 403 otherwise.
    pub fn authorize(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.decide(user, asked).require(user, asked)
    }

    /// Asks each mode in turn until one allows, and then the implicit grants.
    pub fn decide(&self, user: &User, asked: &Attributes<'_>) -> Decision {
        let decision = self.decide_by_modes(user, asked);
        if decision.is_allowed() {
            return decision;
        }
        let snapshot = self.store.snapshot();
        if self.implicit_grants(user).any(|grant| grant.allows(user, asked, &snapshot)) {
            return Ground::Unbound.into();
        }
        decision
    }

    /// For a request that is allowed only for the user's own objects: which those are.
    pub fn confinement(&self, user: &User, asked: &Attributes<'_>) -> Option<OwnObjects> {
        let own = self.implicit_grants(user).find_map(|grant| grant.own_objects(user, asked))?;
        (!self.decide_by_modes(user, asked).is_allowed()).then_some(own)
    }

    fn implicit_grants(&self, user: &User) -> impl Iterator<Item = &ImplicitGrant> {
        self.implicit.iter().filter(|grant| grant.is_held_by(user, self.modes.has(Mode::Rbac)))
    }

    /// The decision without the implicit grants.
    pub fn decide_by_modes(&self, user: &User, asked: &Attributes<'_>) -> Decision {
        if user.is_in(User::MASTERS) {
            return Ground::Unbound.into();
        }
        let everything = Attributes { verb: "list", group: "*", resource: "*", ..Attributes::default() };
        if asked.is_path() && asked.path == BACKUP_PATH && !self.decide_by_modes(user, &everything).is_allowed() {
            return Ground::Refused(vec!["a backup needs the right to list every resource".into()]).into();
        }

        // The server's own writers have their roles under every mode, since no mode is meant to stop them.
        let modes = &self.modes;
        let own_roles = (user.is_built_in && !modes.has(Mode::Rbac)).then_some(Mode::Rbac);

        let mut remarks = Vec::new();
        for mode in modes.iter().chain(own_roles) {
            let outcome = match mode {
                Mode::AlwaysAllow => Ok(Ground::Unbound),
                Mode::AlwaysDeny => Err(Some("Everything is forbidden.".into())),
                Mode::Node => match node::name_of(user) {
                    Some(name) => node::authorize(&self.store.snapshot(), name, asked).map(|()| Ground::Unbound),
                    None => continue,
                },
                Mode::Rbac => self.policy().authorize(user, asked).map(Ground::Bound),
            };
            match outcome {
                Ok(ground) => return ground.into(),
                Err(remark) => remarks.extend(remark),
            }
        }
        Ground::Refused(remarks).into()
    }

    /// The roles and bindings as they are now.
    pub fn policy(&self) -> rbac::Rbac {
        self.bindings.policy(&self.store)
    }
}

/// What an authorizer that does not allow a request has to say about it.
type Remark = Option<String>;
