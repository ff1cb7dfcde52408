//! MutatingWebhookConfiguration and ValidatingWebhookConfiguration.

use std::collections::HashSet;

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Value};

use super::{Compiler, FAILURE_POLICIES, REINVOCATION_POLICIES, client_config, expression, matching, reserved};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct Webhooks {
    pub(super) mutating: bool,
}

impl Strategy for Webhooks {
    fn traits(&self) -> Traits {
        Traits { counts_empty: true, ..super::TRAITS }
    }

    fn apply_defaults(&self, configuration: &mut Value) {
        for webhook in configuration.each_mut("webhooks") {
            webhook.set_default("failurePolicy", "Fail");
            webhook.set_default("timeoutSeconds", 10);
            if self.mutating {
                webhook.set_default("reinvocationPolicy", "Never");
            }
            matching::apply_defaults(webhook);
            webhook.at_mut("clientConfig").map(client_config::apply_defaults);
        }
    }

    fn validate(&self, configuration: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        reserved::validate_name(configuration, old);
        let compiler = Compiler::for_webhook().for_write(configuration.features(), old);
        let mut names = HashSet::new();
        for webhook in configuration.field("webhooks").each() {
            let name = webhook.field("name");
            if name.required() {
                let rule = "should be a domain with at least three segments separated by dots";
                if name.is(DNS_SUBDOMAIN) {
                    name.check(name.str().split('.').count() >= 3, rule);
                }
                name.unique(&mut names);
            }
            matching::validate(webhook);
            webhook.field("rules").each().for_each(reserved::warn_of_reviews);
            webhook.field("failurePolicy").one_of(FAILURE_POLICIES);
            let effects = webhook.field("sideEffects");
            if effects.needed_set("must specify one of None, NoneOnDryRun") {
                effects.one_of(&["None", "NoneOnDryRun"]);
            }
            let timeout = webhook.field("timeoutSeconds");
            timeout.check((1..=30).contains(&timeout.int()), "the timeout value must be between 1 and 30 seconds");
            webhook.field("reinvocationPolicy").absent_or_one_of(REINVOCATION_POLICIES);
            validate_client_config(webhook.field("clientConfig"));
            client_config::validate_review_versions(webhook.field("admissionReviewVersions"));
            expression::validate_match_conditions(webhook.field("matchConditions"), &compiler);
        }
    }

    fn is_new_generation(&self, configuration: &Value, old: &Value) -> bool {
        configuration["webhooks"] != old["webhooks"]
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::integer("Webhooks", "How many it has.", Cell::Of(|it| it["webhooks"].items().len().into())),
            AGE,
        ];
        COLUMNS
    }
}

/// Validates a `clientConfig`. Kubernetes reports a service's missing namespace at its name, and the other way round.
fn validate_client_config(config: Cursor<'_>) {
    let mut swapped = config.value().clone();
    swapped.set("service.name", config.at("service.namespace"));
    swapped.set("service.namespace", config.at("service.name"));
    client_config::validate(config.holding(&swapped));
}
