//! The part of an object that some of its field managers own. It needs no schema, so it works on any member's objects.

use std::collections::HashMap;

use roadstead_model::{Map, Value, json};

/// The fields of an object that are owned by the entries of its `managedFields` that `is_wanted` picks; null for none.
pub(crate) fn part(object: &Value, is_wanted: impl Fn(&Value) -> bool) -> Value {
    let entries = object.at("metadata.managedFields").items().iter().filter(|entry| is_wanted(entry));
    let sets: Vec<_> = entries.map(|entry| &entry["fieldsV1"]).filter(|set| !set.is_zero()).collect();
    project(object, &sets).unwrap_or_default()
}

fn project(value: &Value, sets: &[&Value]) -> Option<Value> {
    if sets.is_empty() {
        return None;
    }
    Some(match value {
        _ if sets.iter().any(|set| set.is_zero()) => value.clone(),
        Value::Object(fields) => {
            let field = |(name, value)| {
                let step = format!("f:{name}");
                Some((name, project(value, &sets.iter().filter_map(|set| set.get(&step)).collect::<Vec<_>>())?))
            };
            fields.iter().filter_map(field).collect::<Map>().into()
        }
        Value::Array(items) => {
            let steps = Steps::of(sets);
            items.iter().filter_map(|item| project(item, &steps.to(item))).collect()
        }
        scalar => scalar.clone(),
    })
}

/// The sets below a list, by the canonical JSON of an item's keys, or of the item itself.
struct Steps<'a> {
    sets: HashMap<Vec<u8>, Vec<&'a Value>>,
    /// The fields that are keys; none in a list of scalars.
    keys: Vec<String>,
}

impl<'a> Steps<'a> {
    fn of(sets: &[&'a Value]) -> Self {
        let mut steps = Self { sets: HashMap::new(), keys: Vec::new() };
        for (step, set) in sets.iter().flat_map(|set| set.entries().iter()) {
            let Some((kind, Ok(id))) = step.split_once(':').map(|(kind, id)| (kind, json::parse(id.as_bytes()))) else {
                continue;
            };
            if kind == "k" && id.value.entries().len() > steps.keys.len() {
                steps.keys = id.value.entries().keys().map(String::from).collect();
            }
            steps.sets.entry(json::to_vec(&id.value)).or_default().push(set);
        }
        steps
    }

    fn to(&self, item: &Value) -> Vec<&'a Value> {
        let keys = self.keys.iter().filter_map(|key| Some((key.as_str(), item.get(key)?)));
        let id = if self.keys.is_empty() { json::to_vec(item) } else { json::to_vec(&keys.collect::<Map>().into()) };
        self.sets.get(&id).cloned().unwrap_or_default()
    }
}

/// Whether `found` has all that `wanted` has. It may have more fields, such as defaults, but no more items.
pub(crate) fn covers(wanted: &Value, found: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, wanted)| covers(wanted, &found[name])),
        Value::Array(items) => {
            items.len() == found.items().len()
                && items.iter().zip(found.items()).all(|(wanted, found)| covers(wanted, found))
        }
        // A server respells quantities, and an override need not be canonical.
        _ => {
            wanted.is_null()
                || wanted == found
                || wanted.as_quantity().is_some_and(|it| Some(it) == found.as_quantity())
        }
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    #[test]
    fn a_manager_has_its_fields_and_items_and_no_others() {
        let ours = value!({
            "f:args": {}, "f:data": {"f:a": {}}, "f:tags": {"v:\"x\"": {}},
            "f:ports": {"k:{\"port\":80,\"protocol\":\"TCP\"}": {".": {}, "f:port": {}}},
        });
        let object = value!({
            "metadata": {"managedFields": [{"manager": "we", "fieldsV1": ours}, {"fieldsV1": {"f:data": {"f:b": {}}}}]},
            "args": ["a", "b"], "data": {"a": 1, "b": 2}, "tags": ["y", "x"],
            "ports": [{"port": 80, "protocol": "UDP"}, {"port": 80, "protocol": "TCP", "nodePort": 30000}],
        });
        let expected = value!({"args": ["a", "b"], "data": {"a": 1}, "tags": ["x"], "ports": [{"port": 80}]});
        assert_eq!(part(&object, |entry| entry["manager"] == "we"), expected);
        assert_eq!(part(&object, |_| false), Value::Null);
    }

    #[test]
    fn defaults_and_spelling_are_no_difference() {
        let wanted = value!({"rules": [{"cpu": "0.5"}], "resources": {}});
        assert!(covers(&wanted, &value!({"rules": [{"cpu": "500m", "scope": "*"}]})));
        for found in [value!({"rules": [{"cpu": "1"}]}), value!({"rules": [{"cpu": "0.5"}, {}]}), value!({})] {
            assert!(!covers(&wanted, &found), "{found}");
        }
    }
}
