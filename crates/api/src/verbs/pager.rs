//! The parameters of a list or a watch, and the rules by which any list is cut into pages.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::{Fault, FaultReason, Features, FieldSelector, Gate, GroupKind, PageToken, Selector, Status, Str};
use roadstead_store::{Key, Record, Revision};
use tokio::time::Instant;

use crate::query::ObjectQuery;
use crate::{Result, Settings};

/// The longest that a client may ask a watch to last.
const MAX_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

/// The parameters of a list or watch.
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    /// `labelSelector`
    pub labels: Selector,
    /// `fieldSelector`
    pub fields: FieldSelector,
    /// Filters, and the order of a list.
    pub query: Option<Arc<ObjectQuery>>,
    /// The only namespaces whose objects the caller may see, if that is not all that the request spans.
    pub namespaces: Option<Arc<BTreeSet<Str>>>,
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
    /// The `continue` token for the next page, if there is one.
    pub token: Option<String>,
    /// How many objects follow this page, if that is known.
    pub remaining: Option<usize>,
}

impl ListOptions {
    /// Refuses the combinations that break a rule: each is a parameter, whether it is broken, and why that is wrong.
    fn forbid(rules: &[(&str, bool, &str)]) -> Result<()> {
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
    fn check_for_list(&self) -> Result<()> {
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

    /// Refuses what makes no sense for a watch.
    pub fn check_for_watch(&self, features: Features) -> Result<()> {
        let (streaming, matching) = (self.send_initial_events.is_some(), self.version_match.is_some());
        // A watch from no version is a streaming list, even if it does not say so.
        let is_implied = !streaming && self.revision.is_none_or(|revision| revision.0 == 0);
        Self::forbid(&[
            (
                "resourceVersionMatch",
                streaming && self.version_match != Some(VersionMatch::NotOlderThan),
                "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
            ),
            (
                "resourceVersionMatch",
                matching && !streaming,
                "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided",
            ),
            (
                "resourceVersionMatch",
                (matching || is_implied) && self.token.is_some(),
                "resourceVersionMatch is forbidden when continue is provided",
            ),
            (
                "sendInitialEvents",
                streaming && !features.is_on(Gate::WatchList),
                "sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled",
            ),
        ])
    }

    /// When a watch that starts now ends by itself. The default is random, so that clients spread over replicas.
    pub(super) fn deadline(&self, settings: &Settings) -> Instant {
        let timeout = self.timeout.unwrap_or_else(|| settings.min_request_timeout.mul_f64(1.0 + fastrand::f64()));
        Instant::now() + timeout.min(MAX_TIMEOUT)
    }

    /// The `resourceVersion`, unless it is absent or 0.
    pub fn specific_revision(&self) -> Option<Revision> {
        self.revision.filter(|revision| revision.0 > 0)
    }

    /// Whether a watch begins with the objects that exist.
    pub fn starts_with_state(&self) -> bool {
        self.send_initial_events.unwrap_or(self.specific_revision().is_none())
    }
}

/// Which state a list is to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListVersion {
    /// A state that has every write acknowledged so far.
    Latest,
    /// This version or a later one. Any will do for 0.
    NotOlderThan(Revision),
    /// Exactly this version.
    Exact(Revision),
}

/// One request for a page: which state it reads, where it begins, and how much it may hold.
pub struct Pager {
    /// The state to read.
    pub version: ListVersion,
    /// The most objects in the page.
    pub limit: Option<usize>,
    token: Option<PageToken>,
    /// What its tokens end with, so that another cluster refuses them.
    suffix: String,
}

impl Pager {
    /// Refuses options that make no sense for a list.
    pub fn new(options: &ListOptions) -> Result<Self> {
        Self::within(options, None)
    }

    /// A pager of a guest with this uid, whose tokens are good only there.
    pub(super) fn within(options: &ListOptions, guest: Option<&Str>) -> Result<Self> {
        options.check_for_list()?;
        let suffix = guest.map(|uid| format!(".{uid}")).unwrap_or_default();
        let decode = |text: &str| {
            let (own, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
            match PageToken::decode(own)? {
                token if rest == suffix => Ok(token),
                _ => Err(Status::new(410, "Expired", "The provided continue parameter is from another cluster.")),
            }
        };
        let token = options.token.as_deref().map(decode).transpose()?;

        // Without `resourceVersionMatch`, a limit makes the version exact.
        let is_exact = options.version_match.map_or(options.limit.is_some(), |how| how == VersionMatch::Exact);
        let version = match (&token, options.revision) {
            (Some(PageToken { revision: Some(revision), .. }), _) => ListVersion::Exact(Revision(*revision)),
            (Some(_), _) | (None, None) => ListVersion::Latest,
            (None, Some(revision)) if is_exact && revision.0 > 0 => ListVersion::Exact(revision),
            (None, Some(revision)) => ListVersion::NotOlderThan(revision),
        };

        // Version 0 asks Kubernetes for its cache, which returns everything at once; informers count on one round trip.
        let limit = options.limit.filter(|_| version != ListVersion::NotOlderThan(Revision(0)));
        Ok(Self { version, limit, token, suffix })
    }

    /// Whether this page follows another.
    pub fn continues(&self) -> bool {
        self.token.is_some()
    }

    /// The key of the last object on the previous page. `resource` is the resource's name in the store.
    pub fn after(&self, resource: &str) -> Option<Key> {
        self.token.as_ref().map(|token| Key::new(resource, &token.namespace, &token.name))
    }

    /// How many records [`cut`](Self::cut) needs: a page's, and one more that shows whether another page follows.
    pub fn wanted(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit.saturating_add(1))
    }

    /// The page that these records begin with.
    pub fn cut(&self, revision: Revision, mut records: Vec<Record>) -> Page {
        let Some(limit) = self.limit.filter(|limit| records.len() > *limit) else {
            return self.last_page(revision, records);
        };
        records.truncate(limit);
        self.page(revision, records, None)
    }

    /// The last page of a list.
    pub fn last_page(&self, revision: Revision, records: Vec<Record>) -> Page {
        Page { revision, records, token: None, remaining: None }
    }

    /// A page that others follow, with `remaining` objects on them if that is known.
    pub fn page(&self, revision: Revision, records: Vec<Record>, remaining: Option<usize>) -> Page {
        let token = records.last().map(|last| {
            let Key { namespace, name, .. } = last.key().clone();
            PageToken { revision: Some(revision.0), namespace, name, remaining }.encode() + &self.suffix
        });
        Page { revision, records, token, remaining }
    }

    /// How many objects follow a page of this length, if the page before has counted them.
    pub(super) fn remaining_after(&self, length: usize) -> Option<usize> {
        self.token.as_ref()?.remaining?.checked_sub(length)
    }

    /// Adds a `continue` token to the error for an expired one, so that the client can go on from the same object in
    /// the latest state.
    pub(super) fn offer_to_go_on(&self, mut failure: Status) -> Status {
        if let Some(token) = self.token.as_ref().filter(|_| failure.code == 410) {
            failure.message =
                "The provided continue parameter is too old to display a consistent list result. Start the \
                               list again, or go on with the token in this reply, which shows the rest as it is now."
                    .into();
            let (namespace, name) = (token.namespace.clone(), token.name.clone());
            failure.continue_token =
                Some(PageToken { revision: None, namespace, name, remaining: None }.encode() + &self.suffix);
        }
        failure
    }
}
