//! `?onlyPermitted=true`: a list or a watch across all namespaces shows those in which its caller could ask for the same.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use roadstead_access::authz::Attributes;
use roadstead_access::authz::rbac::{self, Rbac};
use roadstead_api::{Api, ListOptions, Page, ResourceWatcher, Result, Target, WatchEvent};
use roadstead_model::{Status, Str, User, effort};
use roadstead_store::{Revision, Scope, Snapshot};
use tokio::time::{Instant, sleep};

use super::watch::EventSource;
use crate::route::{Route, Verb};

const NAMESPACES: &str = "namespaces";

/// How many namespaces an authorization webhook is asked about at a time.
const ASKED_AT_ONCE: usize = 16;
const STEPS_PER_DECISION: usize = 256;
/// How often a quiet watch looks whether a role, a binding or a namespace has changed.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// How long the decisions hold if none of those has. A webhook can change its mind without any write.
const MAX_AGE: Duration = Duration::from_secs(10);
/// How often a list is read before it gives way to grants that keep changing.
const LIST_TRIES: usize = 3;

/// Whether the request has the parameter, and is of a kind to which it makes a difference.
pub(crate) fn is_asked_for(route: &Route<'_>) -> bool {
    matches!(route.verb, Verb::List | Verb::Watch)
        && route.namespace.is_empty()
        && route.name.is_empty()
        && route.query.flag("onlyPermitted") == Some(true)
}

/// Whether a request that is forbidden in the cluster as a whole goes on, to be narrowed to what is permitted.
pub(crate) fn may_narrow(api: &Api, user: &User, route: &Route<'_>) -> bool {
    is_asked_for(route)
        && !user.is_in(User::UNAUTHENTICATED)
        && api.catalog().find(&route.group, &route.version, &route.resource).is_some_and(|it| it.namespaced)
}

/// Where a user may make one request.
pub(super) struct PermittedNamespaces {
    question: Question,
    /// `None` if it is allowed in the cluster as a whole.
    namespaces: Option<Arc<BTreeSet<Str>>>,
    /// The last change to roles, bindings or namespaces that the decisions have seen.
    seen: Revision,
    decided: Instant,
}

/// A request's attributes, but for its namespace.
struct Question {
    api: Api,
    user: Arc<User>,
    attributes: [Str; 8],
}

impl Question {
    fn about<'a>(&'a self, namespace: &'a str) -> Attributes<'a> {
        let [verb, group, version, resource, name, field_selector, label_selector, path] =
            self.attributes.each_ref().map(Str::as_str);
        let subresource = "";
        Attributes {
            verb,
            group,
            version,
            resource,
            subresource,
            namespace,
            name,
            field_selector,
            label_selector,
            path,
        }
    }

    /// A webhook that gives no answer fails the request. To leave its namespace out would read as deletions.
    async fn is_allowed_in(&self, namespace: &str) -> Result<bool> {
        effort::spend(STEPS_PER_DECISION);
        let decision = self.api.authorizer().consult(&self.user, &self.about(namespace)).await;
        match decision.failure() {
            Some(failure) => Err(Status::internal(failure)),
            None => Ok(decision.is_allowed()),
        }
    }

    async fn answer(&self, snapshot: &Snapshot) -> Result<Option<Arc<BTreeSet<Str>>>> {
        if self.is_allowed_in("").await? {
            return Ok(None);
        }
        let (all, mut permitted): (Vec<_>, _) = (namespaces_of(snapshot).collect(), BTreeSet::new());
        for some in all.chunks(ASKED_AT_ONCE) {
            let decisions: Vec<_> = some.iter().map(|namespace| self.is_allowed_in(namespace)).collect();
            for (namespace, is_allowed) in some.iter().zip(join_all(decisions).await) {
                if is_allowed? {
                    permitted.insert(namespace.clone());
                }
            }
        }
        Ok(Some(Arc::new(permitted)))
    }

    /// Whether roles and bindings gave the same answer at an earlier revision as now. False if history cannot tell.
    fn had_same_answer_at(&self, revision: Revision) -> bool {
        let now = self.api.store().snapshot();
        if rbac::changed_at(&now) <= revision || self.user.is_in(User::MASTERS) {
            return true;
        }
        let Ok(then) = self.api.store().snapshot_at(revision) else { return false };
        let mut namespaces = [Str::default()].into_iter().chain(namespaces_of(&then)).chain(namespaces_of(&now));
        let (earlier, present) = (Rbac::of(then.clone()), self.api.authorizer().policy());
        namespaces.all(|namespace| {
            effort::spend(STEPS_PER_DECISION);
            let asked = self.about(&namespace);
            earlier.allows(&self.user, &asked) == present.allows(&self.user, &asked)
        })
    }
}

