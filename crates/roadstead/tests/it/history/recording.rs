//! What is recorded, and how it is read.

use super::*;
use crate::harness::Etcd;

#[test]
fn history_has_who_did_what_across_a_kill_and_a_deletion() {
    let (mut server, admin) = shop(&[]);
    let versions = write_map(&admin, &["1", "2"]);
    let carol = admin.with_header("impersonate-user", "carol").with_header("impersonate-group", "system:masters");
    carol.delete(MAP).ok();
    server.restart();

    let changes = history(&server.admin(), MAP);
    assert_eq!(column(&changes, "action"), ["Delete", "Update", "Create"]);
    assert_eq!(column(&changes, "object.data.k"), ["2", "2", "1"]);
    assert_eq!(column(&changes, "previous.data.k"), ["", "1", ""]);
    assert_eq!(column(&changes, "user"), ["carol", "admin", "admin"]);
    assert_eq!(column(&changes, "impersonator"), ["admin", "", ""]);
    assert_eq!(column(&changes, "resourceVersion")[1..], [&versions[1], &versions[0]]);
    assert!(changes[0]["time"].time() > changes[2]["time"].time());
}

#[test]
fn status_bookkeeping_dry_runs_and_what_controllers_own_are_left_out() {
    let (server, admin) = shop(&["--simulated-nodes=1"]);
    server.kubectl("create deployment web --image=v1 -n shop").ok();
    let web = "/apis/apps/v1/namespaces/shop/deployments/web";
    admin.get(&format!("{web}?waitFor=ready")).ok();
    admin.patch("merge", web, &value!({"metadata": {"finalizers": ["example.com/hold"]}})).ok();
    admin.patch("merge", &format!("{web}?dryRun=All"), &value!({"spec": {"replicas": 9}})).ok();
    admin.patch("merge", &format!("{web}/scale"), &value!({"spec": {"replicas": 2}})).ok();
    admin.patch("merge", &format!("{web}/status"), &value!({"metadata": {"annotations": {"by": "status"}}})).ok();
    admin.post("/apis/coordination.k8s.io/v1/namespaces/shop/leases", &named("lock")).ok();
    admin.delete(web).ok();
    admin.patch("merge", web, &value!({"metadata": {"finalizers": []}})).ok();
    assert_eq!(column(&history(&admin, web), "action"), ["Delete", "Update", "Update", "Create"]);

    let all = admin.get(&format!("{SHOP}?history=true&contents=true")).ok();
    let mut resources = column(all["items"].items(), "resource");
    resources.retain(|resource| !["configmaps", "serviceaccounts", "deployments.apps"].contains(resource));
    assert_eq!(resources, [""; 0]);
}

#[test]
fn a_secrets_values_are_neither_stored_nor_shown_unless_asked_for() {
    let (mut server, admin) = shop(&[]);
    let apply = |server: &Server, password: &str| {
        let data = value!({"password": password, "user": "app"});
        let secret = value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data});
        server.kubectl_with_input("apply -n shop -f -", &secret.to_string()).ok();
    };
    apply(&server, "hush-1");
    apply(&server, "hush-2");
    let path = format!("{SECRETS}/db");
    let changes = history(&admin, &path);
    assert_eq!(*changes[0].at("object.data"), value!({"password": "<redacted, changed>", "user": "<redacted>"}));
    let text = Value::from(changes.clone()).to_string();
    assert!(changes[0]["redacted"].is_true() && !text.contains("hush") && !text.contains("aHVzaC0"), "{text}");
    admin.put(&path, &changes[0]["object"]).refused(400, "base64");

    server.restart_with(&["--history-secrets"]);
    apply(&server, "hush-3");
    let changes = history(&server.admin(), &path);
    assert_eq!(column(&changes, "object.data.password"), ["aHVzaC0z", "aHVzaC0y", "<redacted>"]);

    server.restart_with(&[]);
    assert!(!Value::from(history(&server.admin(), &path)).to_string().contains("aHVzaC0"));
}

