//! ValidatingAdmissionWebhook: all that match are asked at once, and any one can refuse.

use futures_util::future::{BoxFuture, join_all};
use roadstead_api::Result;
use roadstead_api::admission::{DynamicPlugin, Request};
use roadstead_model::Value;

use super::send_review::WebhookResponse;
use super::{AdmissionReview, Webhook, compile, is_exempt};
use crate::dynamic::compiled::{CompiledCache, CompiledSet};

pub(crate) struct ValidatingWebhooks {
    configurations: CompiledCache<Vec<Webhook>>,
}

impl ValidatingWebhooks {
    pub fn new() -> Self {
        Self {
            configurations: CompiledCache::new("validatingwebhookconfigurations.admissionregistration.k8s.io", compile),
        }
    }
}

impl DynamicPlugin for ValidatingWebhooks {
    fn applies(&self, request: &Request<'_>) -> bool {
        self.configurations.has_any(request) && !is_exempt(request)
    }

    fn validate<'a>(&'a self, request: &'a Request<'a>, object: &'a Value) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(configurations) = self.configurations.at(request)? else { return Ok(()) };
            ask_all(&configurations, request, object).await
        })
    }
}

/// Waits for every answer, so that all warnings reach the client and the same refusal wins each time.
async fn ask_all(configurations: &CompiledSet<Vec<Webhook>>, request: &Request<'_>, object: &Value) -> Result<()> {
    let mut calls = Vec::new();
    for webhook in configurations.iter().flatten().collect::<Vec<_>>() {
        if let Some(review) = webhook.review(request, object).await? {
            calls.push(ask(webhook, review, calls.len()));
        }
    }
    join_all(calls).await.into_iter().collect()
}

async fn ask(webhook: &Webhook, review: AdmissionReview<'_>, index: usize) -> Result<()> {
    match webhook.ask(&review, false).await {
        Ok(WebhookResponse::Allowed(_)) => Ok(()),
        Ok(WebhookResponse::Denied(status)) => Err(status),
        Err(why) => {
            webhook.failed(review.request, &format!("validating.webhook.admission.k8s.io/round_0_index_{index}"), &why)
        }
    }
}
