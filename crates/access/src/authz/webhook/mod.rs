//! An authorizer that asks another server, with a SubjectAccessReview.

mod conditions;
mod review;

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http::header::CONTENT_TYPE;
use roadstead_model::time::Timestamp;
use roadstead_model::{Clock, Str, User, json};
use roadstead_outbound::{ApiClient, ApiError, CallError, Kubeconfig, Limits};
use tokio::runtime::Handle;

pub(super) use self::conditions::MatchConditions;
pub use self::review::ReviewVersion;
use super::Attributes;
use super::decision::{Ground, Objections};
use crate::cache::{Cache, Fingerprint};

pub(super) const MAX_TIMEOUT: Duration = Duration::from_secs(30);

/// A reply repeats the review, whose user and selectors come from a request's headers.
const MAX_REPLY_BYTES: usize = 2 << 20;
/// How much of a reason or an error is kept. This bounds the size of the cache.
const MAX_REASON_BYTES: usize = 1024;
/// The pauses between the attempts at a webhook that is overloaded, or has hung up.
const RETRY_PAUSES_MS: [u64; 4] = [500, 750, 1125, 1700];

/// What becomes of a request about which a webhook gives no answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FailurePolicy {
    /// The next authorizer is asked.
    NoOpinion,
    Deny,
}

/// How a webhook is used. The defaults are those of `--authorization-mode=Webhook`.
pub(super) struct WebhookTerms {
    pub name: Str,
    /// The time for one attempt.
    pub timeout: Duration,
    pub authorized_ttl: Duration,
    pub unauthorized_ttl: Duration,
    pub version: ReviewVersion,
    pub failure_policy: FailurePolicy,
    pub conditions: MatchConditions,
}

impl Default for WebhookTerms {
    fn default() -> Self {
        Self {
            name: "default".into(),
            timeout: MAX_TIMEOUT,
            authorized_ttl: Duration::from_secs(5 * 60),
            unauthorized_ttl: Duration::from_secs(30),
            version: ReviewVersion::default(),
            failure_policy: FailurePolicy::NoOpinion,
            conditions: MatchConditions::default(),
        }
    }
}

/// The `status` of a webhook's reply.
#[derive(Clone)]
struct Answer {
    allowed: bool,
    denied: bool,
    reason: Str,
}

pub(super) struct Webhook {
    terms: WebhookTerms,
    client: ApiClient,
    /// The path and query that reviews are posted to.
    target: String,
    /// Answers by the digest of their review, each with the time at which it was asked for.
    answers: Cache<Fingerprint, (Answer, Timestamp)>,
}

impl Webhook {
    pub fn new(kubeconfig: &Path, terms: WebhookTerms) -> Result<Self, String> {
        let connect = || {
            let (context, path) = Kubeconfig::load(Some(kubeconfig))?.webhook()?;
            ApiClient::new(&context).map(|client| (client, path))
        };
        let (client, path) = connect().map_err(|cause| cause.to_string())?;

        let limits = Limits { timeout: terms.timeout, reply_bytes: MAX_REPLY_BYTES };
        let target = format!("{path}?timeout={}s", terms.timeout.as_secs_f64());
        Ok(Self { terms, client: client.without_retries().with_limits(limits), target, answers: Cache::default() })
    }

    /// What the webhook makes of a request. It is ready at once if the answer is remembered, or none is needed.
    pub async fn consult(&self, user: &User, asked: &Attributes<'_>, clock: &Clock) -> Ground {
        match self.answer(user, asked, clock).await {
            Ok(None) => Ground::Unmatched(Objections::default()),
            Ok(Some(Answer { allowed, denied, reason })) => match (allowed, denied) {
                (true, false) => Ground::Vouched(reason),
                (false, false) => Ground::Unmatched(Objections::remark(&reason)),
                (false, true) => Ground::Denied(Objections::remark(&reason)),
                (true, true) => {
                    let failure = "webhook subject access review returned both allow and deny response";
                    Ground::Denied(Objections { failures: vec![failure.into()], ..Objections::remark(&reason) })
                }
            },
            Err(why) => {
                let why = shortened(&why);
                tracing::warn!(webhook = %self.terms.name, cause = ?why, "an authorization webhook has failed");
                match self.terms.failure_policy {
                    FailurePolicy::NoOpinion => Ground::Unmatched(Objections::failure(why)),
                    FailurePolicy::Deny => Ground::Denied(Objections::failure(why)),
                }
            }
        }
    }

    /// `None` if the match conditions keep the request from the webhook.
    async fn answer(&self, user: &User, asked: &Attributes<'_>, clock: &Clock) -> Result<Option<Answer>, String> {
        let spec = review::spec(user, asked);
        if !self.terms.conditions.hold_for(&spec)? {
            return Ok(None);
        }

        let body = Bytes::from(json::to_vec(&review::request(spec, self.terms.version)));
        let (key, now) = (Fingerprint::of(&body), clock.now());
        if let Some((answer, asked_at)) = self.answers.get(&key)
            && Duration::try_from(now.duration_since(asked_at)).is_ok_and(|age| age < self.ttl(&answer))
        {
            return Ok(Some(answer));
        }

        let answer = self.call(body).await?;
        if !self.ttl(&answer).is_zero() {
            self.answers.insert(key, (answer.clone(), now));
        }
        Ok(Some(answer))
    }

    fn ttl(&self, answer: &Answer) -> Duration {
        if answer.allowed { self.terms.authorized_ttl } else { self.terms.unauthorized_ttl }
    }

    async fn call(&self, body: Bytes) -> Result<Answer, String> {
        Handle::try_current().map_err(|cause| cause.to_string())?;
        let mut pauses = RETRY_PAUSES_MS.into_iter();
        let reply = loop {
            let request = Request::post(&self.target).header(CONTENT_TYPE, "application/json").body(body.clone());
            let outcome = self.client.send(request.map_err(|cause| cause.to_string())?).await;
            let is_passing = match &outcome {
                Ok(reply) => matches!(reply.status().as_u16(), 429 | 500..=502 | 504..),
                Err(cause) => matches!(cause, ApiError::NoReply(CallError::Disconnected(_))),
            };
            match pauses.next() {
                Some(pause) if is_passing => tokio::time::sleep(Duration::from_millis(pause)).await,
                _ => break outcome.map_err(|cause| format!("calling the authorization webhook: {cause}"))?,
            }
        };

        if !reply.status().is_success() {
            return Err(format!("the authorization webhook answered {}", reply.status()));
        }
        read_answer(reply.body()).ok_or_else(|| "the authorization webhook's reply is no SubjectAccessReview".into())
    }
}

/// `None` if there is no status, or a field has the wrong type. To pass over a `denied` of `"true"` would let the request go on.
fn read_answer(body: &[u8]) -> Option<Answer> {
    let review = json::parse(body).ok()?.value;
    review.as_object()?;
    let status = &review["status"];
    let is_review = review["kind"].is_zero() || review["kind"] == "SubjectAccessReview";
    if !is_review || status.as_object().is_none() {
        return None;
    }
    let flag = |name: &str| if status[name].is_null() { Some(false) } else { status[name].as_bool() };
    Some(Answer {
        allowed: flag("allowed")?,
        denied: flag("denied")?,
        reason: shortened(status["reason"].str()).into(),
    })
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_REASON_BYTES)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_without_a_status_is_a_failure_and_not_an_abstention() {
        assert!(read_answer(br#"{"error": "the database is down"}"#).is_none());
        assert!(read_answer(br#"{"status": {}}"#).is_some_and(|answer| !answer.allowed && !answer.denied));
    }
}
