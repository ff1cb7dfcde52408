//! Admission webhooks. All that can be stored are free of side effects on a dry run, so a dry run calls them too.

mod measure;
mod metrics;
mod mutating;
mod send_review;
mod source;
mod validating;

use std::time::Duration;

use roadstead_kinds::admissionregistration::Compiler;
use roadstead_model::{Status, Str, Value};

pub(crate) use metrics::WebhookMetrics;
pub(crate) use mutating::MutatingWebhooks;
pub(crate) use validating::ValidatingWebhooks;

use super::expression::{Expression, all_hold};
use super::matching::Matcher;
use super::review::AdmissionReview;
use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_api::webhook::{WebhookClient, WebhookUsers};

/// One entry of a configuration.
struct Webhook {
    configuration: Str,
    name: Str,
    matcher: Matcher,
    conditions: Vec<Expression>,
    client: WebhookClient,
    timeout: Duration,
    fails_open: bool,
    reinvocable: bool,
    /// Whether the webhook prefers the `v1beta1` review, whose replies are checked less strictly.
    speaks_beta: bool,
}

/// A configuration's webhooks, in order.
fn compile(configuration: &Value, users: &WebhookUsers) -> Vec<Webhook> {
    let compiler = Compiler::for_webhook().for_stored();
    let compile = |webhook: &Value| Webhook {
        configuration: configuration.name().into(),
        name: webhook["name"].str().into(),
        matcher: Matcher::of_webhook(webhook),
        conditions: Expression::conditions(webhook, &compiler),
        client: WebhookClient::new(&webhook["clientConfig"]).identified_by(users),
        timeout: Duration::from_secs(webhook["timeoutSeconds"].int().unsigned_abs()),
        fails_open: webhook["failurePolicy"] == "Ignore",
        reinvocable: webhook["reinvocationPolicy"] == "IfNeeded",
        speaks_beta: webhook["admissionReviewVersions"].strs().find(|it| ["v1", "v1beta1"].contains(it))
            == Some("v1beta1"),
    };
    configuration["webhooks"].items().iter().map(compile).collect()
}

impl Webhook {
    /// What to send, if the write concerns this webhook.
    async fn review<'a>(&self, request: &'a Request<'a>, object: &'a Value) -> Result<Option<AdmissionReview<'a>>> {
        let Some(resource) = self.matcher.select(request, object)? else { return Ok(None) };
        if request.api.outbound().is_imported() {
            request.call.warn(format!("the webhook {:?} was not called, as this cluster is an import", self.name));
            return Ok(None);
        }
        let review = AdmissionReview::new(request, object, resource).await?;
        if self.conditions.is_empty() {
            return Ok(Some(review));
        }
        let holds = all_hold(&self.conditions, &review.bindings(&review.attributes()));
        match holds {
            Ok(holds) => Ok(holds.then_some(review)),
            Err(_) if self.fails_open => Ok(None),
            Err(why) => Err(request.forbid(object, why)),
        }
    }

    /// Applies the failure policy to a call that brought no verdict. `place` names the call in the audit log.
    fn failed(&self, request: &Request<'_>, place: &str, why: &str) -> Result<()> {
        if !self.fails_open {
            return Err(Status::internal(format_args!("failed calling webhook {:?}: {why}", self.name)));
        }
        tracing::warn!(webhook = ?self.name, ?why, "a webhook failed, and its failurePolicy lets the write pass");
        request.call.annotate(format!("failed-open.{place}"), self.name.as_str());
        Ok(())
    }
}
