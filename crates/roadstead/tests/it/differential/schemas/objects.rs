//! Custom objects with mistakes: as a create, an update and a status update, and after their schema has become stricter.

use super::{CRDS, Pair, object, place_mut, places, read, verdict, version};
use crate::harness::{Client, Value, eventually, value};

const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

struct Mistake {
    place: Vec<String>,
    /// Nothing takes a field out.
    wrong: Option<Value>,
}

impl Mistake {
    fn choose(pair: &mut Pair, cases: &Value, top: &str) -> Self {
        let mut places = places(&cases["object"]);
        places.retain(|place| place[0] == top);
        let wrong = (pair.dice.u8(..8) > 0).then(|| pair.pick(cases["wrong"].items()).clone());
        Self { place: pair.pick(&places).clone(), wrong }
    }

    fn made_in(&self, mut object: Value) -> Value {
        let (last, way) = self.place.split_last().unwrap();
        if let Some(wrong) = &self.wrong {
            if let Some(place) = place_mut(&mut object, &self.place) {
                *place = wrong.clone();
            }
        } else if let Some(Value::Object(parent)) = place_mut(&mut object, way) {
            parent.remove(last);
        }
        object
    }

    /// Tries it in a stored object, whose status has a route of its own.
    fn try_update(&self, pair: &mut Pair, path: &str, remark: &str) {
        let route = if self.place[0] == "status" { "/status" } else { "" };
        pair.compare(format_args!("update{remark} with {self}"), |client| {
            verdict(client.put(&format!("{path}{route}?dryRun=All"), &self.made_in(client.get(path).ok())))
        });
    }
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} = {:?}", self.place.join("."), self.wrong)
    }
}

pub(super) fn compare(pair: &mut Pair) {
    let cases = read(include_str!("widget.yaml"));
    let widgets = pair.define("Widget", &cases["version"]);
    let (sample, path) = (object("Widget", cases["object"].clone()), format!("{widgets}/a"));
    for _ in 0..pair.rounds {
        let mistake = Mistake::choose(pair, &cases, "spec");
        pair.compare(format_args!("create with {mistake}"), |client| {
            verdict(client.post(&format!("{widgets}?dryRun=All"), &mistake.made_in(sample.clone())))
        });
    }
    for client in &pair.clients {
        client.post(&widgets, &sample).ok();
        client.patch("merge", &format!("{path}/status"), &value!({"status": &sample["status"]})).ok();
    }
    for round in 0..pair.rounds {
        Mistake::choose(pair, &cases, if round % 2 == 0 { "spec" } else { "status" }).try_update(pair, &path, "");
    }
    compare_cells(pair, &path, cases["wrong"].items());
    compare_ratcheting(pair, &cases);
}

fn compare_cells(pair: &mut Pair, path: &str, values: &[Value]) {
    for value in values {
        pair.compare(format_args!("the row of {value}"), |client| {
            client.patch("json", path, &value!([{"op": "add", "path": "/spec/free/cell", "value": value}])).ok();
            let table = client.with_header("accept", TABLE).get(path).ok();
            let columns = table["columnDefinitions"].items().iter().zip(table["rows"][0]["cells"].items());
            columns.skip(1).map(|(column, cell)| format!("{column}: {cell}")).collect()
        });
    }
}

/// Stores objects with mistakes while anything goes, and changes them under the real schema.
fn compare_ratcheting(pair: &mut Pair, cases: &Value) {
    let free = value!({"x-kubernetes-preserve-unknown-fields": true, "type": "object"});
    let relics = pair.define("Relic", &version(value!({"spec": &free, "status": &free})));
    let mut stored = Vec::new();
    for number in 0..pair.rounds / 3 {
        let mistake = Mistake::choose(pair, cases, if number % 3 == 0 { "status" } else { "spec" });
        let mut relic = mistake.made_in(object("Relic", cases["object"].clone()));
        relic.set("metadata.name", format!("r{number}"));
        // kube-apiserver cannot read an embedded resource whose metadata has the wrong types.
        if mistake.place.len() > 1 && mistake.place[1] != "template" {
            pair.clients.iter().for_each(|client| _ = client.post(&relics, &relic).ok());
            stored.push((format!("{relics}/r{number}"), mistake));
        }
    }

    let tighten = |client: &Client| {
        let mut version = cases["version"].clone();
        version.take("subresources.scale");
        client.patch("merge", &format!("{CRDS}/relics.example.com"), &value!({"spec": {"versions": [version]}})).ok();
        let probe = object("Relic", Value::object());
        eventually("the schema holds", || client.post(&format!("{relics}?dryRun=All"), &probe).code == 422);
    };
    pair.clients.iter().for_each(tighten);
    for (path, first) in stored {
        pair.compare(format_args!("a label beside {first}"), |client| {
            verdict(client.patch("merge", &format!("{path}?dryRun=All"), &value!({"metadata": {"labels": {"a": "b"}}})))
        });
        Mistake::choose(pair, cases, &first.place[0]).try_update(pair, &path, &format!(" beside {first}"));
    }
}
