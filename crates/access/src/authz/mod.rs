//! Who may do what.
//!
//! A request goes along a chain of authorizers until one allows or denies it. Only a webhook can deny, and only a webhook
//! can take time. So each question has two forms: [`Authorizer::consult`] for code that can await, and
//! [`Authorizer::decide`] for code that cannot, which waits off the threads that serve I/O.

mod aside;
mod cel;
mod chain;
mod config;
mod decision;
mod impersonation;
mod implicit;
mod modes;
pub mod node;
pub mod rbac;
mod rules_review;
mod webhook;

use std::fmt::Write;
use std::pin::pin;

use arc_swap::ArcSwap;
use roadstead_model::{Clock, Features, Gate, GroupResource, Status, User};
use roadstead_store::Store;

use self::chain::Link;
pub use self::chain::{Chain, Settings};
pub use self::decision::Decision;
use self::decision::{Ground, Objections};
pub use self::impersonation::Impersonation;
pub use self::implicit::{ImplicitGrant, OwnObjects};
pub use self::modes::{Mode, Modes};
use self::node::NodeAuthorizer;
pub use self::webhook::ReviewVersion;
use crate::Result;
use crate::config_file::ConfigFile;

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
    /// The `labelSelector` of a request for a collection.
    pub label_selector: &'a str,
    /// The URL's path.
    pub path: &'a str,
}

