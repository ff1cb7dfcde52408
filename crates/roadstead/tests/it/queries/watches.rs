//! Queries in watches.

use super::{Place, brief, everywhere};
use crate::harness::Server;

#[test]
fn objects_enter_and_leave_a_watch_as_they_come_to_match() {
    everywhere(|place| {
        let admin = place.server.admin();
        let mut watches = [("filter", "self.data.rank == '3'"), ("fieldSelector", ".data.rank=3")]
            .map(|parameter| place.watch(&admin, &[parameter]));
        place.set_rank("shop", "b", "0");
        place.set_rank("shop", "a", "0");
        place.set_rank("shop", "b", "3");
        place.cluster.kubectl("annotate configmap -n shop b note=1").ok();
        place.cluster.kubectl("delete configmap -n shop a b").ok();
        for watch in &mut watches {
            assert_eq!(brief(watch, 4), "DELETED a, ADDED b, MODIFIED b, DELETED b");
        }
    });
}

#[test]
fn a_streaming_list_has_the_matches_and_then_its_bookmark() {
    everywhere(|place| {
        place.list(&[]).ok();
        let mut watch = place.server.admin().watch(&place.path(&[
            ("watch", "1"),
            ("sendInitialEvents", "true"),
            ("resourceVersionMatch", "NotOlderThan"),
            ("allowWatchBookmarks", "true"),
            ("filter", "self.data.rank > '2'"),
            ("fields", ".data.rank"),
        ]));
        assert_eq!(brief(&mut watch, 2), "ADDED c, ADDED a");
        assert_eq!(watch.event()["object"].annotation("k8s.io/initial-events-end"), Some("true"));
    });
}

#[test]
fn a_filter_that_turns_out_too_costly_ends_only_its_own_watch() {
    let server = Server::start_with(&["--controllers=none"]);
    let (admin, place) = (server.admin(), Place { cluster: &server, server: &server, prefix: "" });
    let costly = "lists.range(int(self.data.rank)).all(a, lists.range(int(self.data.rank)).all(b, a + b >= 0))";
    let mut watches = [costly, "true"].map(|filter| place.watch(&admin, &[("filter", filter)]));
    place.set_rank("default", "a", "2");
    assert_eq!(brief(&mut watches[0], 1), "ADDED a");
    place.set_rank("default", "b", "9000");
    assert_eq!(brief(&mut watches[0], 2), "ERROR 400");
    assert_eq!(brief(&mut watches[1], 2), "ADDED a, ADDED b");
}
