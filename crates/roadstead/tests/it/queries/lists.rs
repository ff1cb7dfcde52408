//! Filters, JSONPaths and sorting in lists.

use super::{MAPS, Place, TABLE, everywhere, hub_and_member, put};
use crate::harness::{Server, value};

const HIGH: (&str, &str) = ("filter", "int(self.data.rank) > 1");
const BY_RANK: (&str, &str) = ("sortBy", ".data.rank");

fn check_choices(place: &Place<'_>) {
    for (parameter, expected) in [
        (HIGH, "d c a"),
        (("filter", "self.data.rank in ['1', '4']"), "c b"),
        (("filter", "self.data.rank != '1' && self.metadata.namespace == 'shop'"), "a"),
        (("filter", "self.kind == 'ConfigMap' && self.apiVersion == 'v1'"), "d c a b"),
        (("filter", "int(self.metadata.resourceVersion) > 0"), "d c a b"),
        (("filter", "self.data.absent != 'x'"), ""),
        (("filter", "!has(self.data.absent)"), "d c a b"),
        (("fieldSelector", ".data.rank=3"), "a"),
        (("fieldSelector", ".data.*!=3,metadata.namespace=shop"), "b"),
        (("fieldSelector", ".data.absent="), "d c a b"),
        (("fieldSelector", r#".metadata.managedFields[?(@.manager=="test")].operation=Apply,.data.rank=2"#), "d"),
        (BY_RANK, "b d a c"),
        (("sortOrder", "desc"), "b a c d"),
    ] {
        let reply = place.list(&[parameter]);
        assert_eq!((reply.header("roadstead-query"), reply.header("warning")), ("applied", ""), "{parameter:?}");
        assert_eq!(super::names(&reply.ok()), expected, "{parameter:?}");
    }
    assert_eq!(place.found(&[HIGH, ("filter", "self.data.rank < '4'"), BY_RANK, ("sortOrder", "desc")]), "a d");
    assert_eq!(place.list(&[]).header("roadstead-query"), "");
}

#[test]
fn objects_are_chosen_and_sorted_by_any_field() {
    everywhere(check_choices);
}

#[test]
fn a_virtual_cluster_takes_the_same_queries() {
    let host = Server::start();
    if host.prefix().is_empty() {
        let inside = host.create_virtual("guest", value!({}));
        let place = Place { cluster: &inside, server: &inside, prefix: "" };
        place.furnish();
        check_choices(&place);
    }
}

#[test]
fn a_text_that_json_escapes_is_found() {
    everywhere(|place| {
        put(&place.cluster.admin(), "shop", "odd", value!({"rank": "<\"é\"\n\\>"}));
        assert_eq!(place.found(&[("filter", r#"self.data.rank.contains('"é"\n\\')"#)]), "odd");
    });
}

#[test]
fn pages_are_full_and_the_last_has_no_token() {
    everywhere(|place| {
        let pages = |parameters: &[_]| place.pages(&place.server.admin(), parameters, || {});
        assert_eq!(pages(&[HIGH, ("limit", "1")]), ["d", "c", "a"]);
        assert_eq!(pages(&[HIGH, BY_RANK, ("limit", "2")]), ["d a", "c"]);
        assert_eq!(pages(&[BY_RANK, ("sortOrder", "desc"), ("limit", "2")]), ["c a", "d b"]);

        let table = place.server.admin().with_header("accept", TABLE).get(&place.path(&[HIGH, BY_RANK])).ok();
        assert_eq!(table["rows"].items().iter().map(|row| super::bare_name(&row["object"])).collect::<String>(), "dac");
    });
}

#[test]
fn a_kept_order_follows_changes_and_its_pages_stay_in_their_snapshot() {
    everywhere(|place| {
        let (admin, mut random) = (place.cluster.admin(), fastrand::Rng::with_seed(1));
        let mut write = |index: usize| {
            put(&admin, "shop", &format!("m{index}"), value!({"rank": random.u32(..9).to_string()}));
        };
        (0..220).for_each(&mut write);
        for _ in 0..2 {
            let mut items = place.list(&[HIGH]).ok()["items"].items().to_vec();
            items.sort_by_key(|it| it.at("data.rank").str().to_owned());
            let pages = place.pages(&place.server.admin(), &[HIGH, BY_RANK, ("limit", "70")], || {
                (0..240).step_by(23).for_each(&mut write);
                place.list(&[HIGH, BY_RANK, ("limit", "1")]).ok();
            });
            assert_eq!(pages.join(" "), super::names(&value!({"items": items})));
        }
    });
}

#[test]
fn a_bad_query_is_refused_with_its_place() {
    everywhere(|place| {
        let endless = "has(self.data) && lists.range(9000).all(a, lists.range(9000).all(b, a + b >= 0))";
        for (parameter, message) in [
            (("filter", "self.data.("), "filter: compilation failed: ERROR: <input>:1:"),
            (("filter", "true && object.kind == 'a'"), "<input>:1:9: undeclared reference to 'object'"),
            (("filter", "1 + 1"), "must evaluate to"),
            (("filter", "self.data.rank"), "must evaluate to bool but got string for bank/d"),
            (("filter", endless), "<input>:1:55: it costs too much"),
            (("fieldSelector", ".data[=1"), "fieldSelector: .data[: invalid JSONPath"),
            (("fieldSelector", "data.rank=1"), "field"),
            (("sortBy", ".a["), "sortBy: invalid JSONPath"),
            (("sortOrder", "up"), "asc or desc"),
            (("fields", ".data[0]"), "only names"),
        ] {
            place.list(&[parameter]).refused(400, message);
        }
        place.list(&[("watch", "1"), BY_RANK]).refused(400, "are for lists");
        place.list(&[("watch", "1"), ("filter", &endless[18..])]).refused(400, "costs too much");
    });
}

#[test]
fn a_filter_may_be_costly_on_a_few_objects_but_not_on_many() {
    let server = Server::start_with(&["--controllers=none"]);
    let (admin, place) = (server.admin(), Place { cluster: &server, server: &server, prefix: "" });
    let costly = [("filter", "lists.range(200).all(a, self.data.text.contains(self.data.word))")];
    let data = value!({"text": "a".repeat(2000), "word": "a".repeat(200)});
    put(&admin, "default", "first", data.clone());
    assert_eq!(place.found(&costly), "first");
    (0..20).for_each(|index| put(&admin, "default", &format!("m{index}"), data.clone()));
    place.list(&costly).refused(400, "costs too much for so many objects");
}

#[test]
fn a_misspelt_field_or_a_failing_filter_gets_a_warning() {
    everywhere(|place| {
        for (parameter, warning) in [
            (("filter", "self.dada.rank == '1'"), "ConfigMap in v1 has no field .dada"),
            (("fieldSelector", ".metadata.ownerReferences.name=a"), "has no field .metadata.ownerReferences.name"),
            (("sortBy", ".metadata.nam"), "has no field .metadata.nam"),
            (("fields", ".spec"), "has no field .spec"),
            (("filter", "self.data.rank > 1"), "no such overload"),
        ] {
            let reply = place.list(&[parameter]);
            assert!(
                reply.code == 200 && reply.header("warning").contains(warning),
                "{parameter:?}: {:?}",
                reply.headers
            );
        }
    });
}

#[test]
fn the_deletion_of_a_collection_never_ignores_a_query() {
    let (hub, member) = hub_and_member(&[]);
    let maps = "/api/v1/namespaces/shop/configmaps";
    for cluster in [&hub, &member] {
        Place { cluster, server: cluster, prefix: "" }.furnish();
    }
    for prefix in ["", "/fleet", "/clusters/eu"] {
        for query in ["filter=false", "filter=", "fieldSelector=.data.rank%3D9", "sortBy=.data.rank&limit=1"] {
            let path = format!("{prefix}{maps}?clusterSelector=roadstead.dev/cluster&{query}");
            hub.admin().delete(&path).refused(400, "nothing is deleted");
        }
    }
    for cluster in [&hub, &member] {
        assert_eq!(super::names(&cluster.admin().get(&format!("{MAPS}?labelSelector=test")).ok()), "d c a b");
    }
    hub.kubectl("delete configmaps -n shop --field-selector .data.rank=1").prints(r#""b" deleted"#);
    assert_eq!(super::names(&hub.admin().get(maps).ok()), "a");
}
