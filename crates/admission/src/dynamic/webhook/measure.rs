//! Calling a webhook, and counting the call.

use tokio::time::Instant;

use super::metrics::{WebhookCall, WebhookMetrics, WebhookOutcome};
use super::send_review::WebhookResponse;
use super::{AdmissionReview, Webhook};

impl Webhook {
    /// Calls the webhook. An error is for the failure policy.
    pub(super) async fn ask(&self, review: &AdmissionReview<'_>, may_patch: bool) -> Result<WebhookResponse, String> {
        let (request, began) = (review.request, Instant::now());
        let response = self.send_review(review, may_patch).await;
        let call = WebhookCall {
            name: &self.name,
            is_mutating: may_patch,
            operation: request.operation.as_str(),
            outcome: match &response {
                Ok(WebhookResponse::Allowed(_)) => WebhookOutcome::Allowed,
                Ok(WebhookResponse::Denied(status)) => WebhookOutcome::Denied(status.code),
                Err(_) if self.fails_open => WebhookOutcome::FailedOpen,
                Err(_) => WebhookOutcome::FailedClosed,
            },
            took: began.elapsed(),
        };
        if may_patch {
            request.call.webhook_time.add_mutating(call.took);
        } else {
            request.call.webhook_time.add_validating(call.took);
        }
        if let Some(metrics) = request.api.extension::<WebhookMetrics>() {
            metrics.observe(&call);
        }
        response
    }
}
