//! `roadstead get`.

use roadstead_model::yaml;

use super::{Place, everywhere, put};
use crate::harness::{Reference, Server, value};

/// The text with the word `AGE` in place of each age, since a second may pass between two commands.
fn ageless(text: &str) -> String {
    let is_age = |word: &str| word.strip_suffix('s').is_some_and(|seconds| seconds.parse::<u32>().is_ok());
    let line = |line: &str| match line.split(' ').find(|word| is_age(word)) {
        Some(age) => format!("{line}   ").replacen(&format!(" {age:3} "), " AGE ", 1).trim_end().to_owned(),
        None => line.trim_end().to_owned(),
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn it_prints_what_kubectl_does() {
    let server = Server::start_with(&["--controllers=none", "--disable-admission-plugins=ServiceAccount"]);
    Place { cluster: &server, server: &server, prefix: "" }.furnish();
    server.kubectl("run web --image=nginx").ok();
    server.kubectl("create deployment web --image=nginx").ok();
    for line in [
        "get configmaps -A -l test --chunk-size 3",
        "get cm -n shop --show-labels",
        "get cm -n shop a b --no-headers",
        "get pods -o wide",
        "get all",
        "get pod/web deploy/web",
        "get deploy,po -o name",
        "get ns shop",
        "get cm -n shop -o json --chunk-size 1",
        "get cm -n shop a -o json",
        "get cm -n shop -o yaml --chunk-size 1",
        "get cm -n shop a -o yaml",
        "get secrets",
        "get secrets -o json",
        "get secrets -o yaml",
    ] {
        let (ours, theirs) = (server.roadstead(line), server.kubectl(line));
        assert_eq!(ours.stderr, theirs.stderr, "{line}");
        let (ours, theirs) = (ours.ok(), theirs.ok());
        if line.contains("yaml") {
            // The two quote different strings.
            let [ours, theirs] = [ours, theirs].map(|text| yaml::parse(text.as_bytes()).unwrap().value);
            assert_eq!(ours, theirs, "{line}");
        } else {
            assert_eq!(ageless(&ours), ageless(&theirs), "{line}");
        }
    }
}

#[test]
fn the_server_filters_and_sorts() {
    everywhere(|place| {
        place.list(&[]).ok();
        let fleet = if place.prefix.is_empty() { "" } else { "--fleet" };
        let get = |flags: &str| {
            let printed = place.server.roadstead(&format!("get cm {fleet} -l test -o name {flags}")).ok();
            printed.replace("configmap/", "").replace("@eu", "").replace('\n', "")
        };
        assert_eq!(get("-A --filter self.data.rank>'1' --sort-by .data.rank --chunk-size 2"), "dac");
        assert_eq!(get("-A --sort-by .data.rank --sort-order desc --limit 3 --chunk-size 2"), "cad");
        assert_eq!(get("-n shop --field-selector .data.rank=1"), "b");
        place.grant("alice", "shop");
        assert_eq!(get("--only-permitted --as alice"), "ab");
    });
}

#[test]
fn mistakes_are_named() {
    let server = Server::start();
    put(&server.admin(), "default", "a", value!({"rank": "1"}));
    server.roadstead("get cm --filter self.(").fails("<input>:1:");
    server.roadstead("get cm a --filter true").fails("names do not go with");
    server.roadstead("get cm --fields .data").fails("needs -o json");
    server.roadstead("get cm/a b").fails("TYPE/NAME");
    server.roadstead("get cm/").fails("is no name");
    server.roadstead("get nothings").fails("no resource type");

    let partly = server.roadstead("get cm missing a -o name");
    assert_eq!(partly.stdout, "configmap/a\n");
    partly.fails("not found");
    let misspelt = server.roadstead("get cm --filter has(self.dada)");
    assert!(misspelt.stderr.starts_with("Warning: ConfigMap in v1 has no field .dada\n"), "{}", misspelt.stderr);
}

#[test]
fn nothing_is_printed_from_a_server_that_ignores_the_filter() {
    let reference = Reference::start();
    put(&reference.admin(), "default", "a", value!({}));
    reference.roadstead("get cm -o name").prints("configmap/a");
    let refused = reference.roadstead("get cm -o name --filter false");
    assert_eq!(refused.stdout, "");
    refused.fails("has ignored filter");
}
