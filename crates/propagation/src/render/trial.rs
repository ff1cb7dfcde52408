//! Trying a policy's overrides on a cluster before the policy is placed there.

use roadstead_model::{Str, Value};
use roadstead_store::{Key, Record, stored};

use super::RenderInputs;
use super::expressions::{Evaluator, cluster_variable};
use crate::hub::{HubView, PolicyClaim};
use crate::ledger::Shares;
use crate::policy::ParsedPolicy;

/// A policy with its sources, read once for all the clusters that it is tried on.
pub(crate) struct Trial<'a> {
    hub: &'a HubView,
    policy: &'a ParsedPolicy,
    sources: Vec<(PolicyClaim, Key, Value)>,
}

impl<'a> Trial<'a> {
    /// Sources that need a conversion are left out, since that may call a webhook.
    pub fn new(hub: &'a HubView, policy: &'a ParsedPolicy) -> Self {
        let read = |record: Record| {
            let mut claim = hub.claims(&record).into_iter().find(|claim| claim.policy.uid == policy.uid)?;
            // Choosing among keepers would ask for the placement that is being worked out.
            claim.sharers.clear();
            let mut object = stored::decode(&record).ok().filter(|_| claim.resource.is_verbatim(&record))?;
            claim.resource.form.stamp(&mut object);
            Some((claim, record.key().clone(), object))
        };
        let sources = match policy.overrides.is_empty() {
            true => Vec::new(),
            false => hub.candidates(policy).filter_map(read).collect(),
        };
        Self { hub, policy, sources }
    }

    /// Whether a copy of each source can be made for a cluster.
    pub fn renders_on(&self, cluster: &Str) -> bool {
        let Some(record) = self.hub.cluster(cluster) else { return false };
        self.sources.iter().all(|(claim, key, object)| {
            let inputs = RenderInputs::new(self.hub, claim.clone(), vec![record.clone()], Shares::new());
            inputs.render(key, object).copies.values().all(Result::is_ok)
        })
    }

    /// Whether the expressions that read only the Cluster have values too. That shows before there is any source, and
    /// a policy often comes first in its file.
    pub fn suits(&self, cluster: &Str) -> bool {
        let Some(record) = self.hub.cluster(cluster) else { return false };
        let has_values = || {
            let variable = cluster_variable(record, self.hub.allows(&self.policy.author, "get", record.key()));
            let overrides = self.policy.overrides.iter().filter(|it| it.selects_cluster(record));
            let mut expressions = overrides.flat_map(|it| it.expressions()).filter(|it| !it.reads_object());
            let mut evaluator = Evaluator::new();
            expressions.all(|expression| evaluator.evaluate(0, expression, &variable, &Value::Null).is_ok())
        };
        (!self.policy.has_expressions() || has_values()) && self.renders_on(cluster)
    }
}
