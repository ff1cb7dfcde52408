//! Change sets on a hub.

use super::*;

#[test]
fn a_followed_change_set_has_settled_on_the_members_too() {
    let fleet = Fleet::start();
    let mut everything = policy("all", &["apps/v1 Deployment", "v1 ConfigMap settings"], value!({}));
    everything.set("apiVersion", "roadstead.dev/v1");
    everything.set("kind", "Propagation");
    let follow = |objects: Value| {
        let spec = value!({"set": {"namespace": "shop", "name": "web"}, "apply": objects, "follow": {}});
        let answer = fleet.admin.post("/apis/roadstead.dev/v1/changerequests", &value!({"spec": spec})).ok();
        fleet.settle(&format!("/apis/roadstead.dev/v1/operations/{}", answer.at("status.operation").str()));
    };

    follow(value!([web(2), map("settings", "1"), &everything]));
    assert_eq!(fleet.have(&format!("{MAPS}/settings")), [true, true]);
    assert_eq!(on(&fleet.us, WEB).at("status.readyReplicas").int(), 2);

    follow(value!([map("settings", "2"), &everything]));
    assert_eq!(*on(&fleet.eu, &format!("{MAPS}/settings")).at("data.k"), "2");
    eventually("the pruned source's copies are gone", || fleet.have(WEB) == [false, false]);
}
