//! `roadstead history` and `roadstead undo`.

use super::*;
use crate::harness::Reference;

#[test]
fn history_shows_who_changed_what_as_diffs() {
    let (server, admin) = shop(&[]);
    let versions = write_map(&admin, &["one", "two\x1b[2J"]);
    admin.post(SECRETS, &value!({"metadata": {"name": "db"}, "stringData": {"k": "1"}})).ok();
    admin.patch("merge", &format!("{SECRETS}/db"), &value!({"stringData": {"k": "2"}})).ok();

    for target in ["cm/a -n shop", "configmap a -n shop", "cm -n shop", "-n shop --since=1h", "ns/shop --since=1h"] {
        let shown = server.roadstead(&format!("history {target}")).ok();
        let heading = format!("admin changed configmap/a from version {}", versions[0]);
        assert!(shown.contains(&heading) && shown.contains("-  k: one") && !shown.contains('\x1b'), "{shown}");
    }
    server.roadstead("history secret/db -n shop").prints("*** (after)");
    assert!(!server.roadstead("history cm/a -n shop --limit=1").ok().contains("created"));
    assert_eq!(server.roadstead("history -n shop --since=2999-01-01T00:00:00Z").ok(), "");

    server.roadstead("history cm/typo -n shop").fails("not found");
    server.roadstead("history -n shop --since=yesterday").fails("give a duration");
    server.roadstead("history cm -n shop --purge").fails("give a target as KIND/NAME");
    server.roadstead("history cm/a -n shop --purge").prints("2 changes are purged");
    server.roadstead("history cm/a -n shop --purge").fails("has no history");
}

#[test]
fn undo_follows_its_operation_and_lists_what_is_missing() {
    let (server, admin) = shop(&[]);
    let versions = write_map(&admin, &["1", "2", "3"]);
    server.roadstead("undo cm/a -n shop").prints("succeeded");
    server.roadstead(&format!("undo cm a -n shop --to={}", versions[0])).prints("succeeded");
    assert_eq!(map_value(&admin), "1");
    server.roadstead("undo cm/a -n shop --to=1").fails("cannot undo configmap/shop/a: history has no state");

    admin.post(SECRETS, &value!({"metadata": {"name": "db"}, "stringData": {"k": "1"}})).ok();
    delete_and_wait(&admin, SHOP);
    server.roadstead("undo cm/a -n shop").fails(r#"namespaces "shop" not found"#);
    server.roadstead("undo namespace/shop").fails("not brought back: secrets/shop/db: history has none of its values");
    assert_eq!(map_value(&admin), "1");
}

#[test]
fn against_kube_apiserver_they_say_so_and_write_nothing() {
    let reference = Reference::start();
    reference.kubectl("create namespace shop").ok();
    reference.kubectl("create configmap a -n shop").ok();
    for line in ["history cm/a -n shop", "history cm/a -n shop --purge", "history ns/shop --purge", "undo cm/a -n shop"]
    {
        reference.roadstead(line).fails("is no Roadstead");
    }
    assert!(!reference.admin().get(MAP).ok().is_deleting() && !reference.admin().get(SHOP).ok().is_deleting());
}
