//! A ClusterRole with an `aggregationRule` has the rules of the ClusterRoles that it selects.

use std::collections::HashSet;

use roadstead_model::{Selector, Value, value};
use roadstead_store::Key;

use crate::runtime::{self, IndexKey, Indexer};
use crate::{Controller, Plan, Trigger, World, Write};

const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
const MANAGER: &str = "clusterrole-aggregation-controller";

pub(crate) struct RoleAggregation;

/// The one key of this controller. Any role may feed any other, so it stands for them all, and a burst of changes is
/// one decision.
fn all_roles() -> Key {
    Key::new(CLUSTER_ROLES, "", "")
}

impl Controller for RoleAggregation {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::mapped(CLUSTER_ROLES, |_, _, keys| keys.push(all_roles()))]
    }

    fn all_keys(&self, _: &World) -> Vec<Key> {
        vec![all_roles()]
    }

    fn decide(&self, world: &World, _: &Key) -> Plan {
        let records = world.index(CLUSTER_ROLES, &MAY_AGGREGATE).group(IndexKey::of(()));
        let candidates = records.iter().map(|record| world.read(record));
        candidates.filter(|role| role.has("aggregationRule")).filter_map(|role| gather(world, role)).collect()
    }
}

/// The roles that may have an `aggregationRule`. The index saves parsing the many that do not.
static MAY_AGGREGATE: Indexer = Indexer::new("aggregation", |role, terms| {
    if str::from_utf8(role.body()).is_ok_and(|json| json.contains("\"aggregationRule\"")) {
        terms.push(IndexKey::of(()));
    }
});

fn gather(world: &World, role: Value) -> Option<Write> {
    let (mut rules, mut seen, mut sources) = (Vec::new(), HashSet::new(), HashSet::from([role.name().into()]));
    let selectors = role.at("aggregationRule.clusterRoleSelectors").items();
    for selector in selectors.iter().filter_map(|selector| Selector::from_label_selector(selector).ok()) {
        for source in world.selected(CLUSTER_ROLES, "", &selector).filter(|it| sources.insert(it.key().name.clone())) {
            let source = world.read(&source);
            rules.extend(source["rules"].items().iter().filter(|rule| seen.insert(rule.to_string())).cloned());
        }
    }
    // Order is no reason to write: roles that select each other could pass it around for ever.
    if seen == role["rules"].items().iter().map(Value::to_string).collect() {
        return None;
    }
    // With nothing to gather, Kubernetes takes back only the rules that it wrote itself.
    let is_ours = |entry: &Value| [MANAGER, runtime::MANAGER].contains(&entry["manager"].str());
    let owners = role.at("metadata.managedFields").items();
    if rules.is_empty() && !owners.is_empty() && !owners.iter().any(is_ours) {
        return None;
    }
    Some(Write::apply(CLUSTER_ROLES, &role, MANAGER, value!({"rules": rules})))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::bench::Bench;

    #[tokio::test]
    async fn a_rule_reaches_admin_through_view_and_edit_and_leaves_with_its_label() {
        const TO_VIEW: &str = "rbac.authorization.k8s.io/aggregate-to-view";
        let bench = Bench::new().await;
        let rule = value!({"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["get"]});
        let mut role = value!({"metadata": {"name": "widgets"}, "rules": [&rule]});
        role.set_label(TO_VIEW, "true");
        let key = bench.given(CLUSTER_ROLES, role).await;
        let holders = || {
            ["view", "edit", "admin"]
                .map(|name| bench.get(&Key::new(CLUSTER_ROLES, "", name))["rules"].items().contains(&rule))
        };
        bench.settle(&RoleAggregation).await;
        assert_eq!(holders(), [true; 3]);

        bench.change(&key, value!({"metadata": {"labels": null}})).await;
        bench.settle(&RoleAggregation).await;
        assert_eq!(holders(), [false; 3]);
    }
}
