//! Whom both servers trust, whom they call, and how they say no. One pair of servers takes all the cases.

mod admission;
mod certificates;
mod tokens;
mod webhooks;

use std::time::Instant;

use roadstead_model::yaml;

use crate::harness::{Endpoint, PATIENCE, Reference, Reply, Server, Value, eventually, value};

/// What follows one of these in a message is random, or a detail of Go's that no test quotes.
const TAILS: [&str; 8] = [
    " current time",
    " (possibly",
    " by constraint",
    "no valid chains built",
    "response.uid=",
    "json parse error",
    "undecodable patch",
    "Invalid value: {",
];

/// Roadstead and the reference, and what they have disagreed on.
struct Pair<'a> {
    servers: [&'a Endpoint; 2],
    /// Until when the reference's caches may still be catching up with the last objects that it was given.
    deadline: Instant,
    differences: Vec<String>,
}

impl Pair<'_> {
    /// Changes both servers alike.
    fn give(&mut self, change: impl Fn(&Endpoint) -> Reply) {
        for server in self.servers {
            eventually("the server takes the object", || change(server).code < 300);
        }
        self.deadline = Instant::now() + PATIENCE / 2;
    }

    /// Asks both a question that changes nothing, and returns Roadstead's answer.
    fn compare(&mut self, what: &str, ask: impl Fn(&Endpoint) -> Value) -> Value {
        let (ours, mut theirs) = (ask(self.servers[0]), Value::Null);
        eventually("the reference has answered", || {
            theirs = ask(self.servers[1]);
            theirs == ours || Instant::now() > self.deadline
        });

        if theirs != ours {
            self.differences.push(format!("{what}\n  here:      {ours}\n  reference: {theirs}"));
        }
        ours
    }
}

/// What a test could expect of a reply.
fn gist(reply: &Reply) -> Value {
    let message = reply.body["message"].str();
    let end = TAILS.iter().filter_map(|tail| Some(message.find(tail)? + tail.len())).min();
    let message = message[..end.unwrap_or(message.len())].trim_end_matches(" (possibly");

    let warnings: Value = reply.headers.get_all("warning").iter().map(|it| it.to_str().unwrap()).collect();
    value!({"code": i64::from(reply.code), "reason": reply.body["reason"].str(), "message": message, "warnings": warnings})
}

/// A file of `tests/cases`.
fn cases(name: &str) -> Value {
    let text = std::fs::read(format!("{}/tests/cases/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    yaml::parse(&text).unwrap().value
}

#[test]
fn credentials_outside_services_and_admission_get_the_answers_of_the_reference() {
    let (shapes, issuers) = (certificates::Shapes::make(), tokens::Issuers::start());
    let mut flags = vec![shapes.flag(), "--enable-admission-plugins=OwnerReferencesPermissionEnforcement".into()];
    flags.extend(issuers.flags());
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();

    let server = Server::like_reference(&[&flags[..], &["--controllers=none"]].concat());
    let reference = Reference::start_with(&flags);
    let mut pair = Pair { servers: [&server, &reference], deadline: Instant::now(), differences: Vec::new() };

    admission::compare(&mut pair);
    issuers.compare(&mut pair);
    shapes.compare(&mut pair);
    webhooks::compare(&mut pair);
    assert!(pair.differences.is_empty(), "{}", pair.differences.join("\n"));
}
