//! What lists and watches have in common: a collection in its mirror, as far as each member lets the caller see it.

use std::sync::Arc;

use futures_util::future::join_all;
use roadstead_api::Result;
use roadstead_model::{Status, Str, User};
use roadstead_store::{Record, Revision, Scope, Snapshot, stored};
use tokio::time::Instant;

use super::coverage::MemberCoverage;
use super::permitted::{namespaces_in, view_name};
use super::{CollectionRequest, FleetKind, FleetRequest};
use crate::access::{AccessDecision, Recency, proxy_attributes};
use crate::mirror::entry::{Encoder, Mirrored, field_text};
use crate::mirror::views::ViewKey;
use crate::mirror::{Knowledge, MirrorGuard, SyncState};
use crate::selection::MemberSelectors;
use crate::tenure::Tenure;
use crate::{Fleet, Member};

/// A collection in its mirror, for one user.
pub(super) struct MirrorReader {
    pub fleet: Fleet,
    pub tenure: Arc<Tenure>,
    pub user: Arc<User>,
    pub verb: Str,
    pub collection: CollectionRequest,
    pub mirror: MirrorGuard,
    pub scope: Scope,
    /// The mirror's encoder, with the custom fields that the request selects on.
    pub encoder: Encoder,
}

/// Whether a caller is shown one member's objects.
pub(super) enum Visibility {
    /// The objects that these selectors match.
    Shown(MemberSelectors),
    Refused,
    /// The member cannot say, so nothing is shown until it can.
    Undecided,
}

/// The members whose objects are shown.
pub(super) fn shown_members(visibilities: &[(Arc<Member>, Visibility)]) -> Vec<&Member> {
    visibilities
        .iter()
        .filter(|(_, visibility)| visibility.selectors().is_some())
        .map(|(member, _)| &**member)
        .collect()
}

impl Visibility {
    pub fn selectors(&self) -> Option<&MemberSelectors> {
        match self {
            Self::Shown(selectors) => Some(selectors),
            Self::Refused | Self::Undecided => None,
        }
    }
}

impl FleetRequest {
    /// Opens a collection for reading: asks the chosen members about the user, and waits for their objects. Also
    /// returns each chosen member's visibility, including those that the hub refuses.
    pub(super) async fn read(
        &self,
        kind: &FleetKind,
        collection: CollectionRequest,
    ) -> Result<(MirrorReader, Vec<(Arc<Member>, Visibility)>)> {
        let tenure = self.tenure()?;
        let encoder = Encoder::new(&kind.api_resource, self.custom_fields(kind, &collection).await?);
        let chosen = self.chosen(&collection);
        let asked = collection.attributes(&self.verb);
        // A watch is rare and lasts long, so it does not begin on a grant that may just have been revoked.
        let recency = if self.verb == "watch" { Recency::Since(Instant::now()) } else { Recency::Recent };
        let consult = async |(member, mut selectors): (Arc<Member>, MemberSelectors)| {
            let mut access = self.fleet.check_access(&member, &self.user, &asked, recency).await;
            if collection.only_permitted && may_allow_some(&member, &access) {
                let mirror = tenure.mirror(&self.fleet, &kind.api_resource);
                mirror.settle(&self.fleet, member.name()).await;
                let namespaces = namespaces_in(&mirror.store.snapshot(), member.name());
                match self.fleet.check_namespaces(&member, &self.user, &asked, &namespaces, recency).await {
                    Ok(grants) if matches!(access, AccessDecision::Refused(_)) || grants.values().any(|it| *it) => {
                        (access, selectors.namespaces) = (AccessDecision::Allowed, Some(grants));
                    }
                    Ok(_) => {}
                    Err(decision) => access = decision,
                }
            }
            let sync_status = match access {
                AccessDecision::Allowed => {
                    tenure.mirror(&self.fleet, &kind.api_resource).settle(&self.fleet, member.name()).await
                }
                _ => (SyncState::Unreachable, Knowledge::Nothing),
            };
            (member, selectors, access, sync_status)
        };

        let mut coverage = MemberCoverage::new(self, &collection);
        let mut visibilities = Vec::new();
        for (member, selectors, access, (state, knowledge)) in join_all(chosen.into_iter().map(consult)).await {
            let visibility = match access {
                AccessDecision::Allowed => {
                    coverage.allowed(&member, state, knowledge);
                    Visibility::Shown(selectors)
                }
                AccessDecision::Refused(refusal) => {
                    coverage.refused(&member, refusal);
                    Visibility::Refused
                }
                AccessDecision::Undecided { why, was_allowed } => {
                    coverage.failed(&member, why, if was_allowed { Knowledge::Lost } else { Knowledge::Nothing });
                    Visibility::Undecided
                }
            };
            visibilities.push((member, visibility));
        }
        coverage.conclude()?;
        let closed =
            self.members.values().filter(|it| !self.is_permitted(it) && collection.selection.for_member(it).is_some());
        visibilities.extend(closed.map(|member| (member.clone(), Visibility::Refused)));

        let reader = MirrorReader {
            fleet: self.fleet.clone(),
            tenure: tenure.clone(),
            user: self.user.clone(),
            verb: self.verb.clone(),
            mirror: tenure.mirror(&self.fleet, &kind.api_resource),
            scope: collection.scope(),
            collection,
            encoder,
        };
        Ok((reader, visibilities))
    }
}

