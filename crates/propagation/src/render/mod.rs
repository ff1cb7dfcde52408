//! From a source to each cluster's copy: strip, divide, override, mark.

mod expressions;
mod overrides;
mod shares;
mod strip;
#[cfg(test)]
mod tests;
mod trial;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use roadstead_api::Resource;
use roadstead_model::{Str, Value, json, schema};
use roadstead_store::{Key, Record};

pub(crate) use self::expressions::Expression;
use self::expressions::{Evaluator, cluster_variable};
use self::strip::Stripped;
pub(crate) use self::strip::allocated;
pub(crate) use self::trial::Trial;
use crate::hub::{HubView, PolicyClaim, named_by};
use crate::kind::{CLAIMS, RemoteKind, STATEFUL_SETS};
use crate::ledger::Shares;
use crate::policy::ParsedPolicy;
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
    /// The clusters whose copies differ for more than their labels, by name.
    variants: HashMap<Str, Variant>,
}

/// What the hub's rights and its other policies decide about one cluster's copy.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Variant {
    /// The position of its [keeper](PolicyClaim::keepers).
    pub keeper: usize,
    /// Whether the keeper has expressions, and an author who may read the Cluster.
    pub reads_cluster: bool,
}

/// All by which one copy differs from the others of its source. Clusters with the same recipe share a copy.
#[derive(Hash, PartialEq, Eq)]
struct Recipe {
    keeper: usize,
    share: Option<i64>,
    /// The positions of the overrides that apply.
    overrides: Vec<usize>,
    /// A fingerprint of the values of their expressions.
    values: Option<Str>,
}

impl RenderInputs {
    pub fn new(hub: &HubView, claim: PolicyClaim, clusters: Vec<Record>, shares: Shares) -> Self {
        let variants = clusters.iter().map(|cluster| (cluster.key().name.clone(), hub.variant(&claim, cluster)));
        let variants = variants.filter(|(_, variant)| *variant != Variant::default()).collect();
        Self { hub: hub.id().into(), claim, clusters, shares, variants }
    }

    fn variant(&self, cluster: &str) -> Variant {
        self.variants.get(cluster).copied().unwrap_or_default()
    }

    /// The claim by which a cluster's copy is kept.
    pub fn claim_on(&self, cluster: &str) -> &PolicyClaim {
        self.claim.keeper(self.variant(cluster).keeper)
    }

    /// The position of the keeper on each cluster where that is not the first claim.
    pub fn shared(&self) -> HashMap<Str, usize> {
        let shared = self.variants.iter().filter(|(_, variant)| variant.keeper > 0);
        shared.map(|(cluster, variant)| (cluster.clone(), variant.keeper)).collect()
    }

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
        let mut evaluator = Evaluator::new();
        let mut copy_for = |cluster: &Record| {
            let share = match &shares {
                Some(Some(shares)) => shares.get(&cluster.key().name).copied(),
                Some(None) => return Err("every selected cluster has the weight 0".into()),
                None => None,
            };
            let variant = self.variant(&cluster.key().name);
            let policy = &self.claim.keeper(variant.keeper).policy;
            let applies = |at: &usize| policy.overrides[*at].applies(source, cluster);
            let overrides: Vec<_> = (0..policy.overrides.len()).filter(applies).collect();

            let variables = LazyCell::new(|| {
                (cluster_variable(cluster, variant.reads_cluster), with_share(&stripped.whole, &kind, share))
            });
            let mut values = Vec::new();
            for &at in &overrides {
                for expression in policy.overrides[at].expressions() {
                    values.push(evaluator.evaluate(at, expression, &variables.0, &variables.1)?);
                }
            }

            let fingerprint = (!values.is_empty()).then(|| fingerprint::of(values.iter().map(json::to_vec)));
            let make = |recipe: &Recipe| -> Result<_, String> {
                let mut object = self.vary(&stripped, &kind, policy, recipe, &values)?;
                if recipe.share.is_some() && kind.stored_as == STATEFUL_SETS {
                    retain_scaled_claims(&mut object);
                }
                marks::add(&mut object, &self.hub, key, source.uid(), policy);
                Ok(Arc::new(Desired::new(&kind, object)))
            };
            let recipe = Recipe { keeper: variant.keeper, share, overrides, values: fingerprint };
            made.entry(recipe).or_insert_with_key(make).clone()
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
        policy: &ParsedPolicy,
        recipe: &Recipe,
        values: &[Value],
    ) -> Result<Value, String> {
        let shape = &self.claim.resource.form.shape;
        let vary = |object: &Value| {
            overrides::apply(policy, &recipe.overrides, values, shape, with_share(object, kind, recipe.share))
        };
        let whole = vary(&source.whole)?;
        let is_same = |lean: &Value| defaulted(&self.claim.resource, lean) == defaulted(&self.claim.resource, &whole);
        Ok(source.as_written.as_ref().and_then(|lean| vary(lean).ok()).filter(is_same).unwrap_or(whole))
    }
}

fn with_share(object: &Value, kind: &RemoteKind, share: Option<i64>) -> Value {
    let mut object = object.clone();
    if let (Some(path), Some(share)) = (&kind.replicas, share) {
        object.set(path, share);
    }
    object
}

/// A share also shrinks when its replicas move to another cluster, which a member cannot tell from scaling down.
fn retain_scaled_claims(set: &mut Value) {
    if *set.at("spec.persistentVolumeClaimRetentionPolicy.whenScaled") == "Delete" {
        set.set("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Retain");
    }
}

/// All of a source that its copies can have.
pub(crate) fn copied_part(source: &Value) -> Value {
    strip::strip(source).whole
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
        let needs = named_by(&kind.stored_as, &object, &["configmaps", CLAIMS, "secrets", "serviceaccounts"]);
        Self { needs, object, replicas, digest, runs_once }
    }
}
