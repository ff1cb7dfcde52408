//! A member may be newer than its hub. Protobuf has no names for the fields that only the member knows, so an update in
//! protobuf would erase them.

use roadstead_model::Value;
use roadstead_model::schema::Shape;

/// How far a list is searched for an item that has moved.
const MAX_SEARCHED: usize = 1_000;

/// Copies the fields that `shape` lacks from an object to its next state.
pub(super) fn carry_over(shape: &Shape, old: &Value, new: &mut Value) {
    match (shape, old, new) {
        (Shape::Struct(declared), Value::Object(old), Value::Object(new)) => {
            for (name, value) in old.iter() {
                match (declared.field(name), new.get_mut(name)) {
                    (Some(field), Some(new)) => carry_over(&field.shape, value, new),
                    (None, None) => new.insert(name, value.clone()),
                    _ => {}
                }
            }
        }
        (Shape::Map(map), Value::Object(old), Value::Object(new)) => {
            for (key, new) in new.iter_mut() {
                carry_over(&map.value, old.get(key).unwrap_or(&Value::Null), new);
            }
        }
        (Shape::List(list), Value::Array(old), Value::Array(new)) => {
            let has_same_length = old.len() == new.len();
            for (index, item) in new.iter_mut().enumerate() {
                let is_namesake = |it: &&Value| it["name"].str() == item["name"].str();
                let in_place = old.get(index).filter(|_| has_same_length).filter(is_namesake);
                let moved = || old.iter().take(MAX_SEARCHED).find(is_namesake).filter(|it| !it["name"].is_zero());
                if let Some(former) = in_place.or_else(moved) {
                    carry_over(&list.item, former, item);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::{schema, value};

    use super::*;

    #[test]
    fn only_unknown_fields_are_carried_over_and_they_follow_their_item() {
        let old = value!({"spec": {
            "future": false,
            "hostname": "dropped",
            "containers": [{"name": "a", "future": 1}, {"name": "b", "future": 2}],
            "tolerations": [{"key": "k", "future": 3}],
        }});
        let mut new = value!({"spec": {"containers": [{"name": "b"}, {"name": "c"}], "tolerations": [{"key": "k"}]}});
        carry_over(&schema::of_kind("", "v1", "Pod").unwrap(), &old, &mut new);
        let containers = value!([{"name": "b", "future": 2}, {"name": "c"}]);
        assert_eq!(
            new["spec"],
            value!({"future": false, "containers": containers, "tolerations": old.at("spec.tolerations")})
        );
    }
}
