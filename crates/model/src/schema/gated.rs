//! Dropping the fields whose feature gate is off.

use super::{Field, FieldGate, Shape, Struct, StructRef};
use crate::{Features, Gate, Path, Str, Value};

/// Drops the fields of a built-in object whose gate is off, as kube-apiserver does before it validates. A feature that
/// `old` uses is kept, so switching a gate off or lowering the release loses nothing that is stored.
///
/// Returns the paths of the dropped fields that are not empty and that the release does not have at all. Only
/// [widened](super::Types::widened) types let those in.
pub fn drop_disabled(shape: &Shape, object: &mut Value, old: Option<&Value>, features: Features) -> Vec<String> {
    let mut dropper = Dropper { root: shape, old, features, in_use: None, unknown: Vec::new() };
    dropper.visit(shape, object, &Path::Root);
    dropper.unknown
}

/// The gates that a server must have on to keep all of this built-in object.
pub fn gates_in_use(shape: &Shape, object: &Value) -> Vec<Gate> {
    let none = Gate::all().fold(Features::default(), |features, gate| features.with(gate, false));
    let mut found = Vec::new();
    collect_in_use(shape, object, none, &mut found);
    found.into_iter().filter_map(|feature| if let Feature::Gate(gate) = feature { Some(gate) } else { None }).collect()
}

/// What a field is kept or dropped with: its gate, or else the field itself.
#[derive(PartialEq)]
enum Feature {
    Gate(Gate),
    Field(Str, Str),
}

impl Feature {
    /// The feature of a field, if it is off.
    fn disabled(parent: &Struct, field: &Field, features: Features) -> Option<Self> {
        match field.gate {
            FieldGate::None => None,
            FieldGate::Switchable(gate) => (!features.is_on(gate)).then_some(Self::Gate(gate)),
            FieldGate::Off | FieldGate::OtherRelease => Some(Self::Field(parent.name.clone(), field.name.clone())),
        }
    }
}

struct Dropper<'a> {
    root: &'a Shape,
    old: Option<&'a Value>,
    features: Features,
    /// The disabled features that `old` uses. Few objects have a field that asks, so it is worked out only then.
    in_use: Option<Vec<Feature>>,
    unknown: Vec<String>,
}

impl Dropper<'_> {
    fn visit(&mut self, shape: &Shape, value: &mut Value, path: &Path<'_>) {
        match (shape, value) {
            (Shape::Struct(declared @ StructRef::Builtin(_)), Value::Object(entries)) => {
                let declared: &Struct = declared;
                for field in gated_fields(declared) {
                    let Some(entry) = entries.get_mut(&field.name) else { continue };
                    if !self.keeps(declared, field, entry, &path.field(&field.name)) {
                        entries.remove(&field.name);
                    }
                }
            }
            (Shape::List(list), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(&list.item, item, &path.index(index));
                }
            }
            (Shape::Map(map), Value::Object(entries)) if matches!(map.value, Shape::Struct(_)) => {
                for (key, entry) in entries.iter_mut() {
                    self.visit(&map.value, entry, &path.field(key));
                }
            }
            _ => {}
        }
    }

    fn keeps(&mut self, parent: &Struct, field: &Field, value: &mut Value, path: &Path<'_>) -> bool {
        if Feature::disabled(parent, field, self.features).is_none_or(|feature| self.is_in_use(&feature)) {
            self.visit(&field.shape, value, path);
            return true;
        }
        if field.gate == FieldGate::OtherRelease && !value.is_zero() {
            self.unknown.push(path.to_string());
        }
        false
    }

    fn is_in_use(&mut self, feature: &Feature) -> bool {
        let in_use = self.in_use.get_or_insert_with(|| {
            let mut found = Vec::new();
            if let Some(old) = self.old {
                collect_in_use(self.root, old, self.features, &mut found);
            }
            found
        });
        in_use.contains(feature)
    }
}

fn gated_fields(declared: &Struct) -> impl Iterator<Item = &Field> {
    declared.gated.iter().map(|&position| &declared.fields[usize::from(position)])
}

fn collect_in_use(shape: &Shape, value: &Value, features: Features, found: &mut Vec<Feature>) {
    match shape {
        Shape::Struct(declared) => {
            for field in gated_fields(declared) {
                let Some(entry) = value.get(&field.name) else { continue };
                found.extend(Feature::disabled(declared, field, features).filter(|it| !found.contains(it)));
                collect_in_use(&field.shape, entry, features, found);
            }
        }
        Shape::List(list) => value.items().iter().for_each(|item| collect_in_use(&list.item, item, features, found)),
        Shape::Map(map) => value.entries().values().for_each(|it| collect_in_use(&map.value, it, features, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::Types;
    use crate::{Release, value};

    fn written(types: Types, mut spec: Value, old: Option<&Value>) -> (Value, Vec<String>) {
        let shape = types.named("io.k8s.api.core.v1.PodSpec").unwrap();
        let unknown = drop_disabled(&shape, &mut spec, old, Features::of(types.release()));
        (spec, unknown)
    }

    #[test]
    fn a_field_is_dropped_until_its_gate_is_on() {
        let spec = value!({"hostname": "a", "hostnameOverride": "b"});
        assert_eq!(written(Types::of(Release::V1_34), spec.clone(), None), (value!({"hostname": "a"}), vec![]));
        assert_eq!(written(Types::of(Release::V1_35), spec.clone(), None).0, spec);
    }

    #[test]
    fn a_feature_that_the_stored_object_uses_is_kept_anywhere_in_it() {
        let rules = value!([{"name": "a", "restartPolicyRules": [{"action": "Restart"}]}]);
        let (old, new) = (value!({"initContainers": rules.clone()}), value!({"containers": rules}));
        assert_eq!(written(Types::of(Release::V1_34), new.clone(), Some(&old)).0, new);
    }

    #[test]
    fn a_field_of_a_later_release_is_kept_only_if_it_is_stored() {
        let (types, spec) = (Types::of(Release::V1_35).widened(), value!({"schedulingGroup": {"podGroupName": "a"}}));
        assert_eq!(written(types, spec.clone(), None), (value!({}), vec!["schedulingGroup".to_owned()]));
        assert_eq!(written(types, spec.clone(), Some(&spec)), (spec, vec![]));
    }
}
