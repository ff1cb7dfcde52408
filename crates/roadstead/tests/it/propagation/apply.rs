//! `roadstead apply` and `diff` on a hub.

use super::*;

#[test]
fn the_diff_and_the_wait_cover_the_members() {
    let fleet = Fleet::start();
    fleet.propagate("all", &["v1 ConfigMap", "v1 Secret", "apps/v1 Deployment"], value!({}));
    let run = |line: &str, objects: &[Value]| {
        let stream: String = objects.iter().map(Value::to_string).collect();
        fleet.hub.roadstead_with_input(&format!("{line} -f - -n shop --set web"), &stream)
    };

    let first = [web(1), map("a", "1"), map("old", "1")];
    run("apply --wait", &first).ok();
    for member in [&fleet.eu, &fleet.us] {
        assert_eq!(on(member, WEB).at("status.availableReplicas").int(), 1);
        // The set is the hub's own.
        assert_eq!(on(member, WEB).label("applyset.kubernetes.io/part-of"), None);
    }
    assert_eq!(run("diff", &first).ok(), "");

    let second = [web(1), map("a", "2")];
    let shown = run("diff", &second);
    for part in ["# change configmap/shop/a", "# change eu/configmap/shop/a", "# delete us/configmap/shop/old"] {
        assert!(shown.status.code() == Some(1) && shown.stdout.contains(part), "{part}: {shown:#?}");
    }
    assert_eq!(fleet.have(&format!("{MAPS}/old")), [true, true]);

    run("apply --wait", &second).ok();
    assert_eq!(*on(&fleet.us, &format!("{MAPS}/a")).at("data.k"), "2");
    assert_eq!(fleet.have(&format!("{MAPS}/old")), [false, false]);
    assert_eq!(fleet.have("/api/v1/namespaces/shop/secrets/web"), [false, false]);
}
