//! Which webhooks are in force for a write.

use std::sync::Arc;

use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_api::webhook::WebhookUsers;
use roadstead_kinds::admissionregistration::{is_review, reviews_named_by};
use roadstead_model::{Features, Gate, Value};

use super::{Webhook, compile};
use crate::dynamic::compiled::{CompiledCache, CompiledSet};
use crate::dynamic::{GROUP, Sort, manifests};

/// The mutating webhooks, or the validating ones.
pub(super) struct WebhookSource {
    sort: &'static Sort,
    configurations: CompiledCache<Vec<Webhook>>,
    skips_reviews: bool,
}

/// The configurations of static manifests, and then the stored ones.
pub(super) struct WebhooksInForce([Option<CompiledSet<Vec<Webhook>>>; 2]);

impl WebhookSource {
    pub fn new(sort: &'static Sort, users: Arc<WebhookUsers>, features: Features) -> Self {
        let skips_reviews = features.is_on(Gate::ExcludeAdmissionWebhookVirtualResources);
        let configurations = CompiledCache::new(&sort.kinds[0], move |configuration| {
            if skips_reviews {
                log_idle_rules(configuration);
            }
            compile(configuration, &users)
        });
        Self { sort, configurations, skips_reviews }
    }

    pub fn applies(&self, request: &Request<'_>) -> bool {
        let name = &request.target.resource.name;
        if self.skips_reviews && is_review(&name.group, &name.resource) {
            return false;
        }
        manifests::in_force(request, self.sort).is_some()
            || (self.configurations.has_any(request) && !configures_admission(request))
    }

    pub fn at(&self, request: &Request<'_>) -> Result<WebhooksInForce> {
        let from_files = manifests::in_force(request, self.sort).map(|files| self.configurations.among(&files));
        let stored = if configures_admission(request) { None } else { self.configurations.at(request)? };
        Ok(WebhooksInForce([from_files, stored]))
    }
}

impl WebhooksInForce {
    /// Each webhook, in the order of their calls.
    pub fn list(&self) -> Vec<&Webhook> {
        let configurations = self.0.iter().flatten().flat_map(|set| set.iter());
        configurations.flat_map(|configuration| configuration.iter()).collect()
    }
}

/// No stored webhook sees the objects that configure admission, so a broken one can always be removed.
fn configures_admission(request: &Request<'_>) -> bool {
    request.target.resource.name.group == GROUP
}

/// A configuration that was stored before an upgrade has drawn no warning.
fn log_idle_rules(configuration: &Value) {
    let mut rules = configuration["webhooks"].items().iter().flat_map(|webhook| webhook["rules"].items());
    if rules.any(|rule| !reviews_named_by(rule).is_empty()) {
        let name = configuration.name();
        tracing::warn!(?name, "a webhook configuration names token or access reviews, for which it is not called");
    }
}
