//! Queries under `/fleet` about objects of which the hub has only the metadata.

use super::{Place, brief, hub_and_member, names};

#[test]
fn objects_that_are_not_mirrored_are_fetched_to_be_filtered() {
    let (hub, mut member) = hub_and_member(&["--fleet-cache-size=0"]);
    let (admin, high) = (hub.admin(), ("filter", "self.data.rank > '2'"));
    let place = Place { cluster: &member, server: &hub, prefix: "/fleet" };
    place.furnish();
    assert_eq!(place.pages(&admin, &[high, ("limit", "1")], || {}), ["c", "a"]);
    assert_eq!(place.pages(&admin, &[high, ("sortBy", ".data.rank"), ("limit", "1")], || {}), ["a", "c"]);

    let mut watch = place.watch(&admin, &[high]);
    for (name, rank) in [("b", "0"), ("a", "0"), ("b", "5")] {
        place.set_rank("shop", name, rank);
    }
    assert_eq!(brief(&mut watch, 2), "DELETED a, ADDED b");

    // To leave its objects out would read as their deletion.
    member.kill();
    let maps = "/fleet/api/v1/namespaces/shop/configmaps";
    admin.get(&format!("{maps}?fieldSelector=.data.rank%3D5")).refused(503, "only the metadata");
    assert_eq!(names(&admin.get(&format!("{maps}?fieldSelector=.metadata.name%3Db@eu")).ok()), "b");
    let printed = hub.roadstead("get configmaps --fleet -n shop --field-selector .data.rank=5");
    assert!(printed.stderr.contains(r#"objects of cluster "eu" are left out"#), "{}", printed.stderr);
}
