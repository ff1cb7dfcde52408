//! What other objects have to say about whether one has settled.

use roadstead_api::{Api, Builder};
use roadstead_kinds::settled::{self, Goal, Standing};
use roadstead_model::Value;
use roadstead_store::{Key, Record, Scope, Snapshot, stored};

const CLAIMS: &str = "persistentvolumeclaims";
const CLASSES: &str = "storageclasses.storage.k8s.io";

/// A feature's rule for whether objects are ready, beyond their own status. Waits and Operations ask it.
pub trait Readiness: Send + Sync {
    /// How far an object is from being ready, given how far it is by its own status.
    fn standing(&self, api: &Api, snapshot: &Snapshot, object: &Record, own: Standing) -> Standing;

    /// The records whose changes can alter the [standing](Self::standing) of the object under `key`.
    fn decided_by(&self, key: &Key) -> Option<Scope>;
}

#[derive(Default)]
struct ReadinessRules {
    rules: Vec<Box<dyn Readiness>>,
}

/// Gives a feature a say in whether objects are ready.
pub fn add_readiness(builder: &mut Builder, rule: impl Readiness + 'static) {
    builder.extension_mut::<ReadinessRules>().rules.push(Box::new(rule));
}

fn rules(api: &Api) -> impl Iterator<Item = &dyn Readiness> {
    let added = api.extension::<ReadinessRules>().into_iter().flat_map(|added| &added.rules).map(Box::as_ref);
    std::iter::once(&FirstConsumer as &dyn Readiness).chain(added)
}

/// How far an object is from a goal, given how far it is by its own status.
pub(crate) fn standing(api: &Api, snapshot: &Snapshot, object: &Record, goal: &Goal, own: Standing) -> Standing {
    if *goal != Goal::Ready {
        return own;
    }
    rules(api).fold(own, |so_far, rule| rule.standing(api, snapshot, object, so_far))
}

/// The other records whose changes can settle the object under `key`.
pub(crate) fn also_decided_by(api: &Api, key: &Key) -> impl Iterator<Item = Scope> {
    rules(api).filter_map(|rule| rule.decided_by(key))
}

/// A claim whose StorageClass waits for the first consumer is as ready as it can be without a pod.
struct FirstConsumer;

impl Readiness for FirstConsumer {
    fn standing(&self, api: &Api, snapshot: &Snapshot, object: &Record, own: Standing) -> Standing {
        let missing = match own {
            Standing::Pending(missing) if object.key().resource == CLAIMS => missing,
            own => return own,
        };
        let claim = read_lean(api, object).unwrap_or_default();
        let Some(name) = settled::class_of_unbound(&claim) else { return Standing::Pending(missing) };
        match snapshot.find(CLASSES, "", name).map(stored::cached) {
            Some(Ok(class)) if settled::awaits_consumer(&claim, class) => Standing::Settled,
            Some(_) => Standing::Pending(missing),
            None => Standing::Pending(format!("{missing}; that StorageClass does not exist")),
        }
    }

    fn decided_by(&self, key: &Key) -> Option<Scope> {
        (key.resource == CLAIMS).then(|| Scope::resource(CLASSES))
    }
}

/// A record's object in the version that it is stored in, with its `kind` and without its `managedFields`.
pub(super) fn read_lean(api: &Api, record: &Record) -> Option<Value> {
    let mut object = stored::decode_lean(record).ok()?;
    object.set("kind", &api.catalog().stored_as(&record.key().resource)?.form.kind);
    Some(object)
}
