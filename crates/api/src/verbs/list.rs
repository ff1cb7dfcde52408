//! LIST, whole or in pages from one snapshot.

use std::time::Duration;

use roadstead_model::{Fault, FaultReason, FieldSelector, GroupKind, PageToken, Selector, Status};
use roadstead_store::{Key, Record, Revision, RevisionError, Scope, Snapshot};

use super::{Filter, too_new, too_old};
use crate::{Api, Result, Target};

/// How many objects are held parsed at a time, to find their selectable fields.
const SIFTED_AT_ONCE: usize = 64;

/// The parameters of a list or watch.
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    /// `labelSelector`
    pub labels: Selector,
    /// `fieldSelector`
    pub fields: FieldSelector,
    /// `resourceVersion`; 0 accepts any.
    pub revision: Option<Revision>,
    /// `resourceVersionMatch`
    pub version_match: Option<VersionMatch>,
    /// The most objects in one page.
    pub limit: Option<usize>,
    /// `continue`
    pub token: Option<String>,
    /// `sendInitialEvents`
    pub send_initial_events: Option<bool>,
    /// `allowWatchBookmarks`
    pub bookmarks: bool,
    /// When a watch ends by itself.
    pub timeout: Option<Duration>,
}

/// How `resourceVersion` is to be understood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VersionMatch {
    /// The state at exactly that version.
    Exact,
    /// The state at that version or later.
    NotOlderThan,
}

/// A list, or one page of it.
#[derive(Debug)]
pub struct Page {
    /// The version of the snapshot.
    pub revision: Revision,
    /// The objects, in order.
    pub records: Vec<Record>,
    /// What asks for the next page, if there is one.
    pub token: Option<String>,
    /// How many objects follow this page, if that is known.
    pub remaining: Option<usize>,
}

impl ListOptions {
    /// Refuses the combinations that break a rule: each is a parameter, whether it is broken, and why that is wrong.
    pub(super) fn forbid(rules: &[(&str, bool, &str)]) -> Result<()> {
        let broken = rules.iter().filter(|(_, broken, _)| *broken);
        let faults: Vec<_> =
            broken.map(|(parameter, _, why)| Fault::new(FaultReason::Forbidden, parameter, why)).collect();
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Status::invalid(&GroupKind::new("meta.k8s.io", "ListOptions"), "", &faults))
        }
    }

    /// Refuses what makes no sense for a list.
    pub fn check_for_list(&self) -> Result<()> {
        let (matching, exact) = (self.version_match.is_some(), self.version_match == Some(VersionMatch::Exact));
        Self::forbid(&[
            (
                "resourceVersionMatch",
                matching && self.revision.is_none(),
                "resourceVersionMatch is forbidden unless resourceVersion is provided",
            ),
            (
                "resourceVersionMatch",
                matching && self.token.is_some(),
                "resourceVersionMatch is forbidden when continue is provided",
            ),
            (
                "resourceVersionMatch",
                exact && self.revision == Some(Revision(0)),
                r#"resourceVersionMatch "exact" is forbidden for resourceVersion "0""#,
            ),
            ("sendInitialEvents", self.send_initial_events.is_some(), "sendInitialEvents is forbidden for list"),
        ])?;
        if self.token.is_some() && self.revision.is_some_and(|revision| revision.0 > 0) {
            return Err(Status::bad_request("specifying resource version is not allowed when using continue"));
        }
        Ok(())
    }
}

impl Api {
    /// Lists a collection, for a client that may ask for the next page or watch from there.
    pub async fn list(&self, target: &Target, options: &ListOptions) -> Result<Page> {
        self.store().note_reader(&target.resource.stored_as);
        self.select(target, options).await
    }

    /// What a list would return.
    pub(super) async fn select(&self, target: &Target, options: &ListOptions) -> Result<Page> {
        let filter = Filter::new(target, &options.labels, &options.fields)?;
        options.check_for_list()?;
        let token = options.token.as_deref().map(PageToken::decode).transpose()?;
        let snapshot = match &token {
            Some(token) => self.snapshot_to_continue(filter.scope(), token).await?,
            None => self.snapshot_to_begin(filter.scope(), options).await?,
        };

        let after = token.as_ref().map(|token| Key::new(&target.resource.stored_as, &token.namespace, &token.name));
        let mut scan = snapshot.scan(filter.scope(), after.as_ref());
        // Version 0 asks Kubernetes for its cache, which returns everything at once; informers count on one round trip.
        let limit = options.limit.filter(|_| token.is_some() || options.revision != Some(Revision(0)));
        let (mut records, mut wanted) = (Vec::new(), limit.unwrap_or(usize::MAX));
        while wanted > 0 {
            let most = if filter.needs_objects() { wanted.min(SIFTED_AT_ONCE) } else { wanted };
            let matching: Vec<_> = scan.by_ref().filter(|record| filter.matches(record)).take(most).collect();
            let is_last = matching.len() < most;
            let chosen = filter.sift(matching).await?;
            wanted = if is_last { 0 } else { wanted - chosen.len() };
            records.extend(chosen);
        }

        let mut page = Page { revision: snapshot.revision(), records, token: None, remaining: None };
        if let (Some(last), Some(_)) = (page.records.last(), limit.and_then(|_| scan.next())) {
            let known = token.and_then(|token| token.remaining?.checked_sub(page.records.len()));
            page.remaining = filter.is_everything().then(|| known.unwrap_or_else(|| 1 + scan.count()));
            let Key { namespace, name, .. } = last.key().clone();
            page.token = Some(
                PageToken { revision: Some(page.revision.0), namespace, name, remaining: page.remaining }.encode(),
            );
        }
        Ok(page)
    }

    async fn snapshot_to_begin(&self, scope: &Scope, options: &ListOptions) -> Result<Snapshot> {
        // Without `resourceVersionMatch`, a limit makes the version exact.
        let exact = options.version_match.map_or(options.limit.is_some(), |how| how == VersionMatch::Exact);
        match options.revision {
            Some(revision) if exact && revision.0 > 0 => self.snapshot_at(scope, revision).await,
            not_before => self.reach(not_before).await,
        }
    }

    async fn snapshot_to_continue(&self, scope: &Scope, token: &PageToken) -> Result<Snapshot> {
        let Some(revision) = token.revision.map(Revision) else { return self.latest().await };
        self.snapshot_at(scope, revision).await.map_err(|mut failure| {
            if failure.code == 410 {
                failure.message = "The provided continue parameter is too old to display a consistent list result. Start the \
                                   list again, or go on with the token in this reply, which shows the rest as it is now."
                    .into();
                let (namespace, name) = (token.namespace.clone(), token.name.clone());
                failure.continue_token = Some(PageToken { revision: None, namespace, name, remaining: None }.encode());
            }
            failure
        })
    }

    async fn snapshot_at(&self, scope: &Scope, revision: Revision) -> Result<Snapshot> {
        self.reach(Some(revision)).await?;
        self.store().snapshot_in(scope, revision).map_err(|error| match error {
            RevisionError::Gone { oldest } => too_old(revision, oldest),
            RevisionError::Future { current } => too_new(revision, current),
        })
    }
}
