//! The same objects to Roadstead and to kube-apiserver: every sample whole, and with seeded mistakes, as a create, an
//! update and a status update. `SEED` and `MISTAKES` in the environment choose other ones, and more.

mod answer;
mod cases;
mod cel;
mod mistake;
mod paths;
mod schemas;
mod sockets;
mod trust;
mod wording;
mod writes;

use std::fs;

use roadstead_model::yaml;

use crate::harness::{Client, Reference, Server, Value};
use answer::{Answer, table, write};

/// How many mistakes are tried in each sample, for each of the three writes.
const MISTAKES: u64 = 6;

/// The kinds whose status a server writes at its own pace, so that a stored object of theirs cannot be compared.
const SELF_REPORTING: [&str; 2] = ["APIService", "CustomResourceDefinition"];

struct Sample {
    object: Value,
    collection: String,
    has_status: bool,
}

impl Sample {
    fn new(object: Value, discovery: &Client) -> Self {
        let version = object["apiVersion"].str();
        let base = format!("/{}/{version}", if version == "v1" { "api" } else { "apis" });
        let listed = discovery.get(&base).ok();
        let resource = listed["resources"].items().iter().find(|it| it["kind"] == object["kind"]).unwrap();
        let (plural, scope) =
            (resource["name"].str(), if resource["namespaced"].is_true() { "/namespaces/default" } else { "" });
        let has_status = listed["resources"].items().iter().any(|it| it["name"] == *format!("{plural}/status"));
        Self { collection: format!("{base}{scope}/{plural}"), has_status: has_status && object.has("status"), object }
    }
}

/// The YAML documents in a folder of `tests/`.
fn documents(folder: &str) -> Vec<Value> {
    let folder = fs::read_dir(format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let documents = files.iter().flat_map(|file| yaml::parse_all(&fs::read(file).unwrap()).unwrap());
    documents.map(|document| document.value).collect()
}

/// Roadstead and the reference, and what they have disagreed on.
struct Pair {
    clients: [Client; 2],
    dice: fastrand::Rng,
    mistakes: u64,
    compared: usize,
    /// How often the reference gave no answer to compare with.
    crashes: usize,
    differences: Vec<String>,
}

impl Pair {
    fn compare(&mut self, what: &str, ask: impl Fn(usize, &Client) -> Answer) {
        let [ours, theirs] = [0, 1].map(|side| ask(side, &self.clients[side]));
        if ours.is_missing() || ours.is_crash() && !theirs.is_crash() {
            self.differences.push(format!("{what}: no proper answer here"));
        } else if theirs.is_crash() {
            // Some objects make kube-apiserver panic, such as an Indexed Job with limits by index and no `completions`.
            self.crashes += 1;
        } else {
            self.compared += 1;
            self.differences.extend(ours.difference(&theirs).map(|difference| format!("{what}: {difference}")));
        }
    }

    /// Sends each server its own of `objects` as dry runs, with the same mistakes in both.
    fn try_mistakes(&mut self, method: &str, path: &str, sample: &Value, objects: [&Value; 2]) {
        let mut mistakes = mistake::pinned(sample["kind"].str());
        let is_written = |field: &str| (field == "status") == path.ends_with("/status");
        mistakes.extend((0..self.mistakes).map(|_| mistake::choose(sample, is_written, &mut self.dice)));
        for mistake in mistakes {
            self.compare(&format!("{method} {path} of {} with {mistake}", sample.name()), |side, client| {
                let mut answer = write(client, method, &format!("{path}?dryRun=All"), &mistake.made_in(objects[side]));
                if sample["kind"] == "CustomResourceDefinition" {
                    // What is said of schemas and rules has tests of its own.
                    answer = answer.without_wording();
                }
                if mistake.may_empty() { answer.without_bookkeeping() } else { answer }
            });
        }
    }

    fn try_sample(&mut self, Sample { object, collection, has_status }: &Sample) {
        let path = format!("{collection}/{}", object.name());
        self.try_mistakes("POST", collection, object, [object; 2]);
        if SELF_REPORTING.contains(&object["kind"].str()) {
            return;
        }
        self.compare(&format!("create {path}"), |_, client| write(client, "POST", collection, object));

        let mut stored = self.clients.each_ref().map(|client| client.get(&path).ok());
        self.try_mistakes("PUT", &path, object, stored.each_ref());
        if *has_status {
            let status = format!("{path}/status");
            for stored in &mut stored {
                stored.copy_from(object, "status");
            }
            self.try_mistakes("PUT", &status, object, stored.each_ref());
            self.compare(&format!("report {path}"), |side, client| write(client, "PUT", &status, &stored[side]));
        }
        self.compare(&format!("show {path}"), |_, client| table(client, &path));
        self.compare(&format!("delete {path}"), |_, client| client.delete(&path).into());
    }
}

/// Compares the samples in one folder of `tests/`, and the cases in another, on servers with these further flags. Returns
/// how many answers were compared.
pub fn compare_samples(samples: &str, mistakes: &str, flags: &[&str]) -> usize {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    // Quotas and limit ranges among the samples would judge the samples after them, once each server's cache had them.
    let plugins = "--disable-admission-plugins=ServiceAccount,LimitRanger,ResourceQuota";
    let server = Server::like_reference(&[&[plugins, "--controllers=none"], flags].concat());
    // Otherwise it writes the status of FlowSchemas.
    let reference = Reference::start_with(&[&[plugins, "--enable-priority-and-fairness=false"], flags].concat());
    let mut pair = Pair {
        clients: [server.admin(), reference.admin()],
        dice: fastrand::Rng::with_seed(setting("SEED", 1)),
        mistakes: setting("MISTAKES", MISTAKES),
        compared: 0,
        crashes: 0,
        differences: Vec::new(),
    };
    for object in documents(samples) {
        pair.try_sample(&Sample::new(object, &pair.clients[1]));
    }
    cases::try_all(&mut pair, mistakes);
    let Pair { compared, crashes, differences, .. } = pair;
    assert!(differences.is_empty(), "of {compared} answers:\n{}", differences.join("\n"));
    assert!(crashes <= compared / 100, "{compared} answers compared, {crashes} not given");
    compared
}

#[test]
fn samples_with_mistakes_get_the_answers_of_the_reference() {
    assert!(compare_samples("samples", "mistakes", &[]) > 1000);
}
