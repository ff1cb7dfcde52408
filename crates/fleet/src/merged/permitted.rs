//! `onlyPermitted`: of a member that refuses a caller all namespaces, those in which it allows the same request.
//!
//! The member is asked about each namespace in which the mirror has objects of it. So the hub needs no right to list
//! its namespaces, and a watch asks about another when the first object appears there.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use roadstead_access::authz::Attributes;
use roadstead_model::{Status, Str, User};
use roadstead_store::{Key, Snapshot};

use crate::access::{AccessDecision, Recency};
use crate::mirror::Mirror;
use crate::mirror::entry::RESOURCE;
use crate::{Fleet, Member};

/// How many namespaces of one member are asked about. Its cache of decisions holds those of a list and its watch.
const MAX_NAMESPACES: usize = 5_000;
const ASKED_AT_ONCE: usize = 16;

/// Whether a member allows a request, for each namespace that it has been asked about.
pub(crate) type NamespaceGrants = BTreeMap<Str, bool>;

/// The namespaces in which a snapshot of a mirror has objects of a cluster.
pub(super) fn namespaces_in(snapshot: &Snapshot, cluster: &str) -> Vec<Str> {
    let (scope, mut namespaces) = (Mirror::scope_of(cluster), Vec::new());
    let mut after = None;
    while let Some(record) = snapshot.scan(&scope, after.as_ref()).next() {
        let namespace = &record.key().namespace;
        // A name may have any character, so the last key of a namespace is one that begins with the last of those.
        let end = Key::new(RESOURCE, namespace, char::MAX.encode_utf8(&mut [0; 4]));
        after = Some(end.max(record.key().clone()));
        namespaces.push(namespace.clone());
    }
    namespaces.dedup();
    namespaces
}

/// The name under which [views](crate::mirror::views) note whether a namespace of a cluster is shown. With an empty
/// namespace it is whether all are.
pub(super) fn view_name(cluster: &str, namespace: &str) -> String {
    format!("{cluster}/{namespace}")
}

impl Fleet {
    /// Asks a member about a request in each of these namespaces. The error is the decision for the member as a whole.
    pub(super) async fn check_namespaces(
        &self,
        member: &Member,
        user: &User,
        asked: &Attributes<'_>,
        namespaces: &[Str],
        recency: Recency,
    ) -> Result<NamespaceGrants, AccessDecision> {
        if namespaces.len() > MAX_NAMESPACES {
            let why = format!("onlyPermitted cannot ask it about more than {MAX_NAMESPACES} namespaces");
            return Err(AccessDecision::Refused(member.blame(Status::new(403, "Forbidden", why))));
        }
        let mut grants = NamespaceGrants::new();
        for some in namespaces.chunks(ASKED_AT_ONCE) {
            let requests: Vec<_> = some.iter().map(|namespace| Attributes { namespace, ..*asked }).collect();
            let decisions: Vec<_> = requests.iter().map(|it| self.check_access(member, user, it, recency)).collect();
            for (namespace, decision) in some.iter().zip(join_all(decisions).await) {
                let is_allowed = match decision {
                    AccessDecision::Allowed => true,
                    AccessDecision::Refused(_) => false,
                    // Only grants are stored, so a hub that has restarted knows no refusals of an unreachable member.
                    AccessDecision::Undecided { was_allowed: false, .. } if member.outage().is_some() => false,
                    undecided @ AccessDecision::Undecided { .. } => return Err(undecided),
                };
                grants.insert(namespace.clone(), is_allowed);
            }
        }
        Ok(grants)
    }
}
