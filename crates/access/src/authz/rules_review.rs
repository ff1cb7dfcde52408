//! The answer to a SelfSubjectRulesReview.

use roadstead_model::{User, Value, value};

use super::chain::Link;
use super::rbac::PolicyRule;
use super::{Authorizer, ImplicitGrant, Mode, node};

impl Authorizer {
    /// The `status` that lists what a user may do in a namespace.
    pub fn review_rules(&self, user: &User, namespace: &str) -> Value {
        let (policy, everything) = (self.policy(), PolicyRule::everything());
        let (mut rules, mut gaps, mut incomplete) = (Vec::new(), Vec::new(), false);
        for mode in self.links.load().iter().map(Link::mode) {
            match mode {
                Mode::Rbac => {
                    rules.extend(policy.held(user, namespace));
                    let grants = self.implicit_grants(user).filter(|grant| self.has_role_for(grant, user, namespace));
                    rules.extend(grants.flat_map(ImplicitGrant::rules));
                    gaps.extend(policy.explain_missing_roles(user, namespace));
                }
                Mode::Node if node::name_of(user).is_some() => {
                    gaps.push("what a node may do depends on its pods, and is not listed".into());
                    incomplete = true;
                }
                Mode::Webhook => {
                    gaps.push("webhook authorizer does not support user rule resolution".into());
                    incomplete = true;
                }
                Mode::AlwaysAllow => rules.extend(&everything),
                Mode::Node | Mode::AlwaysDeny => {}
            }
        }
        let list = |paths| {
            rules.iter().filter(|rule| rule.is_about_paths() == paths).map(|rule| rule.to_value()).collect::<Value>()
        };
        let mut status =
            value!({"resourceRules": list(false), "nonResourceRules": list(true), "incomplete": incomplete});
        gaps.dedup();
        if !gaps.is_empty() {
            status.set("evaluationError", gaps.join(", "));
        }
        status
    }
}
