//! Mistakes that chance would seldom make, from `tests/mistakes/`.
//!
//! Each document there has an `object`, and lists of changes to it under `create`, `update` or a subresource's name. A
//! change sets dotted paths, or removes them with null. In text, `<x*70>` stands for 70 of `x`.

use roadstead_model::json;

use super::answer::write;
use super::mistake::Mistake;
use super::{Pair, Sample};
use crate::harness::Value;

pub(super) fn try_all(pair: &mut Pair, folder: &str) {
    for case in super::documents(folder) {
        try_case(pair, &case);
    }
}

fn try_case(pair: &mut Pair, case: &Value) {
    let Sample { object, collection, .. } = Sample::new(case["object"].clone(), &pair.clients[1]);
    try_changes(pair, "POST", &collection, &case["create"], [&object; 2]);

    let mut routes = case.entries().iter().filter(|(route, _)| !["object", "create"].contains(route)).peekable();
    if routes.peek().is_none() {
        return;
    }
    let path = format!("{collection}/{}", object.name());
    let stored = pair.clients.each_ref().map(|client| {
        let mut stored = client.post(&collection, &object).ok();
        if !object.has("status") {
            return stored;
        }
        stored.copy_from(&object, "status");
        client.put(&format!("{path}/status"), &stored).ok()
    });
    for (route, changes) in routes {
        let path = if route == "update" { path.clone() } else { format!("{path}/{route}") };
        try_changes(pair, "PUT", &path, changes, stored.each_ref());
    }
}

fn try_changes(pair: &mut Pair, method: &str, path: &str, changes: &Value, objects: [&Value; 2]) {
    for change in changes.items() {
        let spelt_out = json::parse(spell_out(&change.to_string()).as_bytes()).unwrap().value;
        pair.compare(&format!("{method} {path} with {change}"), |side, client| {
            let mistakes = spelt_out.entries().iter().map(|(path, wrong)| Mistake::at(path, wrong));
            let object = mistakes.fold(objects[side].clone(), |object, mistake| mistake.made_anywhere_in(&object));
            write(client, method, &format!("{path}?dryRun=All"), &object)
        });
    }
}

fn spell_out(text: &str) -> String {
    let mut parts = text.split('<');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let run = part.split_once('>').and_then(|(run, rest)| {
            let (letter, count) = run.split_once('*')?;
            Some(letter.repeat(count.parse().ok()?) + rest)
        });
        text + &run.unwrap_or_else(|| format!("<{part}"))
    })
}
