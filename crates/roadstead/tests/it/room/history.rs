//! History under the writes of others and across a restart, and the memory that it leaves.

use super::*;
use crate::harness::{Running, Server, eventually};

const ACCOUNTS: &str = "/api/v1/namespaces/kube-public/serviceaccounts";

/// Creates ConfigMaps of a megabyte each.
fn create_large(client: &Client, count: usize) {
    let client = client.with_header("accept", "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io");
    for index in 0..count {
        let body = format!(r#"{{"metadata": {{"name": "{index}"}}, "data": {{"text": "{}"}}}}"#, "x".repeat(1_000_000));
        client.send("POST", MAPS, "application/json", body).ok();
    }
}

fn delete_large(client: &Client, count: usize) {
    for index in 0..count {
        client.delete(&format!("{MAPS}/{index}")).ok();
    }
}

#[test]
fn a_young_page_and_watch_outlast_more_deletions_than_history_has_a_budget_for() {
    let server = Server::start_with(&["--in-memory"]);
    let admin = server.admin();
    create_large(&admin, 40);
    let first = admin.get(&format!("{MAPS}?limit=1")).ok();
    delete_large(&admin, 40);

    let next = admin.get(&format!("{MAPS}?limit=1&continue={}", first.at("metadata.continue").str())).ok();
    assert_eq!(next["items"][0].name(), "1");
    let event = admin.watch(&format!("{MAPS}?watch=1&resourceVersion={}", first.resource_version())).event();
    assert_eq!((event["type"].str(), event["object"].name()), ("DELETED", "0"));
}

#[test]
fn the_memory_of_deleted_objects_comes_back_to_an_idle_server() {
    let server = Server::start_with(&["--in-memory"]);
    let (admin, before) = (server.admin(), server.usage().resident_mib);
    create_large(&admin, 120);
    let grown = server.usage().resident_mib - before;
    delete_large(&admin, 120);
    eventually("half of it is back", || server.usage().resident_mib - before < grown / 2.0);
}

#[test]
fn after_a_restart_a_watch_resumes_unless_its_resource_has_changed() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    admin.post(MAPS, &map("doomed", 1)).ok();
    let from = format!("watch=1&resourceVersion={}", admin.get(ACCOUNTS).ok().resource_version());
    admin.delete(&format!("{MAPS}/doomed")).ok();
    server.restart();

    let admin = server.admin();
    assert_eq!(admin.watch(&format!("{MAPS}?{from}")).event().at("object.code").int(), 410);
    let mut accounts = admin.watch(&format!("{ACCOUNTS}?{from}"));
    admin.post(ACCOUNTS, &value!({"metadata": {"name": "new"}})).ok();
    assert_eq!(accounts.event()["object"].name(), "new");
}
