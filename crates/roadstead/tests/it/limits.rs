//! One user's load leaves room for the others.

use std::io::{BufRead, BufReader, Write};

use crate::harness::{Client, Server, eventually, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[test]
fn a_user_at_their_share_gets_429_while_others_are_served() {
    let server = Server::start_with(&["--authorization-mode=AlwaysAllow", "--max-watches=4"]);
    let (alice, path) = (server.alice(), format!("{MAPS}?watch=1"));
    let held = [alice.watch(&path), alice.watch(&path)];
    let refusal = alice.get(&path);
    assert_eq!((refusal.code, refusal.header("retry-after")), (429, "1"));
    alice.get(MAPS).ok();
    let _others = (server.bob().watch(&path), [(); 5].map(|()| server.admin().watch(&path)));
    drop(held);
    eventually("her seats are free again", || alice.get(&format!("{path}&timeoutSeconds=1")).code == 200);
}

#[test]
fn a_stalled_write_fills_only_its_senders_share_and_times_out() {
    let server = Server::start_with(&["--authorization-mode=AlwaysAllow", "--max-mutating-requests-inflight=2"]);
    let stall = |query: &str| {
        let mut stream = server.connect();
        let headers = "Host: x\r\nAuthorization: Bearer alice-token\r\nExpect: 100-continue\r\nContent-Length: 9";
        write!(stream, "POST {MAPS}{query} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        BufReader::new(stream).lines().map(Result::unwrap).filter(|line| line.starts_with("HTTP/1.1"))
    };
    assert_eq!(stall("?timeout=1s").nth(1).unwrap(), "HTTP/1.1 504 Gateway Timeout");

    let mut stalled = stall("");
    assert_eq!(stalled.next().unwrap(), "HTTP/1.1 100 Continue");
    let create = |client: Client| client.post(&format!("{MAPS}?dryRun=All"), &value!({"metadata": {"name": "a"}})).code;
    assert_eq!([server.alice(), server.bob(), server.admin()].map(create), [429, 201, 201]);
    assert_eq!(server.alice().get("/readyz").code, 200);
}
