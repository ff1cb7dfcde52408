//! Whether a caller may read a member's objects from the mirror.

use std::time::Duration;

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_model::{Status, User, value};
use tokio::time::Instant;

use super::as_members_see;
use super::decisions::{Answer, Decision, Question};
use crate::{Fleet, Identity, Member};

/// How long a decision is used without asking again.
const GRANT_AGE: Duration = Duration::from_secs(5);
const REFUSAL_AGE: Duration = Duration::from_secs(1);
/// How long a request waits for a member's decision; less if a recent one can stand in.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_WITH_FALLBACK: Duration = Duration::from_secs(1);
/// Up to this age a decision stands in for one that fails, which leaves the time to notice that a member is unreachable.
/// After that, objects that still flow from the member are not shown on old authority.
const GRACE: Duration = Duration::from_secs(15);

/// Which earlier decision will do while the member answers.
#[derive(Clone, Copy)]
pub(crate) enum Recency {
    /// One from the last few seconds.
    Recent,
    Since(Instant),
}

pub(crate) enum Verdict {
    Allowed,
    /// By the hub or by the member.
    Refused(Status),
    /// The member cannot say.
    Undecided {
        why: Status,
        /// Whether the caller may hold objects from an earlier grant.
        was_allowed: bool,
    },
}

impl Verdict {
    /// 403 for a refusal, and 503 for no decision.
    pub fn require(self) -> Result<()> {
        match self {
            Self::Allowed => Ok(()),
            Self::Refused(why) | Self::Undecided { why, .. } => Err(why),
        }
    }
}

impl Member {
    /// Keeps what a live call has shown.
    pub(crate) fn learn(&self, user: &User, asked: &Attributes<'_>, is_allowed: bool) {
        if !user.is_in(User::MASTERS) {
            let decisions = &self.link.decisions;
            decisions
                .record(&decisions.slot(Question::new(self, &as_members_see(user), asked), asked.verb), is_allowed);
        }
    }

    /// The decision that bears on a question: on itself, or a grant that would have shown the same objects.
    fn remembered(&self, user: &User, asked: &Attributes<'_>) -> Option<Answer> {
        let find = |asked: &Attributes<'_>| self.link.decisions.find(&Question::new(self, user, asked));
        let own = find(asked);
        // An informer lists once and then only watches, so its grant to watch is the one that is renewed.
        let verbs: &[&str] = if asked.verb == "watch" { &["watch"] } else { &["list", "watch"] };
        let places = [(asked.namespace, asked.name), (asked.namespace, ""), ("", "")];
        let wider = verbs
            .iter()
            .flat_map(|verb| places.map(|(namespace, name)| Attributes { verb, namespace, name, ..*asked }));
        let is_overruled =
            |grant: &Decision| own.is_some_and(|own| own.answer == Answer::Refused && own.made > grant.made);
        let grants = wider.filter_map(|it| find(&it)).filter(|it| it.answer != Answer::Refused && !is_overruled(it));
        let answers: Vec<_> = grants.chain(own).map(|decision| decision.answer).collect();
        [Answer::Granted, Answer::Lapsed, Answer::Refused].into_iter().find(|best| answers.contains(best))
    }
}

impl Fleet {
    pub(crate) async fn may(&self, member: &Member, user: &User, asked: &Attributes<'_>, recency: Recency) -> Verdict {
        if let Err(refusal) = self.authorize(member, user, asked) {
            return Verdict::Refused(refusal);
        }
        if member.identity == Identity::Shared || user.is_in(User::MASTERS) {
            return Verdict::Allowed;
        }
        let seen = as_members_see(user);
        let refused = || Verdict::Refused(member.blame(asked.refusal(&seen)));
        let failure = match self.decide(member, &seen, asked, recency).await {
            Ok(true) => return Verdict::Allowed,
            Ok(false) => return refused(),
            Err(failure) => failure,
        };

        let is_lost = member.outage().is_some() || self.member(&member.name).is_none_or(|it| it.outage().is_some());
        match member.remembered(&seen, asked) {
            Some(Answer::Granted) if is_lost => Verdict::Allowed,
            Some(Answer::Refused) => refused(),
            remembered => {
                let Attributes { verb, resource, .. } = asked;
                let why =
                    format!("{}; so it has not said whether {:?} may {verb} {resource}", failure.message, user.name);
                Verdict::Undecided { why: Status::unavailable(why), was_allowed: remembered.is_some() }
            }
        }
    }

    /// Asks a member that is thought to be reachable, unless it has just said.
    async fn decide(&self, member: &Member, user: &User, asked: &Attributes<'_>, recency: Recency) -> Result<bool> {
        let client = member.client()?;
        let decisions = &member.link.decisions;
        let slot = decisions.slot(Question::new(member, user, asked), asked.verb);
        let younger_than = |of_grant: Duration, of_refusal: Duration| {
            let last = slot.last()?;
            let is_allowed = last.answer != Answer::Refused;
            (last.made?.elapsed() < if is_allowed { of_grant } else { of_refusal }).then_some(is_allowed)
        };
        let ask = async {
            let _asking = slot.asking.lock().await;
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
            decisions.record(&slot, is_allowed);
            Ok(is_allowed)
        };
        // A member that is slow, but there, gets all the time while its last decision can still stand in.
        let has_fallback = younger_than(GRACE / 2, GRACE / 2).is_some();
        let outcome = self.call_within(member, if has_fallback { PATIENCE_WITH_FALLBACK } else { PATIENCE }, ask).await;
        outcome.or_else(|failure| younger_than(GRACE, GRACE).ok_or(failure))
    }
}
