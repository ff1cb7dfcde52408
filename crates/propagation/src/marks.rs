//! The *marks*: the label and annotations by which a copy is found on its member. They never justify a removal; only
//! the [ledger](crate::ledger) does.

use roadstead_kinds::roadstead::propagation::MEMBERS_ONLY;
use roadstead_model::{Str, Value};
use roadstead_store::Key;

use crate::policy::ParsedPolicy;

/// The label by which the hub finds its copies.
pub(crate) const HUB: &str = "roadstead.dev/hub";
/// The annotation of a namespace that the hub created only to have room for copies.
pub(crate) const MADE_BY: &str = "roadstead.dev/created-by-hub";
pub(crate) const DIGEST: &str = "roadstead.dev/digest";
/// The [signature](crate::timeline) of the last write.
pub(crate) const WRITTEN: &str = "roadstead.dev/written";
const SOURCE: &str = "roadstead.dev/source";
const SOURCE_UID: &str = "roadstead.dev/source-uid";
const POLICY: &str = "roadstead.dev/policy";
const POLICY_UID: &str = "roadstead.dev/policy-uid";

/// The field manager of copies.
pub(crate) const MANAGER: &str = "roadstead-propagation";

#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    pub source_uid: Str,
    /// The name of the policy.
    pub policy: Str,
    /// A fingerprint of what was last applied.
    pub digest: Str,
}

impl Marks {
    /// The marks of a member's object, if it is this hub's copy of the source under `key`. Controllers and people copy
    /// labels and annotations to other objects, which is why the marks name the one object that they are for.
    pub fn of(object: &Value, hub: &str, key: &Key) -> Option<Self> {
        let read = |name| object.annotation(name).unwrap_or_default().into();
        (object.label(HUB) == Some(hub) && object.annotation(SOURCE) == Some(&key.to_string())).then(|| Self {
            source_uid: read(SOURCE_UID),
            policy: read(POLICY),
            digest: read(DIGEST),
        })
    }
}

/// Adds all the marks but the digest and the signature.
pub(crate) fn add(copy: &mut Value, hub: &str, source: &Key, source_uid: &str, policy: &ParsedPolicy) {
    copy.set_label(HUB, hub);
    copy.set_annotation(SOURCE, &source.to_string());
    copy.set_annotation(SOURCE_UID, source_uid);
    copy.set_annotation(POLICY, &policy.key.name);
    copy.set_annotation(POLICY_UID, &policy.uid);
}

pub(crate) fn remove(object: &mut Value) {
    if let Some(labels) = object.at_mut("metadata.labels").and_then(Value::as_object_mut) {
        labels.remove(HUB);
    }
    for name in [MADE_BY, MEMBERS_ONLY, DIGEST, WRITTEN, SOURCE, SOURCE_UID, POLICY, POLICY_UID] {
        object.remove_annotation(name);
    }
    for path in ["metadata.labels", "metadata.annotations"] {
        if object.at(path).is_zero() {
            object.take(path);
        }
    }
}
