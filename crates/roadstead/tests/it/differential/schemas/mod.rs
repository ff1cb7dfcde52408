//! CRDs, custom objects and the small languages inside them, to Roadstead and to kube-apiserver. Refusals are
//! compared by their whole messages, since operators' tests quote them. `SEED` and `MISTAKES` choose other cases, and more.

mod crds;
mod numbers;
mod objects;
mod patterns;
mod spellings;
mod yaml;

use std::collections::BTreeSet;

use crate::harness::{Client, CrdServer, Reference, Reply, Server, Value, crd_in, eventually, setting, value};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Roadstead and the reference, and what they have disagreed on.
struct Pair {
    clients: [Client; 2],
    dice: fastrand::Rng,
    /// How many generated cases of each sort are tried.
    rounds: u64,
    compared: usize,
    differences: Vec<String>,
}

impl Pair {
    /// An answer is a set of statements, of which those are reported that only one side makes.
    fn compare(&mut self, what: impl std::fmt::Display, ask: impl Fn(&Client) -> BTreeSet<String>) {
        let [ours, theirs] = self.clients.each_ref().map(ask);
        self.compared += 1;
        for (side, this, other) in [("here", &ours, &theirs), ("there", &theirs, &ours)] {
            let lines = this.difference(other).map(|statement| format!("{what}: only {side}: {statement:.600}"));
            self.differences.extend(lines);
        }
    }

    /// Serves a kind on both sides, and returns the path of its objects.
    fn define(&self, kind: &str, version: &Value) -> String {
        let path = format!("/apis/example.com/v1/namespaces/default/{}s", kind.to_lowercase());
        for client in &self.clients {
            client.post(CRDS, &crd(kind, version)).ok();
            eventually("the kind is served", || client.get(&path).code == 200);
        }
        path
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.dice.usize(..choices.len())]
    }
}

fn read(text: &str) -> Value {
    roadstead_model::yaml::parse(text.as_bytes()).unwrap().value
}

fn crd(kind: &str, version: &Value) -> Value {
    crd_in("example.com", kind, std::slice::from_ref(version))
}

/// A version whose objects have these fields.
fn version(fields: Value) -> Value {
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": fields}});
    value!({"name": "v1", "served": true, "storage": true, "schema": schema})
}

fn object(kind: &str, mut fields: Value) -> Value {
    fields.set("apiVersion", "example.com/v1");
    fields.set("kind", kind);
    fields.set("metadata.name", "a");
    fields
}

/// The code, the warnings, and each cause of a refusal. Their order follows that of Go's maps, which is random.
fn verdict(reply: Reply) -> BTreeSet<String> {
    let causes = reply.body.at("details.causes").items().iter();
    let causes = causes.map(|it| format!("{} {}: {}", it["reason"].str(), it["field"].str(), it["message"].str()));
    let warnings = reply.headers.get_all("warning").iter().map(|it| String::from_utf8_lossy(it.as_bytes()).into());
    causes.chain(warnings).chain([reply.code.to_string()]).collect()
}

/// The paths of all that lies below a value, each as its names and indices.
fn places(value: &Value) -> Vec<Vec<String>> {
    let fields = value.entries().iter().map(|(name, field)| (name.to_owned(), field));
    let items = value.items().iter().enumerate().map(|(index, item)| (index.to_string(), item));
    let below = |(step, inner): (String, &Value)| {
        let rests = [Vec::new()].into_iter().chain(places(inner));
        rests.map(move |rest| [vec![step.clone()], rest].concat())
    };
    fields.chain(items).flat_map(below).collect()
}

fn place_mut<'a>(root: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        _ => value.get_mut(step),
    })
}

#[test]
fn crds_and_their_objects_get_the_answers_of_the_reference() {
    let plugins = "--disable-admission-plugins=ServiceAccount";
    let (server, reference) =
        (Server::like_reference(&[plugins, "--controllers=none"]), Reference::start_with(&[plugins]));
    compare_all([server.admin(), reference.admin()], &[spellings::compare_in_builtin_kinds]);
}

#[test]
#[ignore = "needs the program that CRD_SERVER names"]
fn crds_and_their_objects_get_the_answers_of_the_crd_server() {
    let server = Server::at("1.37", &["--controllers=none"]);
    let reference = CrdServer::start(&server);
    compare_all([server.admin(), reference.admin()], &[]);
}

/// Makes the comparisons that need only CRDs, and then the `others`.
fn compare_all(clients: [Client; 2], others: &[fn(&mut Pair)]) {
    let mut pair = Pair {
        clients,
        dice: fastrand::Rng::with_seed(setting("SEED", 1)),
        rounds: 20 * setting("MISTAKES", 6),
        compared: 0,
        differences: Vec::new(),
    };
    for compare in [
        crds::compare,
        numbers::compare,
        objects::compare,
        patterns::compare,
        spellings::compare_formats,
        yaml::compare,
    ] {
        compare(&mut pair);
    }
    for compare in others {
        compare(&mut pair);
    }
    assert!(pair.differences.is_empty(), "of {} answers:\n{}", pair.compared, pair.differences.join("\n"));
    assert!(pair.compared > 500, "{}", pair.compared);
}
