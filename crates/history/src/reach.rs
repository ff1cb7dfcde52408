//! How far back a user may see.
//!
//! A right in a namespace is a right in today's namespace of that name. An earlier one may have been another team's, so its
//! history takes the right across the cluster.

use roadstead_access::authz::Attributes;
use roadstead_api::{Api, Result};
use roadstead_model::User;
use roadstead_model::time::Timestamp;
use roadstead_store::{Key, Revision, stored};

use crate::NAMESPACES;
use crate::note::Action;
use crate::past::{Past, PastChange};

/// The verb that it takes to read earlier states.
pub const VERB: &str = "history";

/// The attributes of the verb on all objects of a resource in a namespace, by the resource's name in the store.
pub(crate) fn attributes<'a>(stored_as: &'a str, namespace: &'a str) -> Attributes<'a> {
    let (resource, group) = stored_as.split_once('.').unwrap_or((stored_as, ""));
    Attributes { verb: VERB, group, version: "*", resource, namespace, ..Attributes::default() }
}

/// Whether the user has the verb on all objects of a resource in a namespace, or with `""` across the cluster.
pub(crate) async fn covers(api: &Api, user: &User, stored_as: &str, namespace: &str) -> Result<bool> {
    is_allowed(api, user, &attributes(stored_as, namespace)).await
}

/// An authorizer that fails has given no answer, and what is left out in silence would seem never to have happened.
async fn is_allowed(api: &Api, user: &User, asked: &Attributes<'_>) -> Result<bool> {
    match api.authorizer().consult(user, asked).await.require(user, asked) {
        Ok(()) => Ok(true),
        Err(refusal) if refusal.code == 403 => Ok(false),
        Err(failure) => Err(failure),
    }
}

/// The oldest change that a user may see.
#[derive(Clone, Copy)]
pub(crate) enum Horizon {
    Unlimited,
    /// The revision that created the namespace.
    Revision(Revision),
    /// When the namespace was created, if that entry has expired or was purged.
    Time(Timestamp),
}

impl Horizon {
    /// For a user who has the verb on what `key` names in its namespace. An empty name stands for the collection.
    pub async fn for_user(api: &Api, user: &User, key: &Key) -> Result<Self> {
        let namespace = if key.resource == NAMESPACES { &key.name } else { &key.namespace };
        let everywhere = Attributes { name: &key.name, ..attributes(&key.resource, "") };
        if namespace.is_empty() || is_allowed(api, user, &everywhere).await? {
            return Ok(Self::Unlimited);
        }
        Self::of_namespace(api, namespace).await
    }

    /// Where the latest namespace of this name begins.
    pub async fn of_namespace(api: &Api, name: &str) -> Result<Self> {
        let key = Key::new(NAMESPACES, "", name);
        let mut past = Past::of_object(api, &key);
        while let Some(change) = past.next().await? {
            if change.note.action == Action::Create {
                return Ok(Self::Revision(change.revision));
            }
        }

        let Some(namespace) = api.snapshot().get(&key) else { return Ok(Self::Unlimited) };
        let created = stored::decode_lean(&namespace)?.at("metadata.creationTimestamp").time();
        Ok(created.map_or(Self::Unlimited, Self::Time))
    }

    pub fn shows(self, change: &PastChange) -> bool {
        match self {
            Self::Unlimited => true,
            Self::Revision(first) => change.revision >= first,
            Self::Time(first) => change.time >= first,
        }
    }
}