fn namespaces_of(snapshot: &Snapshot) -> impl Iterator<Item = Str> + use<> {
    snapshot.scan(&Scope::resource(NAMESPACES), None).map(|record| record.key().name.clone())
}

fn last_change(snapshot: &Snapshot) -> Revision {
    rbac::changed_at(snapshot).max(snapshot.changed_at(NAMESPACES))
}

fn grants_changed() -> Status {
    Status::expired("the namespaces that may be read have changed; list again")
}

impl PermittedNamespaces {
    pub async fn find(api: &Api, user: &Arc<User>, route: &Route<'_>) -> Result<Self> {
        let Attributes { verb, group, version, resource, name, field_selector, label_selector, path, .. } =
            route.attributes();
        let attributes = [verb, group, version, resource, name, field_selector, label_selector, path].map(Str::from);
        let question = Question { api: api.clone(), user: user.clone(), attributes };
        let snapshot = api.store().snapshot();
        let namespaces = question.answer(&snapshot).await?;
        Ok(Self { question, namespaces, seen: last_change(&snapshot), decided: Instant::now() })
    }

    /// Decides again if there is cause to, and returns whether the answer is another.
    async fn have_changed(&mut self) -> Result<bool> {
        let snapshot = self.question.api.store().snapshot();
        if last_change(&snapshot) == self.seen && self.decided.elapsed() < MAX_AGE {
            return Ok(false);
        }
        let now = self.question.answer(&snapshot).await?;
        let before = std::mem::replace(&mut self.namespaces, now);
        (self.seen, self.decided) = (last_change(&snapshot), Instant::now());
        Ok(before != self.namespaces)
    }

    /// A list in them. It is by the grants at its version, as the watch that follows it takes for granted.
    pub async fn list(mut self, target: &Target, mut options: ListOptions) -> Result<Page> {
        for _ in 0..LIST_TRIES {
            options.namespaces = self.namespaces.clone();
            let page = self.question.api.list(target, &options).await?;
            if !self.have_changed().await? {
                return Ok(page);
            }
        }
        Err(Status::too_many_requests("the namespaces that may be read keep changing", 1))
    }

    /// A watch in them. It cannot go on from a version at which they were others.
    pub async fn watch(self, target: &Target, mut options: ListOptions) -> Result<PermittedWatch> {
        options.namespaces = self.namespaces.clone();
        let watcher = self.question.api.watch(target, &options).await?;
        Ok(match options.specific_revision().filter(|_| !options.starts_with_state()) {
            Some(resumed) if !self.question.had_same_answer_at(resumed) => PermittedWatch::Failed(grants_changed()),
            _ => PermittedWatch::Running(Box::new((self, watcher))),
        })
    }

    /// The watcher's next events, unless the grants change first. They are looked at last, so that no event gets out
    /// that came after a revocation.
    async fn guard(&mut self, watcher: &mut ResourceWatcher) -> Result<Option<Vec<WatchEvent>>> {
        let mut next = pin!(watcher.next());
        loop {
            let events = tokio::select! {
                events = &mut next => Some(events),
                () = sleep(LOOK_INTERVAL) => None,
            };
            if self.have_changed().await? {
                return Err(grants_changed());
            }
            if let Some(events) = events {
                return Ok(events);
            }
        }
    }
}

/// A watch that ends with 410 when its caller's grants change. After a revocation, deletion events would be untrue and
/// silence would freeze an informer's objects; after a grant, objects would arrive with versions that it has passed.
pub(super) enum PermittedWatch {
    Running(Box<(PermittedNamespaces, ResourceWatcher)>),
    /// This error is its next and last event.
    Failed(Status),
}

impl EventSource for PermittedWatch {
    async fn next(&mut self) -> Option<Vec<WatchEvent>> {
        let outcome = match self {
            Self::Running(running) => running.0.guard(&mut running.1).await,
            Self::Failed(failure) => Err(failure.clone()),
        };
        outcome.unwrap_or_else(|failure| Some(vec![WatchEvent::Error(failure)]))
    }
}