impl Attributes<'_> {
    /// Whether this is about a path that is no resource.
    fn is_path(&self) -> bool {
        self.resource.is_empty() && !self.path.is_empty()
    }

    /// What a GET that opens a terminal or a port in a pod needs besides: `create`, as the POST that does the same.
    pub fn implied_creation(&self, features: Features) -> Option<Self> {
        let opens_stream = (self.verb, self.group, self.resource) == ("get", "", "pods")
            && matches!(self.subresource, "attach" | "exec" | "portforward");
        let applies = opens_stream && features.is_on(Gate::AuthorizePodWebsocketUpgradeCreatePermission);
        applies.then_some(Self { verb: "create", ..*self })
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

/// Tells what a user may do. Each decision reflects every write that this server has acknowledged.
pub struct Authorizer {
    links: ArcSwap<Vec<Link>>,
    /// The modes at the start. A reload changes none but [`Mode::Webhook`].
    modes: Modes,
    config_file: Option<ConfigFile>,
    implicit: Vec<ImplicitGrant>,
    bindings: rbac::BindingIndex,
    nodes: NodeAuthorizer,
    store: Store,
    features: Features,
    clock: Clock,
}

impl Authorizer {
    /// An authorizer that reads roles, bindings and nodes' pods from this store.
    pub fn new(chain: Chain, implicit: Vec<ImplicitGrant>, store: Store, features: Features, clock: Clock) -> Self {
        Self {
            modes: chain.modes(),
            links: ArcSwap::from_pointee(chain.links),
            config_file: chain.file,
            implicit,
            bindings: rbac::BindingIndex::default(),
            nodes: NodeAuthorizer::new(features),
            store,
            features,
            clock,
        }
    }

    /// Succeeds if the user may do this. Otherwise it is a 403, or a 500 if a webhook has failed.
    pub fn authorize(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.decide(user, asked).require(user, asked)
    }

    /// Asks each authorizer in turn until one allows or denies, and then the implicit grants.
    pub async fn consult(&self, user: &User, asked: &Attributes<'_>) -> Decision {
        let decision = self.consult_modes(user, asked).await;
        if decision.is_allowed() || decision.is_denied() {
            return decision;
        }
        let snapshot = self.store.snapshot();
        let allows = |grant: &ImplicitGrant| {
            grant.allows(user, asked, &snapshot) && self.has_role_for(grant, user, asked.namespace)
        };
        if self.implicit_grants(user).any(allows) {
            return Ground::Unbound.into();
        }
        decision
    }

    /// [Consults](Self::consult) the authorizers from code that cannot await. Hold no lock across it, since the caller
    /// stands still while a webhook is called.
    pub fn decide(&self, user: &User, asked: &Attributes<'_>) -> Decision {
        wait_for(self.consult(user, asked))
    }

    /// The decision without the implicit grants.
    pub fn decide_by_modes(&self, user: &User, asked: &Attributes<'_>) -> Decision {
        wait_for(self.consult_modes(user, asked))
    }

    /// For a request that is allowed only for the user's own objects: which those are.
    pub fn confinement(&self, user: &User, asked: &Attributes<'_>) -> Option<OwnObjects> {
        let own = self.implicit_grants(user).find_map(|grant| grant.own_objects(user, asked))?;
        (!self.decide_by_modes(user, asked).is_allowed()).then_some(own)
    }

    fn implicit_grants(&self, user: &User) -> impl Iterator<Item = &ImplicitGrant> {
        self.implicit.iter().filter(|grant| grant.is_held_by(user, self.modes.has(Mode::Rbac)))
    }

    /// Whether a user is bound, in a namespace, to the role that a grant goes with, if it goes with one.
    fn has_role_for(&self, grant: &ImplicitGrant, user: &User, namespace: &str) -> bool {
        grant.role().is_none_or(|role| self.policy().is_bound_to(user, role, namespace))
    }

    async fn consult_modes(&self, user: &User, asked: &Attributes<'_>) -> Decision {
        if user.is_in(User::MASTERS) {
            return Ground::Unbound.into();
        }
        if asked.is_path() && asked.path == BACKUP_PATH {
            let everything = Attributes { verb: "list", group: "*", resource: "*", ..Attributes::default() };
            if !Decision::from(self.walk(user, &everything).await).is_allowed() {
                return Ground::Unmatched(Objections::remark("a backup needs the right to list every resource")).into();
            }
        }
        self.walk(user, asked).await.into()
    }

    async fn walk(&self, user: &User, asked: &Attributes<'_>) -> Ground {
        let links = self.links.load();
        let mut objections = Objections::default();
        for link in links.iter() {
            let ground = match link {
                Link::Local(mode) => self.ask_local(*mode, user, asked),
                // The server's own writers go by their roles under every chain, since none is meant to stop them.
                Link::Webhook(_) if user.is_built_in => continue,
                Link::Webhook(webhook) => Box::pin(webhook.consult(user, asked, &self.clock)).await,
            };
            match ground {
                Ground::Unmatched(own) => objections.add(own),
                last_word => return last_word,
            }
        }
        if user.is_built_in && !self.modes.has(Mode::Rbac) {
            return self.ask_local(Mode::Rbac, user, asked);
        }
        Ground::Unmatched(objections)
    }

    fn ask_local(&self, mode: Mode, user: &User, asked: &Attributes<'_>) -> Ground {
        let outcome = match mode {
            Mode::AlwaysAllow => Ok(Ground::Unbound),
            Mode::AlwaysDeny => Err(Some("Everything is forbidden.".into())),
            Mode::Node => match node::name_of(user) {
                Some(name) => self.nodes.authorize(&self.store.snapshot(), name, asked).map(|()| Ground::Unbound),
                None => Err(None),
            },
            Mode::Rbac => self.policy().authorize(user, asked).map(Ground::Bound),
            Mode::Webhook => Err(None),
        };
        outcome.unwrap_or_else(|remark| {
            Ground::Unmatched(Objections { remarks: Vec::from_iter(remark), failures: Vec::new() })
        })
    }

    /// The roles and bindings as they are now.
    pub fn policy(&self) -> rbac::Rbac {
        self.bindings.policy(&self.store)
    }
}

/// A decision that cannot be waited for is a denial whatever the failure policy says, or whoever can keep the server
/// busy could get past a webhook.
fn wait_for(decision: impl Future<Output = Decision>) -> Decision {
    aside::finish(pin!(decision)).unwrap_or_else(|why| Ground::Denied(Objections::failure(why)).into())
}

/// What an authorizer that does not allow a request has to say about it.
type Remark = Option<String>;
