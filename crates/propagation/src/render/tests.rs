use roadstead_model::schema::Shape;
use roadstead_model::{Value, value};
use roadstead_store::Key;

use super::shares::divide;
use super::{overrides, strip};
use crate::ledger::Shares;
use crate::policy::ParsedPolicy;

const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

fn share(shares: &Shares, cluster: &str) -> i64 {
    shares.get(cluster).copied().unwrap_or(0)
}

#[test]
fn shares_add_up_and_no_replica_moves_without_need() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let most = [1, 3, 1_000_000][random.usize(..3)];
        let weights: Vec<_> = NAMES[..random.usize(2..=8)].iter().map(|name| (*name, random.i64(1..=most))).collect();
        let bound = [5, 50, i32::MAX.into()][random.usize(..3)];
        let total = random.i64(0..bound);
        let first = divide("web", total, &weights, &Shares::new()).unwrap();
        assert_eq!(first.values().sum::<i64>(), total);
        let never_fewer = |more: &Shares, fewer: &Shares, of: &[(&str, i64)]| {
            of.iter().all(|(it, _)| share(more, it) >= share(fewer, it))
        };

        let grown = divide("web", total + 1, &weights, &first).unwrap();
        assert!(never_fewer(&grown, &first, &weights), "{first:?} grew to {grown:?}");
        let without = divide("web", total, &weights[1..], &first).unwrap();
        assert!(never_fewer(&without, &first, &weights[1..]), "{first:?} lost a cluster to {without:?}");
        let again = divide("web", total, &weights, &without).unwrap();
        assert!(never_fewer(&without, &again, &weights[1..]), "{without:?} gained a cluster to {again:?}");
        assert_eq!(divide("web", total, &weights, &again).unwrap(), again);
    }
}

#[test]
fn a_tie_leaves_a_replica_where_it_runs_and_new_sources_spread() {
    let weights = [("a", 1), ("b", 1), ("c", 0)];
    for holder in ["a", "b"] {
        assert_eq!(divide("web", 1, &weights, &Shares::from([(holder.into(), 1)])).unwrap()[holder], 1);
    }
    let on_a: i64 = (0..100).map(|it| divide(&it.to_string(), 1, &weights, &Shares::new()).unwrap()["a"]).sum();
    assert!((30..70).contains(&on_a), "{on_a}");
    assert_eq!(divide("web", 1000, &weights, &Shares::new()).unwrap()["c"], 0);
    assert_eq!(divide("web", 1, &weights[2..], &Shares::new()), None);
}

#[test]
fn an_override_may_not_miss_its_mark_or_make_another_object() {
    let object =
        value!({"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a/b": "x".repeat(1 << 20)}, "list": [1]});
    let apply = |patch: Value| {
        let policy = ParsedPolicy::new(&Key::new("", "", ""), &value!({"spec": {"overrides": [{"patch": patch}]}}));
        overrides::apply(&policy, &[0], &[], &Shape::Any, object.clone()).err().unwrap_or_default()
    };
    let replace = |path: &str| apply(value!([{"op": "replace", "path": path, "value": "b"}]));
    assert_eq!([replace("/data/a~1b"), replace("/list/0"), replace("/list/-1")], ["", "", ""]);
    for path in ["/data/typo", "/list/1", "/list/-", "/list/-2"] {
        assert!(replace(path).ends_with("there is nothing to replace"), "{path}");
    }
    assert_eq!(replace("/metadata/name"), "spec.overrides[0] may not change metadata.name");
    let doubling = (0..40).map(|step| value!({"op": "copy", "from": "/data", "path": format!("/data/{step}")}));
    assert!(apply(doubling.collect()).contains("would pass the limit"));
}

#[test]
fn without_managed_fields_all_that_could_be_allocated_is_stripped() {
    let metadata = value!({"name": "a", "uid": "1", "finalizers": ["x"], "annotations": {"deployment.kubernetes.io/revision": "1"}});
    let spec = value!({"clusterIP": "10.0.0.1", "ports": [{"port": 80, "nodePort": 30000}]});
    let service = value!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec, "status": {}});
    let expected =
        value!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"ports": [{"port": 80}]}});
    assert_eq!(strip::strip(&service).whole, expected);
}