#[test]
fn pages_and_times_divide_a_history() {
    let (_server, admin) = shop(&[]);
    write_map(&admin, &["1", "2", "3", "4", "5"]);
    for path in [format!("{MAP}?"), format!("{MAPS}?"), "/api/v1/configmaps?".into(), format!("{SHOP}?contents=true&")]
    {
        let (mut values, mut token) = (String::new(), String::new());
        loop {
            let page = admin.get(&format!("{path}history=true&limit=2&continue={token}")).ok();
            assert!(page["items"].items().len() <= 2);
            values += &column(page["items"].items(), "object.data.k").concat();
            token = page.at("metadata.continue").str().into();
            if token.is_empty() {
                break;
            }
        }
        assert_eq!(values, "54321", "{path}");
    }

    let since = history(&admin, MAP)[1]["time"].str().to_owned();
    let recent = admin.get(&format!("{MAP}?history=true&sinceTime={since}")).ok();
    assert_eq!(column(recent["items"].items(), "object.data.k"), ["5", "4"]);
}

#[test]
fn a_mistaken_request_is_refused_and_touches_nothing() {
    let (mut server, admin) = shop(&[]);
    write_map(&admin, &["1"]);
    admin.get(&format!("{MAPS}/typo?history=true")).refused(404, "typo");
    admin.get(&format!("{NAMESPACES}/typo?history=true&contents=true")).refused(404, "typo");
    admin.delete(&format!("{MAPS}/typo/history")).refused(404, "has no history");
    admin.delete(&format!("{MAP}?history=true")).refused(400, "to purge");
    admin.delete(&format!("{MAPS}?history=true")).refused(400, "to purge");
    admin.get(&format!("{SHOP}/status?history=true")).refused(400, "only for a GET of an object");
    admin.get(&format!("{MAPS}?history=true&watch=true")).refused(400, "only for a GET of an object");
    if !crate::harness::runs_inside() {
        admin.get(&format!("/fleet{MAP}?history=true")).refused(400, "not served under /fleet");
    }
    for (query, part) in [
        ("labelSelector=a", "labelSelector cannot"),
        ("sinceTime=noon", "sinceTime must"),
        ("sinceSeconds=-1", "greater than 0"),
        ("continue=%21", "not a token"),
        ("contents=true", "namespace"),
    ] {
        admin.get(&format!("{MAP}?history=true&{query}")).refused(400, part);
    }
    admin.get(&format!("{MAP}?history=true&sinceSeconds={}", i64::MAX)).ok();
    assert_eq!(admin.get(&format!("{MAP}?history=false")).ok()["kind"], "ConfigMap");

    server.restart_with(&["--history-retention=0"]);
    server.admin().get(&format!("{MAP}?history=true")).refused(400, "keeps no history");
}

#[test]
fn a_purge_removes_one_objects_history_for_good() {
    let (mut server, admin) = shop(&[]);
    write_map(&admin, &["leaked", "mended"]);
    admin.post(MAPS, &named("other")).ok();
    admin.delete(&format!("{MAP}/history?dryRun=All")).ok();
    assert_eq!(admin.delete(&format!("{MAP}/history")).ok()["message"], "2 changes are purged");
    admin.delete(&format!("{SHOP}/history")).ok();
    server.restart();

    let admin = server.admin();
    assert_eq!([MAP, SHOP, &format!("{MAPS}/other")].map(|path| history(&admin, path).len()), [0, 0, 1]);
    assert_eq!(map_value(&admin), "mended");
    admin.post(OPERATIONS, &undo_of("ConfigMap", "a")).refused(422, "no earlier state");
}

#[test]
fn a_virtual_cluster_has_a_history_of_its_own() {
    let (server, host) = shop(&[]);
    write_map(&host, &["host"]);
    let guest = server.create_virtual("guest", Value::object()).admin();
    guest.post(NAMESPACES, &named("shop")).ok();
    write_map(&guest, &["1", "2"]);
    delete_and_wait(&guest, SHOP);
    undo(&guest, "Namespace", "shop", "Succeeded");

    assert_eq!(column(&history(&guest, MAP), "object.data.k"), ["2", "2", "2", "1"]);
    assert_eq!(column(&history(&host, MAP), "object.data.k"), ["host"]);
}

#[test]
fn one_replica_undoes_what_another_has_recorded() {
    let etcd = Etcd::start(1);
    let (first, second) = (etcd.replica(0, &[]), etcd.replica(0, &[]));
    first.admin().post(NAMESPACES, &named("shop")).ok();
    write_map(&first.admin(), &["1", "2"]);
    undo(&second.admin(), "ConfigMap", "a", "Succeeded");
    assert_eq!(column(&history(&first.admin(), MAP), "object.data.k"), ["1", "2", "1"]);
}
