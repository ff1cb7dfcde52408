//! Seeded sequences of writes to one object, by several managers, in any version and through any subresource.

use fastrand::Rng;

use super::menu::{Dish, draw, json_patch};
use super::outcome::{difference, outcome};
use super::{Pair, send};
use crate::harness::{Client, Value, setting, value};

/// How many sequences each subject gets.
const SEQUENCES: u64 = 6;

/// Few enough that the oldest updates are not joined, which would depend on the second of each.
const STEPS: usize = 10;

struct Step {
    verb: &'static str,
    /// Without the query.
    path: String,
    query: String,
    /// For a PUT: the top-level fields and the labels that replace the live ones.
    body: Value,
}

impl Pair {
    pub(super) fn try_sequences(&mut self, subjects: &[Value]) {
        let (seed, count) = (setting("SEED", 1), setting("SEQUENCES", SEQUENCES));
        for subject in subjects {
            for number in 0..count {
                let name = format!("sequence-{seed}-{number}");
                self.try_sequence(subject, &name, &mut Rng::with_seed(seed << 32 | number));
            }
        }
    }

    /// Stops at the first difference, since all later ones would follow from it.
    fn try_sequence(&mut self, subject: &Value, name: &str, dice: &mut Rng) {
        let (mut history, mut versions) = (String::new(), [String::new(), String::new()]);
        for position in 0..STEPS {
            let step = Step::choose(subject, name, position, dice);
            let [mut ours, theirs] = [0, 1].map(|side| step.take(&self.clients[side], &mut versions[side]));
            // Kubernetes stores a custom object before it prunes it, so an idle write may find other bytes to store.
            if theirs["changed"].is_true() && theirs.at("body.apiVersion").str().starts_with("example.com") {
                ours.set("changed", true);
            }
            let Step { verb, path, query, body } = step;
            history += &format!("\n  {verb} {path}?{query} {body} -> {}", theirs["code"]);

            self.compared += 1;
            if let Some(difference) = difference(&ours, &theirs, "") {
                return self.differences.push(format!("{name} of {}:{history}\n    {difference}", subject["kind"]));
            }
        }
    }
}

impl Step {
    fn choose(subject: &Value, name: &str, position: usize, dice: &mut Rng) -> Self {
        let mut pick = |list: &str| dice.choice(subject[list].items()).unwrap().str();
        let (mut api_version, subresource) = (pick("versions"), pick("subresources"));
        let subresource = if position == 0 { "" } else { subresource };
        let is_custom = api_version.starts_with("example.com");
        let root = if api_version == "v1" { "api" } else { "apis" };
        let collection = format!("/{root}/{api_version}/namespaces/default/{}", subject["resource"].str());

        let verb = match dice.u8(..10) {
            0..3 if position == 0 => "POST",
            _ if position == 0 => "apply",
            0..5 => "apply",
            5 => "PUT",
            6 => "json",
            7 | 8 if !is_custom => "strategic",
            _ => "merge",
        };
        let dish = match verb {
            "merge" => Dish::MergePatch,
            "strategic" => Dish::StrategicPatch,
            _ => Dish::Object,
        };

        let mut kind = subject["kind"].str();
        let menu = subject["menus"].get(api_version).unwrap_or(&subject["menu"]);
        let mut body = draw(menu, dish, dice);
        if subresource == "scale" {
            // A number that is new. If it stays the same, Kubernetes splits its owner's entry in two and then loses one.
            body = value!({"spec": {"replicas": 100 + position}});
            (api_version, kind) = ("autoscaling/v1", "Scale");
        }
        match verb {
            "json" if subresource == "scale" => body = value!([{"op": "add", "path": "/spec", "value": &body["spec"]}]),
            "json" => body = json_patch(&body, dice),
            "apply" | "POST" => {
                body.set("apiVersion", api_version);
                body.set("kind", kind);
                body.set("metadata.name", name);
            }
            _ => {}
        }

        let path = if verb == "POST" { collection } else { format!("{collection}/{name}/{subresource}") };
        let force = if verb == "apply" && dice.bool() { "&force=true" } else { "" };
        let query = format!("fieldManager={}{force}", dice.choice(["ann", "ben", "cy"]).unwrap());
        Self { verb, path: path.trim_end_matches('/').to_owned(), query, body }
    }

    /// Makes the write. `version` is the object's last one, by which a write that changes nothing is told.
    fn take(&self, client: &Client, version: &mut String) -> Value {
        let mut body = self.body.clone();
        if self.verb == "PUT" {
            let mut live = client.get(&self.path);
            if live.code != 200 {
                return value!({"code": live.code});
            }
            live.body.copy_from(&body, "metadata.labels");
            body.take("metadata");
            live.body.make_object().extend(body.entries().iter());
            body = live.body;
        }

        let reply = send(client, self.verb, &format!("{}?{}", self.path, self.query), body.to_string());
        let mut outcome = outcome(&reply);
        if reply.code < 300 {
            outcome.set("changed", *version != reply.body.resource_version());
            *version = reply.body.resource_version().to_owned();
        } else {
            outcome.set("message", settled_part(reply.code, reply.body["message"].str()));
        }
        // Warnings about the values of fields are for each kind to give.
        outcome.take("warnings");
        outcome
    }
}

/// The part of a message that this test is about, and that is the same each time.
fn settled_part(code: u16, message: &str) -> &str {
    let cut = |mark| message.split(mark).next().unwrap_or(message);
    match code {
        422 => cut(" is invalid: "),
        // Which field it names depends on the order in which Go walks a map.
        500 if message.contains("field not declared in schema") => cut("errors:").split('.').next().unwrap_or(message),
        _ => message,
    }
}
