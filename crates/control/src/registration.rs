//! How a feature, or a program that embeds the server, adds a controller.

use std::fmt;
use std::sync::Arc;

use roadstead_access::authz::ImplicitGrant;
use roadstead_api::Builder;
use roadstead_model::{User, Value};

use crate::accounts::user_of;
use crate::{Controller, own_account};

/// The two names by which `--controllers` knows a controller.
#[derive(Clone, Copy, Debug)]
pub struct ControllerName {
    /// The full name, such as `job-controller`. Events and metrics have this one.
    pub name: &'static str,
    /// The short name, such as `job`.
    pub alias: &'static str,
}

impl ControllerName {
    pub(crate) fn is(self, word: &str) -> bool {
        self.name == word || self.alias == word
    }
}

type ControllerFactory = dyn Fn() -> Option<Arc<dyn Controller>> + Send + Sync;

/// A controller under its name, with the rights that it needs.
#[derive(Clone)]
pub struct Registration {
    pub(crate) name: ControllerName,
    pub(crate) user: Arc<User>,
    /// Makes the controller for a leader's term, unless it has nothing to do.
    pub(crate) make: Arc<ControllerFactory>,
    rules: Option<Value>,
}

impl Registration {
    /// A controller that `make` makes anew each time this replica becomes the leader.
    ///
    /// It reads everything, and writes as the service account `roadstead-NAME` of `kube-system`. That account has no
    /// rights until it is [given rules](Self::with_rules) or bound to a role.
    pub fn new<C: Controller + 'static>(name: &'static str, make: impl Fn() -> C + Send + Sync + 'static) -> Self {
        let make = move || Some(Arc::new(make()) as Arc<dyn Controller>);
        Self::as_user(ControllerName { name, alias: name }, own_account(name), Arc::new(make))
    }

    /// A controller of kube-controller-manager that a feature has. It writes as the account that it has there, whose role
    /// is among the standard ones.
    pub fn of_kubernetes<C: Controller + 'static>(name: ControllerName, make: fn() -> C) -> Self {
        let make = move || Some(Arc::new(make()) as Arc<dyn Controller>);
        Self::as_user(name, user_of(name.name), Arc::new(make))
    }

    /// Only the name, for a feature that runs its own task if `--controllers` includes it.
    pub fn name_only(name: ControllerName) -> Self {
        Self::as_user(name, own_account(name.name), Arc::new(|| None))
    }

    pub(crate) fn as_user(name: ControllerName, user: Arc<User>, make: Arc<ControllerFactory>) -> Self {
        Self { name, user, make, rules: None }
    }

    /// Its names.
    pub fn name(&self) -> ControllerName {
        self.name
    }

    /// Gives it a second name in `--controllers`.
    #[must_use]
    pub fn with_alias(mut self, alias: &'static str) -> Self {
        self.name.alias = alias;
        self
    }

    /// Lets it do what these `rules` of a ClusterRole allow. No role is stored, and a real service account of the same
    /// name gains nothing.
    #[must_use]
    pub fn with_rules(self, rules: Value) -> Self {
        Self { rules: Some(rules), ..self }
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name.name)
    }
}

/// The controllers that have been registered with a [`Builder`].
#[derive(Default)]
pub(crate) struct Registered {
    pub controllers: Vec<Registration>,
    /// Whether `install` has already chosen among them.
    pub is_closed: bool,
}

/// Adds a controller to those that [`install`](crate::install) chooses from.
///
/// # Panics
///
/// If `install` has already run, since the controller would never start.
pub fn register(builder: &mut Builder, registration: Registration) {
    if let Some(rules) = &registration.rules {
        builder.grant(ImplicitGrant::to_identity(&registration.user, rules.clone()));
    }
    let registered = builder.extension_mut::<Registered>();
    let name = registration.name.name;
    assert!(!registered.is_closed, "{name} must be registered before `roadstead_control::install`");
    registered.controllers.push(registration);
}