/// Whether it is worth asking a member about single namespaces, after this decision about all.
pub(super) fn may_allow_some(member: &Member, access: &AccessDecision) -> bool {
    match access {
        AccessDecision::Allowed => false,
        AccessDecision::Refused(_) => true,
        AccessDecision::Undecided { was_allowed, .. } => !was_allowed && member.outage().is_some(),
    }
}

impl MirrorReader {
    pub fn view(&self) -> ViewKey<'_> {
        ViewKey {
            user: &self.user.name,
            namespace: &self.collection.namespace,
            name: self.collection.attributes("list").name,
            only_permitted: self.collection.only_permitted,
        }
    }

    /// Notes whether a cluster's objects are shown, and returns the version since which the user has seen it so.
    pub fn note(&self, cluster: &str, is_shown: bool) -> Revision {
        self.mirror.views.note(self.view(), cluster, is_shown, &self.mirror.counter)
    }

    /// Whether the request is for only what is permitted, and the hub lets its user reach the cluster.
    pub fn may_ask_by_namespace(&self, cluster: &str) -> bool {
        self.collection.only_permitted && self.fleet.api().allows(&self.user, &proxy_attributes(&self.verb, cluster))
    }

    /// Notes which of a cluster's namespaces are shown, and returns the version since which the user has seen them so.
    pub fn note_namespaces(&self, cluster: &str, selectors: &MemberSelectors) -> Revision {
        if !self.collection.only_permitted {
            return Revision::default();
        }
        let all = self.note(&view_name(cluster, ""), selectors.namespaces.is_none());
        let each = selectors.namespaces.iter().flatten();
        each.map(|(namespace, is_shown)| self.note(&view_name(cluster, namespace), *is_shown)).fold(all, Ord::max)
    }

    /// Notes which clusters and namespaces are shown. Returns the latest snapshot, and the version since which those
    /// have been the same.
    ///
    /// A namespace may have got its first object since its member was asked. If the snapshot `is_sent`, that counts as
    /// refused, so that a watch learns of the change.
    pub async fn begin(
        &self,
        visibilities: &mut [(Arc<Member>, Visibility)],
        is_shown: fn(&Visibility) -> bool,
        is_sent: bool,
    ) -> (Snapshot, Revision) {
        let mut look = || {
            let (snapshot, mut since) = (self.mirror.store.snapshot(), Revision::default());
            for (member, visibility) in visibilities.iter_mut() {
                since = since.max(self.note(member.name(), is_shown(visibility)));
                let Visibility::Shown(selectors) = visibility else { continue };
                if let Some(grants) = selectors.namespaces.as_mut().filter(|_| is_sent) {
                    for namespace in namespaces_in(&snapshot, member.name()) {
                        grants.entry(namespace).or_insert(false);
                    }
                }
                since = since.max(self.note_namespaces(member.name(), selectors));
            }
            (snapshot, since)
        };
        let (snapshot, since) = look();
        if snapshot.revision() >= since {
            return (snapshot, since);
        }
        // The answer needs a version that no answer with the former members has had.
        self.mirror.tick().await;
        look()
    }

    /// Waits a moment for the hub's store to have the objects up to a version, and the grants of these members.
    pub async fn await_storage(&self, version: Revision, members: &[&Member]) {
        let grants = members.iter().map(|member| &member.link.decisions.backlog);
        let backlogs = grants.chain([&self.mirror.unsaved.backlog]).collect();
        self.tenure.flush_signal.store_through(version, backlogs).await;
    }

    /// Whether the record's Cluster had the labels that are asked for.
    pub fn chooses(&self, record: &Record) -> bool {
        self.scope.matches(record)
            && self.collection.selection.chooses(record.place().1, |key| record.cluster_label(key))
    }

    /// Whether a record is selected, given the selectors of its cluster.
    pub fn selects(&self, selectors: &MemberSelectors, record: &Record) -> bool {
        let has = |field: &str, wanted: &str| match (field, record.field(field)) {
            ("metadata.name", _) => record.place().0 == wanted,
            ("metadata.namespace", _) => record.key().namespace == wanted,
            (_, Some(value)) => value == wanted,
            _ if self.encoder.has_field(field) => wanted.is_empty(),
            _ => field_text(&stored::decode(record).unwrap_or_default(), field) == wanted,
        };
        self.chooses(record)
            && selectors.namespaces.as_ref().is_none_or(|grants| grants.get(&record.key().namespace) == Some(&true))
            && selectors.labels.matches_by(|key| record.label(key))
            && selectors.fields.requirements.iter().all(|it| has(&it.field, &it.value) == it.equal)
    }

    /// Whether a record was thinned before anybody selected on one of the request's fields.
    pub fn lacks_field(&self, record: &Record) -> bool {
        record.is_thin()
            && self.encoder.custom.iter().any(|field| record.field(field).is_none())
            && self.chooses(record)
    }

    /// 503 if the field selector cannot be decided for an object of a cluster that is shown.
    pub fn check_selectable(&self, snapshot: &Snapshot, is_shown: impl Fn(&str) -> bool) -> Result<()> {
        if self.encoder.custom.is_empty() {
            return Ok(());
        }
        match snapshot.scan(&self.scope, None).find(|it| self.lacks_field(it) && is_shown(it.place().1)) {
            None => Ok(()),
            Some(record) => Err(Status::unavailable(format_args!(
                "cluster {:?} has not answered since this field was first selected on, and only its metadata is known",
                record.place().1
            ))),
        }
    }
}

/// The 410 for going on from a version at which the caller saw other clusters.
pub(super) fn grants_changed() -> Status {
    Status::expired(
        "the clusters that may be read have changed since that version, or differ for list and watch; list again",
    )
}
