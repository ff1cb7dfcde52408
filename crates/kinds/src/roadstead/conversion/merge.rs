//! Carries a change into a version, and leaves alone whatever the change does not show.

use roadstead_model::schema::{ListKind, Shape};
use roadstead_model::{Map, Value};

use super::field_path::{FieldPath, PathSegment};
use super::{fit, identity};

/// `kept` with the change from `before` to `after`. The removal of one of the `scaffolds` removes only what it was seen
/// to hold.
pub(super) fn merge(shape: &Shape, scaffolds: &[FieldPath], before: &Value, after: &Value, kept: &Value) -> Value {
    let mut merge = Merge { scaffolds, at: FieldPath(Vec::new()) };
    merge.value(Some(shape), Some(before), Some(after), Some(kept)).unwrap_or_else(Value::object)
}

struct Merge<'a> {
    scaffolds: &'a [FieldPath],
    at: FieldPath,
}

type MaybeValue<'a> = Option<&'a Value>;

impl Merge<'_> {
    fn value(
        &mut self,
        shape: Option<&Shape>,
        before: MaybeValue<'_>,
        after: MaybeValue<'_>,
        kept: MaybeValue<'_>,
    ) -> Option<Value> {
        let nothing = &Map::new();
        match (before, after, kept) {
            _ if before == after => kept.cloned(),
            _ if before == kept => after.cloned(),
            (_, Some(Value::Object(after)), Some(Value::Object(kept))) => {
                Some(Value::Object(self.fields(shape, before.map_or(nothing, Value::entries), after, kept)))
            }
            (Some(Value::Object(before)), None, Some(Value::Object(kept))) if self.scaffolds.contains(&self.at) => {
                Some(Value::Object(self.fields(shape, before, nothing, kept))).filter(|left| !left.is_zero())
            }
            (Some(Value::Array(before)), Some(Value::Array(after)), Some(Value::Array(kept)))
                if before.len() == kept.len() =>
            {
                Some(self.items(shape, before, after, kept))
            }
            _ => after.cloned(),
        }
    }

    fn fields(&mut self, shape: Option<&Shape>, before: &Map, after: &Map, kept: &Map) -> Map {
        let names = kept.keys().chain(after.keys().filter(|name| !kept.contains_key(name)));
        let merged = names.filter_map(|name| {
            self.at.0.push(PathSegment::Field(name.into()));
            let shape = shape.and_then(|shape| fit::field(shape, name));
            let field = self.value(shape, before.get(name), after.get(name), kept.get(name));
            self.at.0.pop();
            Some((name, field?))
        });
        merged.collect()
    }

    fn items(&mut self, shape: Option<&Shape>, before: &[Value], after: &[Value], kept: &[Value]) -> Value {
        let keys = match shape {
            Some(Shape::List(list)) if let ListKind::Keyed(keys) = &list.kind => &keys[..],
            _ => &[],
        };
        self.at.0.push(PathSegment::Each);
        let merged = after.iter().zip(identity::trace(before, after, keys)).map(|(item, origin)| match origin {
            Some(at) => {
                self.value(shape.and_then(fit::item), before.get(at), Some(item), kept.get(at)).unwrap_or_default()
            }
            None => item.clone(),
        });
        let merged = merged.collect();
        self.at.0.pop();
        merged
    }
}
