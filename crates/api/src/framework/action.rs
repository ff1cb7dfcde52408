//! Routes that take a POST and store nothing under its name, such as bindings, evictions and reviews.

use futures_util::future::BoxFuture;
use roadstead_model::{GroupResource, Value};

use super::{Api, Call};
use crate::Result;
use crate::target::{Answer, Target};

/// Carries out a request whose body has been decoded, defaulted and admitted.
pub type Action = for<'a> fn(&'a Api, &'a Call, &'a Target, Value) -> BoxFuture<'a, Result<Answer>>;

/// The actions of one API, by resource and subresource.
#[derive(Default)]
pub(super) struct Actions {
    routes: Vec<(GroupResource, &'static str, Action)>,
}

impl Actions {
    pub fn add(&mut self, resource: GroupResource, subresource: &'static str, action: Action) {
        self.routes.push((resource, subresource, action));
    }

    /// The subresources of a resource that have an action.
    pub fn below(&self, resource: &GroupResource) -> Vec<&'static str> {
        let own = self.routes.iter().filter(|(known, below, _)| known == resource && !below.is_empty());
        own.map(|(_, below, _)| *below).collect()
    }

    pub fn find(&self, resource: &GroupResource, subresource: &str) -> Option<Action> {
        let mut routes = self.routes.iter();
        let (.., action) = routes.find(|(known, below, _)| known == resource && *below == subresource)?;
        Some(*action)
    }
}

impl Api {
    pub(crate) fn action(&self, target: &Target) -> Option<Action> {
        self.shared.actions.find(&target.resource.name, target.subresource_name())
    }
}
