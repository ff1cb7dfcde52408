//! ValidatingAdmissionWebhook: all that match are asked at once, and any one can refuse.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use roadstead_api::admission::{DynamicPlugin, Request};
use roadstead_api::{Builder, Result};
use roadstead_model::Value;

use super::send_review::WebhookResponse;
use super::source::WebhookSource;
use super::{AdmissionReview, Webhook};
use crate::Settings;
use crate::dynamic::VALIDATING_WEBHOOKS;

pub(crate) struct ValidatingWebhooks {
    source: WebhookSource,
}

impl ValidatingWebhooks {
    pub fn install(builder: &mut Builder, settings: &Settings) {
        let users = settings.configuration.validating_users.clone();
        let source = WebhookSource::new(&VALIDATING_WEBHOOKS, users, builder.features());
        builder.dynamic_admission(Arc::new(Self { source }));
    }
}

impl DynamicPlugin for ValidatingWebhooks {
    fn applies(&self, request: &Request<'_>) -> bool {
        self.source.applies(request)
    }

    fn validate<'a>(&'a self, request: &'a Request<'a>, object: &'a Value) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let webhooks = self.source.at(request)?;
            ask_all(webhooks.list(), request, object).await
        })
    }
}

/// Waits for every answer, so that all warnings reach the client and the same refusal wins each time.
async fn ask_all(webhooks: Vec<&Webhook>, request: &Request<'_>, object: &Value) -> Result<()> {
    let mut calls = Vec::new();
    for webhook in webhooks {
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
