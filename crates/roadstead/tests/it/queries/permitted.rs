//! `onlyPermitted=true`.

use roadstead_model::PageToken;

use super::{Place, brief, everywhere, names};
use crate::harness::{eventually, value};

const PERMITTED: (&str, &str) = ("onlyPermitted", "true");

/// Waits until alice is shown these. A hub remembers a member's decisions for a few seconds.
#[track_caller]
fn await_shown(place: &Place<'_>, expected: &str) {
    let alice = place.server.alice();
    eventually(&format!("alice sees {expected:?}"), || names(&alice.get(&place.path(&[PERMITTED])).ok()) == expected);
}

#[test]
fn a_list_has_the_namespaces_that_could_be_listed_and_tells_nothing_of_others() {
    everywhere(|place| {
        let alice = place.server.alice();
        await_shown(place, "");
        place.grant("alice", "shop");
        place.grant("alice", "shop-2");
        await_shown(place, "c a b");
        alice.get(&place.path(&[])).refused(403, "forbidden");
        alice.get(&place.path(&[("onlyPermitted", "false")])).refused(403, "forbidden");
        for other in ["namespaces", "namespaces/bank/configmaps"] {
            alice.get(&format!("{}/api/v1/{other}?onlyPermitted=true", place.prefix)).refused(403, "forbidden");
        }
        assert!(place.server.anonymous().get(&place.path(&[PERMITTED])).code >= 401);
        assert_eq!(place.found(&[PERMITTED]), "d c a b");

        let by_rank = [PERMITTED, ("sortBy", ".data.rank"), ("limit", "2")];
        assert_eq!(place.pages(&alice, &[PERMITTED, ("limit", "1")], || {}), ["c", "a", "b"]);
        assert_eq!(place.pages(&alice, &by_rank, || {}), ["b a", "c"]);
        assert_eq!(names(&alice.get(&place.path(&[PERMITTED, ("fieldSelector", "metadata.namespace=bank")])).ok()), "");

        // This filter fails on the one object that alice may not see.
        let probe = ("filter", "self.data.rank != '2' ? dyn(true) : self.data.rank");
        assert_eq!(names(&alice.get(&place.path(&[PERMITTED, probe])).ok()), "c a b");
        place.list(&[probe]).refused(400, "bank/d");

        let token = alice.get(&place.path(&by_rank)).ok().take("metadata.continue");
        let real = PageToken::decode(token.str().split('.').next().unwrap()).unwrap();
        let name = real.name.replacen('a', "d", 1).into();
        let forged = PageToken { namespace: "bank".into(), name, ..real }.encode();
        let forged = format!("{forged}{}", &token.str()[real_length(token.str())..]);
        alice.get(&place.path(&[&by_rank[..], &[("continue", &forged)]].concat())).refused(400, "token is not valid");
    });
}

/// The length of a token without the suffix that a virtual cluster gives it.
fn real_length(token: &str) -> usize {
    token.find('.').unwrap_or(token.len())
}

#[test]
fn a_change_of_grants_ends_a_watch_and_no_other_change_does() {
    everywhere(|place| {
        let alice = place.server.alice();
        place.grant("alice", "shop");
        place.grant("alice", "default");
        await_shown(place, "a b");
        let mut watch = place.watch(&alice, &[PERMITTED]);
        place.grant("bob", "bank");
        place.cluster.admin().post("/api/v1/namespaces", &value!({"metadata": {"name": "new"}})).ok();
        for (namespace, name) in [("bank", "d"), ("new", "n"), ("shop", "a"), ("default", "first")] {
            place.set_rank(namespace, name, "9");
        }
        assert_eq!(brief(&mut watch, 2), "MODIFIED a, ADDED first");

        place.grant("alice", "bank");
        assert_eq!(brief(&mut watch, 2), "ERROR 410");
        await_shown(place, "d first a b");
        let mut watch = place.watch(&alice, &[PERMITTED]);
        place.revoke("alice", "shop");
        assert_eq!(brief(&mut watch, 2), "ERROR 410");
    });
}

#[test]
fn a_watch_does_not_go_on_from_a_list_with_other_grants() {
    everywhere(|place| {
        let alice = place.server.alice();
        place.grant("alice", "shop");
        await_shown(place, "a b");
        let list = alice.get(&place.path(&[PERMITTED])).ok();
        let resumed = place.path(&[PERMITTED, ("watch", "1"), ("resourceVersion", list.resource_version())]);

        place.grant("bob", "bank");
        place.set_rank("shop", "a", "9");
        assert_eq!(brief(&mut alice.watch(&resumed), 1), "MODIFIED a");
        place.grant("alice", "bank");
        assert_eq!(brief(&mut alice.watch(&resumed), 2), "ERROR 410");
    });
}
