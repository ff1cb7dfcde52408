//! One commit gives many objects one version, and no reader loses any of them for that.

use super::*;
use crate::harness::Etcd;

fn maps(content: &str) -> [Value; 3] {
    ["a", "b", "c"].map(|name| with(map(name, content), "metadata.labels.watched", ""))
}

fn watch_from(version: &str) -> String {
    format!("{MAPS}?watch=true&labelSelector=watched&resourceVersion={version}")
}

fn next(client: &Client, version: &str, count: usize) -> Vec<String> {
    let events = client.watch(&watch_from(version)).take(count);
    events.map(|event| format!("{}{}", event["object"].name(), event.at("object.data.k").str())).collect()
}

fn resumes_without_loss(writer: &Client, reader: &Client) {
    let commit = apply(writer, &maps("1")).ok().take("status.resourceVersion");
    let listed = reader.get(MAPS).ok();
    apply(writer, &maps("2")).ok();

    assert_eq!(next(reader, commit.str(), 3), ["b1", "c1", "a2"]);
    assert_eq!(next(reader, listed.resource_version(), 3), ["a2", "b2", "c2"]);

    let single = writer.patch("merge", &format!("{MAPS}/a"), &value!({"data": {"other": ""}})).ok();
    apply(writer, &maps("3")).ok();
    assert_eq!(next(reader, single.resource_version(), 1), ["a3"]);
}

#[test]
fn a_watch_that_is_cut_within_a_commit_gets_the_rest_and_one_after_a_list_no_repeats() {
    let server = Server::start_with(&["--controllers=none"]);
    resumes_without_loss(&server.admin(), &server.admin());
}

#[test]
fn a_watch_resumes_within_a_commit_on_another_replica() {
    let etcd = Etcd::start(1);
    let [one, other] = [(); 2].map(|()| etcd.replica(0, &["--controllers=none"]));
    resumes_without_loss(&one.admin(), &other.admin());
}

#[test]
fn after_a_restart_a_watch_from_within_a_commit_is_told_to_list_again() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let commit = apply(&server.admin(), &maps("1")).ok().take("status.resourceVersion");
    server.restart();
    let admin = server.admin();
    assert_eq!(admin.watch(&watch_from(commit.str())).event().at("object.code").int(), 410);

    let listed = admin.get(MAPS).ok();
    let mut watch = admin.watch(&watch_from(listed.resource_version()));
    apply(&admin, &maps("2")).ok();
    assert_eq!(*watch.event().at("object.data.k"), "2");
}

#[test]
fn the_pages_of_a_list_show_one_side_of_a_commit() {
    let server = Server::start();
    let (admin, path) = (server.admin(), format!("{MAPS}?labelSelector=watched&limit=2"));
    apply(&admin, &maps("1")).ok();
    let first = admin.get(&path).ok();
    apply(&admin, &maps("2")).ok();
    let second = admin.get(&format!("{path}&continue={}", first.at("metadata.continue").str())).ok();
    assert_eq!((second["items"][0].name(), second["items"][0].at("data.k").str()), ("c", "1"));
}
