//! Role and ClusterRole.

use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Selector, Value};

use crate::phrases;
use crate::{Context, Strategy, Traits};

pub(super) struct Role {
    pub(super) namespaced: bool,
}

impl Strategy for Role {
    fn traits(&self) -> Traits {
        super::TRAITS
    }

    fn validate(&self, role: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        role.field("rules").each().for_each(|rule| self.validate_rule(rule));
        if let Some(aggregation) = role.field("aggregationRule").present() {
            let selectors = aggregation.field("clusterRoleSelectors");
            selectors.needed("at least one clusterRoleSelector required if aggregationRule is non-nil");
            for selector in selectors.each() {
                meta::label_selector(selector);
                if Selector::from_label_selector(&selector).is_err() {
                    selector.invalid_showing(Value::Null, "invalid label selector.");
                }
            }
        }
    }
}

impl Role {
    fn validate_rule(&self, rule: Cursor<'_>) {
        rule.field("verbs").needed(phrases::NEEDS_VERBS);
        let urls = rule.field("nonResourceURLs");
        if urls.is_zero() {
            rule.field("apiGroups").needed(phrases::NEEDS_GROUPS);
            rule.field("resources").needed(phrases::NEEDS_RESOURCES);
        } else {
            urls.check(!self.namespaced, "namespaced rules cannot apply to non-resource URLs");
            let alone = ["apiGroups", "resources", "resourceNames"].iter().all(|name| rule[*name].is_zero());
            urls.check(alone, "rules cannot apply to both regular resources and non-resource URLs");
        }
    }
}
