//! Calls to admission webhooks, under kube-apiserver's names.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use roadstead_api::metrics::ByName;

/// One call to a webhook that has ended.
pub(crate) struct WebhookCall<'a> {
    pub name: &'a str,
    pub is_mutating: bool,
    /// The operation under admission, such as `CREATE`.
    pub operation: &'a str,
    pub outcome: WebhookOutcome,
    pub took: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WebhookOutcome {
    Allowed,
    /// The webhook has refused the write with this code.
    Denied(u16),
    /// The webhook gave no verdict, and its failure policy let the write pass.
    FailedOpen,
    /// The webhook gave no verdict, and the write failed.
    FailedClosed,
}

pub(crate) struct WebhookMetrics {
    durations: ByName<Histogram>,
    requests: ByName<Counter>,
    rejections: ByName<Counter>,
    failed_open: ByName<Counter>,
}

impl WebhookMetrics {
    pub fn register(all: &mut Registry) -> Self {
        let name = |end: &str| format!("apiserver_admission_webhook_{end}");
        let durations = || Histogram::new([0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 10.0, 25.0]);
        let mut counter = |end, help| ByName::register(all, &name(end), help, Counter::default);
        Self {
            requests: counter("request", "Calls to a webhook"),
            rejections: counter("rejection_count", "Writes that a webhook, or its failure, has refused"),
            failed_open: counter("fail_open_count", "Writes that have passed although a webhook failed"),
            durations: ByName::register(all, &name("admission_duration_seconds"), "How long a call took", durations),
        }
    }

    pub fn observe(&self, call: &WebhookCall<'_>) {
        let (code, error_type) = match call.outcome {
            WebhookOutcome::Allowed => (200, None),
            WebhookOutcome::Denied(code) => (code, Some("no_error")),
            WebhookOutcome::FailedOpen => (503, None),
            WebhookOutcome::FailedClosed => (503, Some("calling_webhook_error")),
        };
        let code = code.to_string();
        let sort = ("type", if call.is_mutating { "admit" } else { "validating" });
        let operation = ("operation", call.operation);
        let rejected = ("rejected", if error_type.is_some() { "true" } else { "false" });

        self.durations.get(call.name, &[operation, rejected, sort]).observe(call.took.as_secs_f64());
        self.requests.get(call.name, &[("code", &code), operation, rejected, sort]).inc();
        if let Some(error_type) = error_type {
            let labels = [("error_type", error_type), operation, ("rejection_code", &code), sort];
            self.rejections.get(call.name, &labels).inc();
        }
        if call.outcome == WebhookOutcome::FailedOpen {
            self.failed_open.get(call.name, &[sort]).inc();
        }
    }
}
