//! What members have said about callers, for reads that never reach them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_api::Result;
use roadstead_api::authz::Attributes;
use roadstead_model::{Status, Str, User, value};
use tokio::time::Instant;

use super::as_members_see;
use crate::{Fleet, Identity, Member};

/// How long a decision is used without asking again.
const GRANT_AGE: Duration = Duration::from_secs(5);
const REFUSAL_AGE: Duration = Duration::from_secs(1);
/// How long a request waits for a member's decision; less if an earlier one can stand in.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_WITH_FALLBACK: Duration = Duration::from_secs(1);
/// How long a grant outlasts the first failure to renew it, which is the time to notice that a member is unreachable. After
/// that, objects that still flow from the member are not shown on old authority.
const GRACE: Duration = Duration::from_secs(10);
/// How many decisions of one member are kept.
const MAX_DECISIONS: usize = 10_000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    /// Of the member, since a Cluster can be pointed at another.
    id: Str,
    user: User,
    verb: Str,
    group: Str,
    resource: Str,
    namespace: Str,
    name: Str,
}

#[derive(Default)]
struct Slot {
    /// Held while the member is being asked, so that it is asked once.
    asking: tokio::sync::Mutex<()>,
    last: Mutex<Option<Decision>>,
}

#[derive(Clone, Copy)]
struct Decision {
    is_allowed: bool,
    made: Instant,
    failing_since: Option<Instant>,
}

/// One member's decisions.
#[derive(Default)]
pub(crate) struct Decisions(Mutex<HashMap<Question, Arc<Slot>>>);

impl Question {
    fn new(member: &Member, user: &User, asked: &Attributes<'_>) -> Self {
        let [verb, group, resource, namespace, name] =
            [asked.verb, asked.group, asked.resource, asked.namespace, asked.name].map(Str::from);
        Self { id: member.id.clone(), user: as_members_see(user), verb, group, resource, namespace, name }
    }
}

impl Slot {
    fn fresh(&self) -> Option<bool> {
        let is_fresh = |it: &Decision| it.made.elapsed() < if it.is_allowed { GRANT_AGE } else { REFUSAL_AGE };
        self.last.lock().filter(is_fresh).map(|it| it.is_allowed)
    }

    fn record(&self, is_allowed: bool) {
        *self.last.lock() = Some(Decision { is_allowed, made: Instant::now(), failing_since: None });
    }

    fn after_failure(&self) -> Option<bool> {
        let mut last = self.last.lock();
        let last = last.as_mut()?;
        (last.failing_since.get_or_insert_with(Instant::now).elapsed() < GRACE).then_some(last.is_allowed)
    }
}

impl Decisions {
    fn slot(&self, question: &Question) -> Arc<Slot> {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(question) {
            return slot.clone();
        }
        if slots.len() >= MAX_DECISIONS {
            let mut by_age: Vec<_> = slots.drain().collect();
            by_age.sort_by_cached_key(|(_, slot)| slot.last.lock().map(|it| it.made));
            slots.extend(by_age.drain(MAX_DECISIONS / 2..));
        }
        slots.entry(question.clone()).or_default().clone()
    }

    /// Keeps what a live call has shown.
    pub fn learn(&self, member: &Member, user: &User, asked: &Attributes<'_>, is_allowed: bool) {
        if !user.is_in(User::MASTERS) {
            self.slot(&Question::new(member, user, asked)).record(is_allowed);
        }
    }

    /// The latest decision that bears on a question: on itself, or a grant to read a collection that holds its objects.
    fn last(&self, question: &Question) -> Option<bool> {
        let slots = self.0.lock();
        let find = |question: &Question| *slots.get(question)?.last.lock();
        let verb = if question.verb == "get" { "list".into() } else { question.verb.clone() };
        let wider = |namespace| find(&Question { verb: verb.clone(), namespace, name: "".into(), ..question.clone() });
        let grants = [question.namespace.clone(), "".into()].into_iter().filter_map(wider).filter(|it| it.is_allowed);
        grants.chain(find(question)).max_by_key(|it| it.made).map(|it| it.is_allowed)
    }
}

impl Fleet {
    /// Whether a user may read a member's objects from the mirror. Every failure is a 403.
    pub(crate) async fn may(&self, member: &Member, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.authorize(member, user, asked)?;
        if member.identity == Identity::Shared || user.is_in(User::MASTERS) {
            return Ok(());
        }
        let question = Question::new(member, user, asked);
        let why = match self.decision(member, &question, asked.version).await {
            Ok(true) => return Ok(()),
            Ok(false) => return Err(member.blame(asked.refusal(&question.user))),
            Err(failure) => failure,
        };
        let unknown =
            format!("{why}; so it has not said whether {:?} may {} {}", user.name, asked.verb, asked.resource);
        Err(Status::new(403, "Forbidden", unknown))
    }

    async fn decision(&self, member: &Member, question: &Question, version: &str) -> Result<bool> {
        let decisions = &member.link.decisions;
        let client = match member.client() {
            Ok(client) => client,
            Err(unreachable) => return decisions.last(question).ok_or(unreachable),
        };
        let slot = decisions.slot(question);
        if let Some(is_allowed) = slot.fresh() {
            return Ok(is_allowed);
        }
        let ask = async {
            let _asking = slot.asking.lock().await;
            if let Some(is_allowed) = slot.fresh() {
                return Ok(is_allowed);
            }
            let Question { user, verb, group, resource, namespace, name, .. } = question;
            let attributes = value!({"verb": verb, "group": group, "version": version, "resource": resource, "namespace": namespace, "name": name});
            let review = value!({
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SubjectAccessReview",
                "spec": {"user": &user.name, "groups": user.groups.clone(), "resourceAttributes": attributes},
            });
            let answer = client.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?;
            let is_allowed = answer.at("status.allowed").is_true();
            slot.record(is_allowed);
            Ok(is_allowed)
        };
        // A member that is slow, but there, must not have its grants lapse: after one failure it gets all the time.
        let has_fallback =
            slot.last.lock().is_some_and(|it| it.failing_since.is_none_or(|at| at.elapsed() < GRACE / 2));
        let outcome = self.call_within(member, if has_fallback { PATIENCE_WITH_FALLBACK } else { PATIENCE }, ask).await;
        outcome.or_else(|failure| {
            let is_lost = self.member(&member.name).is_none_or(|it| it.outage().is_some());
            if is_lost { decisions.last(question) } else { slot.after_failure() }.ok_or(failure)
        })
    }
}
