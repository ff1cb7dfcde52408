//! From a source to each cluster's copy: strip, divide, override, mark.

mod overrides;
mod shares;
mod strip;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use roadstead_api::Resource;
use roadstead_kinds::core::pod::references::names_in;
use roadstead_model::{Str, Value, schema};
use roadstead_store::{Key, Record};

use self::strip::Stripped;
pub(crate) use self::strip::allocated;
use crate::hub::PolicyClaim;
use crate::kind::RemoteKind;
use crate::ledger::Shares;
use crate::{fingerprint, marks};

/// What a source is to be on its clusters.
pub(crate) struct RenderedSource {
    pub kind: Arc<RemoteKind>,
    /// Each cluster's copy, or why none can be made, by the name of the cluster.
    pub copies: BTreeMap<Str, Result<Arc<Desired>, String>>,
    /// Empty unless the source is divided.
    pub shares: Shares,
}

/// One copy. Clusters for which it is the same share it.
pub(crate) struct Desired {
    /// The copy without its replicas, which may be an autoscaler's.
    pub object: Value,
    pub replicas: Option<i64>,
    pub digest: Str,
    /// The objects that its pods mount or name.
    pub needs: Vec<Key>,
    /// Whether it is work that ends, such as a Job.
    pub runs_once: bool,
}

/// What copies are made from, besides their source.
pub(crate) struct RenderInputs {
    pub hub: Str,
    pub claim: PolicyClaim,
    pub clusters: Vec<Record>,
    /// How the source has been divided so far.
    pub shares: Shares,
}

impl RenderInputs {
    pub async fn render_record(&self, source: &Record) -> Result<RenderedSource, String> {
        let object = self.claim.resource.read(source).await.map_err(|error| format!("cannot be read: {error}"))?;
        Ok(self.render(source.key(), &object))
    }

    fn render(&self, key: &Key, source: &Value) -> RenderedSource {
        let policy = &self.claim.policy;
        let kind = Arc::new(RemoteKind::of(&self.claim.resource));
        let weights: Vec<_> = self.clusters.iter().map(|it| (it.key().name.as_str(), policy.weight_of(it))).collect();
        let total = kind.replicas_of(source).filter(|_| policy.divides);
        let shares = total.map(|total| shares::divide(&key.to_string(), total, &weights, &self.shares));

        let stripped = strip::strip(source);
        let mut made = HashMap::new();
        let mut copy_for = |cluster: &Record| {
            let share = match &shares {
                Some(Some(shares)) => shares.get(&cluster.key().name).copied(),
                Some(None) => return Err("every selected cluster has the weight 0".into()),
                None => None,
            };
            let applies = |at: &usize| policy.overrides[*at].applies(source, cluster);
            let overrides: Vec<_> = (0..policy.overrides.len()).filter(applies).collect();
            let make = |(share, overrides): &(Option<i64>, Vec<usize>)| -> Result<_, String> {
                let mut object = self.vary(&stripped, &kind, *share, overrides)?;
                marks::add(&mut object, &self.hub, key, source.uid(), policy);
                Ok(Arc::new(Desired::new(&kind, object)))
            };
            made.entry((share, overrides)).or_insert_with_key(make).clone()
        };
        let copies = self.clusters.iter().map(|cluster| (cluster.key().name.clone(), copy_for(cluster))).collect();
        RenderedSource { kind, copies, shares: shares.flatten().unwrap_or_default() }
    }

    /// Makes one copy from its share and its overrides. Overrides are written for the source as the hub shows it. The
    /// hub's defaults are left out where that gives the same result, so that they are the member's to change.
    fn vary(
        &self,
        source: &Stripped,
        kind: &RemoteKind,
        share: Option<i64>,
        chosen: &[usize],
    ) -> Result<Value, String> {
        let vary = |object: &Value| {
            let mut object = object.clone();
            if let (Some(path), Some(share)) = (&kind.replicas, share) {
                object.set(path, share);
            }
            overrides::apply(&self.claim.policy, chosen, object)
        };
        let whole = vary(&source.whole)?;
        let is_same = |lean: &Value| defaulted(&self.claim.resource, lean) == defaulted(&self.claim.resource, &whole);
        Ok(source.as_written.as_ref().and_then(|lean| vary(lean).ok()).filter(is_same).unwrap_or(whole))
    }
}

/// An object as a server would complete it.
pub(crate) fn defaulted(resource: &Resource, object: &Value) -> Result<Value, String> {
    let form = &resource.form;
    let mut object = object.clone();
    schema::conform(&form.shape, &mut object).map_err(|error| error.to_string())?;
    form.apply_defaults(&mut object);
    schema::canonicalize(&form.shape, &mut object);
    Ok(object)
}

impl Desired {
    fn new(kind: &RemoteKind, mut object: Value) -> Self {
        let replicas = kind.replicas_of(&object);
        if let Some(path) = kind.replicas.as_ref().filter(|_| replicas.is_some()) {
            object.take(path);
        }
        // Without the number, scaling the source does not touch a copy that has an autoscaler.
        let digest =
            fingerprint::of([&*fingerprint::of_value(&object), if replicas.is_some() { "replicas" } else { "" }]);
        object.set_annotation(marks::DIGEST, &digest);
        let runs_once = match kind.stored_as.as_str() {
            "pods" => matches!(object.at("spec.restartPolicy").str(), "Never" | "OnFailure"),
            resource => resource == "jobs.batch",
        };
        Self { needs: needs(kind, &object), object, replicas, digest, runs_once }
    }
}

fn needs(kind: &RemoteKind, object: &Value) -> Vec<Key> {
    let pod = match kind.stored_as.as_str() {
        "pods" => object,
        "cronjobs.batch" => object.at("spec.jobTemplate.spec.template"),
        _ => object.at("spec.template"),
    };
    let mut keys = Vec::new();
    for resource in ["configmaps", "persistentvolumeclaims", "secrets", "serviceaccounts"] {
        keys.extend(names_in(pod, resource).iter().map(|name| Key::new(resource, object.namespace(), name)));
    }
    keys.sort_unstable();
    keys.dedup();
    keys
}
