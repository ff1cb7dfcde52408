//! Role and ClusterRole.

use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Selector, Value};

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
            selectors.required();
            for selector in selectors.each() {
                meta::label_selector(selector);
                selector.check(Selector::from_label_selector(&selector).is_ok(), "invalid label selector");
            }
        }
    }
}

impl Role {
    fn validate_rule(&self, rule: Cursor<'_>) {
        rule.field("verbs").required();
        let urls = rule.field("nonResourceURLs");
        if urls.is_zero() {
            rule.field("apiGroups").required();
            rule.field("resources").required();
        } else {
            urls.check(!self.namespaced, "only a ClusterRole can grant non-resource URLs");
            let alone = ["apiGroups", "resources", "resourceNames"].iter().all(|name| rule[*name].is_zero());
            urls.check(alone, "a rule is about resources or about non-resource URLs, not both");
        }
    }
}
