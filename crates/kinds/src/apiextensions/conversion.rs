//! Validation of a CRD's `spec.conversion`.

use roadstead_model::{Cursor, Value};

use crate::admissionregistration::client_config;
use crate::certificates::pem;

pub(super) fn validate(spec: Cursor<'_>, old: Option<&Value>) {
    let conversion = spec.field("conversion");
    let strategy = conversion.field("strategy");
    if strategy.required() {
        strategy.one_of(&["None", "Webhook"]);
    }
    strategy.check(
        *strategy == "None" || !spec["preserveUnknownFields"].is_true(),
        "must be None if spec.preserveUnknownFields is true",
    );
    // Kubernetes reports errors at the paths that these two fields had before `webhook` existed.
    let webhook = &conversion["webhook"];
    let config = conversion.field("webhookClientConfig").holding(&webhook["clientConfig"]);
    let review_versions = conversion.field("conversionReviewVersions").holding(&webhook["conversionReviewVersions"]);
    if *strategy != "Webhook" {
        for setting in [config, review_versions] {
            setting.absent("should not be set when strategy is not set to Webhook");
        }
        return;
    }
    // For an admission webhook Kubernetes adds which versions there are.
    if review_versions.required() {
        client_config::validate_review_versions(review_versions);
    }
    if config.is_null() {
        return config.missing("required when strategy is set to Webhook");
    }
    client_config::validate(config);
    // A CA bundle may be a placeholder that waits for an injector, but an update may not break one that is in use.
    let is_usable = |bundle: &Value| bundle.is_zero() || pem::has_certificate(bundle);
    if old.is_some_and(|old| {
        old.condition_holds("Established") && is_usable(old.at("spec.conversion.webhook.clientConfig.caBundle"))
    }) {
        let bundle = config.field("caBundle");
        bundle.check(is_usable(&bundle), "unable to load root certificates: unable to parse bytes as PEM block");
    }
}
