//! Asks a member, by SubjectAccessReview, whether a caller may read its objects from the mirror.

use std::time::Duration;

use roadstead_access::authz::Attributes;
use roadstead_access::identities::as_others_see;
use roadstead_api::Result;
use roadstead_model::{Status, User, value};
use tokio::time::Instant;

use super::decisions::{CachedAnswer, CachedDecision, DecisionKey};
use crate::{Fleet, IdentityMode, Member};

/// How long a decision is used without asking again.
const GRANT_AGE: Duration = Duration::from_secs(5);
const REFUSAL_AGE: Duration = Duration::from_secs(1);
/// How long a request waits for a member's decision; less if a recent one can stand in.
const TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT_WITH_FALLBACK: Duration = Duration::from_secs(1);
/// Up to this age a decision stands in for one that fails, which leaves the time to notice that a member is
/// unreachable. After that, objects that still flow from the member are not shown on old authority.
const GRACE: Duration = Duration::from_secs(15);

/// How recent a cached decision must be to be used while the member answers.
#[derive(Clone, Copy)]
pub(crate) enum Recency {
    /// It must be from the last few seconds.
    Recent,
    /// It must have been made after this time.
    Since(Instant),
}

/// Whether a caller may read a member's objects.
pub(crate) enum AccessDecision {
    Allowed,
    /// The hub or the member has refused.
    Refused(Status),
    /// The member cannot say.
    Undecided {
        why: Status,
        /// Whether the caller may hold objects from an earlier grant.
        was_allowed: bool,
    },
}

impl AccessDecision {
    /// 403 for a refusal, and 503 for no decision.
    pub fn require(self) -> Result<()> {
        match self {
            Self::Allowed => Ok(()),
            Self::Refused(why) | Self::Undecided { why, .. } => Err(why),
        }
    }
}

impl Member {
    /// Caches the decision that the member has shown by answering or refusing a real request.
    pub(crate) fn learn(&self, user: &User, asked: &Attributes<'_>, is_allowed: bool) {
        if !user.is_in(User::MASTERS) {
            let decisions = &self.link.decisions;
            decisions
                .record(&decisions.entry(DecisionKey::new(self, &as_others_see(user), asked), asked.verb), is_allowed);
        }
    }

    /// The cached answer to a request, or that to a wider request whose grant would have shown the same objects.
    fn remembered(&self, user: &User, asked: &Attributes<'_>) -> Option<CachedAnswer> {
        let find = |asked: &Attributes<'_>| self.link.decisions.find(&DecisionKey::new(self, user, asked));
        let own = find(asked);
        // An informer lists once and then only watches, so its grant to watch is the one that is renewed.
        let verbs: &[&str] = if asked.verb == "watch" { &["watch"] } else { &["list", "watch"] };
        let places = [(asked.namespace, asked.name), (asked.namespace, ""), ("", "")];
        let wider = verbs
            .iter()
            .flat_map(|verb| places.map(|(namespace, name)| Attributes { verb, namespace, name, ..*asked }));
        let is_overruled = |grant: &CachedDecision| {
            own.is_some_and(|own| own.answer == CachedAnswer::Refused && own.made > grant.made)
        };
        let grants =
            wider.filter_map(|it| find(&it)).filter(|it| it.answer != CachedAnswer::Refused && !is_overruled(it));
        let answers: Vec<_> = grants.chain(own).map(|decision| decision.answer).collect();
        [CachedAnswer::Granted, CachedAnswer::Lapsed, CachedAnswer::Refused]
            .into_iter()
            .find(|best| answers.contains(best))
    }
}

impl Fleet {
    /// Whether a user may do `asked` on a member. The hub decides first, then the member, or the cache if the member
    /// does not answer.
    pub(crate) async fn check_access(
        &self,
        member: &Member,
        user: &User,
        asked: &Attributes<'_>,
        recency: Recency,
    ) -> AccessDecision {
        if let Err(refusal) = self.authorize(member, user, asked) {
            return AccessDecision::Refused(refusal);
        }
        if member.identity == IdentityMode::Shared || user.is_in(User::MASTERS) {
            return AccessDecision::Allowed;
        }
        let seen = as_others_see(user);
        let refused = || AccessDecision::Refused(member.blame(asked.refusal(&seen)));
        let failure = match self.decide(member, &seen, asked, recency).await {
            Ok(true) => return AccessDecision::Allowed,
            Ok(false) => return refused(),
            Err(failure) => failure,
        };

        let is_lost = member.outage().is_some() || self.member(&member.name).is_none_or(|it| it.outage().is_some());
        match member.remembered(&seen, asked) {
            Some(CachedAnswer::Granted) if is_lost => AccessDecision::Allowed,
            Some(CachedAnswer::Refused) => refused(),
            remembered => {
                let Attributes { verb, resource, .. } = asked;
                let why =
                    format!("{}; so it has not said whether {:?} may {verb} {resource}", failure.message, user.name);
                AccessDecision::Undecided { why: Status::unavailable(why), was_allowed: remembered.is_some() }
            }
        }
    }

    /// Sends a SubjectAccessReview to a member that is thought to be reachable, unless the cache has a recent enough
    /// answer.
    async fn decide(&self, member: &Member, user: &User, asked: &Attributes<'_>, recency: Recency) -> Result<bool> {
        let client = member.client()?;
        let decisions = &member.link.decisions;
        let entry = decisions.entry(DecisionKey::new(member, user, asked), asked.verb);
        let younger_than = |of_grant: Duration, of_refusal: Duration| {
            let last = entry.last()?;
            let is_allowed = last.answer != CachedAnswer::Refused;
            (last.made?.elapsed() < if is_allowed { of_grant } else { of_refusal }).then_some(is_allowed)
        };
        let ask = async {
            let _asking = entry.asking.lock().await;
            let known = match recency {
                Recency::Recent => younger_than(GRANT_AGE, REFUSAL_AGE),
                Recency::Since(then) => younger_than(then.elapsed(), then.elapsed()),
            };
            if let Some(is_allowed) = known {
                return Ok(is_allowed);
            }
            let Attributes { verb, group, version, resource, namespace, name, .. } = *asked;
            let attributes = value!({
                "verb": verb, "group": group, "version": version, "resource": resource, "namespace": namespace, "name": name,
            });
            let review = value!({
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SubjectAccessReview",
                "spec": {"user": &user.name, "groups": user.groups.clone(), "resourceAttributes": attributes},
            });
            let answer = client.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?;
            let is_allowed = answer.at("status.allowed").is_true();
            decisions.record(&entry, is_allowed);
            Ok(is_allowed)
        };
        // A member that is slow, but there, gets all the time while its last decision can still stand in.
        let has_fallback = younger_than(GRACE / 2, GRACE / 2).is_some();
        let outcome = self.call_within(member, if has_fallback { TIMEOUT_WITH_FALLBACK } else { TIMEOUT }, ask).await;
        outcome.or_else(|failure| younger_than(GRACE, GRACE).ok_or(failure))
    }
}
