//! One thing wrong at one place of an object.

use std::fmt;

use roadstead_model::GroupVersion;
use roadstead_model::schema::{self, Shape};

use crate::harness::{Value, value};

const USERS_METADATA: [&str; 5] = ["annotations", "finalizers", "labels", "name", "ownerReferences"];

#[derive(Clone)]
enum Step {
    Field(String),
    Item(usize),
}

struct Place<'a> {
    path: Vec<Step>,
    /// Null for a field that is left out.
    right: &'a Value,
    shape: Shape,
}

pub struct Mistake {
    place: Vec<Step>,
    /// Null leaves the place out.
    wrong: Value,
}

/// The mistakes that every run makes in a kind, because chance would seldom find what is odd about them.
pub fn pinned(kind: &str) -> Vec<Mistake> {
    let by_kind = value!({
        "Deployment": {"spec.template.spec.resourceClaims": [{"name": "Not Valid!"}, {"name": "Not Valid!"}]},
        "DeviceClass": {"spec.selectors.0.cel.expression": ""},
        "EndpointSlice": {"endpoints.0.deprecatedTopology": {"a": "b"}},
        "Event": {"metadata.finalizers": ["bare"]},
        "Node": {"spec.podCIDRs.1": "other"},
        "ResourceClaim": {"metadata.labels": {"a": "b"}, "spec.devices.requests.0.firstAvailable": [{"name": "A"}]},
        "ResourceSlice": {"spec.perDeviceNodeSelection": true},
        "ServiceCIDR": {"metadata.labels": {"a": "b"}},
        "VolumeAttachment": {"spec.source.inlineVolumeSpec.volumeAttributesClassName": "A"},
    });
    by_kind[kind].entries().iter().map(|(path, wrong)| Mistake::at(path, wrong)).collect()
}

/// A mistake somewhere below the top-level fields that `within` accepts: a value is wrong or left out, or a field that the
/// object leaves out has an arbitrary one.
pub fn choose(object: &Value, within: impl Fn(&str) -> bool, dice: &mut fastrand::Rng) -> Mistake {
    let version = GroupVersion::parse(object["apiVersion"].str()).unwrap();
    let shape = schema::of_kind(&version.group, &version.version, object["kind"].str()).unwrap();
    let mut places = Vec::new();
    collect(object, &shape, Vec::new(), &mut places);
    places.retain(|place| matches!(place.path.first(), Some(Step::Field(top)) if within(top)));
    let Place { path, right, shape } = dice.choice(places).unwrap();
    let wrong = match right {
        Value::Null => value!([schema::arbitrary(&shape, dice.u64(..))]),
        Value::String(_) => value!([null, "", "Not Valid!", "other", "x".repeat(300), 7]),
        Value::Int(number) => value!([null, -1, 0, number.saturating_add(1), 70_000, "seven"]),
        Value::Bool(flag) => value!([null, !flag]),
        Value::Array(items) => value!([null, [], items.iter().chain(items.first()).collect::<Value>()]),
        _ => value!([null, {}]),
    };
    Mistake { place: path, wrong: dice.choice(wrong.items()).unwrap().clone() }
}

fn collect<'a>(value: &'a Value, shape: &Shape, path: Vec<Step>, places: &mut Vec<Place<'a>>) {
    let mut visit =
        |step: Step, inner: &'a Value, shape: &Shape| collect(inner, shape, [&path[..], &[step]].concat(), places);
    match shape {
        _ if value.is_null() => {}
        Shape::Struct(declared) => {
            for field in &declared.fields {
                // What the server keeps in the metadata has tests of its own.
                let is_kept = declared.name.ends_with(".ObjectMeta") && !USERS_METADATA.contains(&field.name.as_str());
                let is_type = path.is_empty() && ["apiVersion", "kind"].contains(&field.name.as_str());
                if !is_kept && !is_type {
                    visit(Step::Field(field.name.to_string()), &value[field.name.as_str()], &field.shape);
                }
            }
        }
        Shape::Map(map) => value.entries().iter().for_each(|(key, it)| visit(Step::Field(key.into()), it, &map.value)),
        Shape::List(list) => {
            value.items().iter().enumerate().for_each(|(at, it)| visit(Step::Item(at), it, &list.item))
        }
        _ => {}
    }
    places.push(Place { path, right: value, shape: shape.clone() });
}

impl Mistake {
    /// `wrong` at a dotted path, in which a number is an index.
    pub fn at(path: &str, wrong: &Value) -> Self {
        let step = |step: &str| step.parse().map_or_else(|_| Step::Field(step.into()), Step::Item);
        Self { place: path.split('.').map(step).collect(), wrong: wrong.clone() }
    }

    /// A copy of `object` with the mistake, and with any objects that it lacks on the way there.
    pub fn made_anywhere_in(&self, object: &Value) -> Value {
        let mut object = object.clone();
        let way = &self.place[..self.place.len() - 1];
        let parent = way.iter().fold(&mut object, |value, step| match step {
            Step::Field(name) => value.entry(name),
            Step::Item(index) => &mut value.make_array()[*index],
        });
        if parent.is_null() {
            *parent = Value::object();
        }
        self.made_in(&object)
    }
    /// Whether it may leave a field there but empty.
    pub fn may_empty(&self) -> bool {
        if self.wrong.is_null() { matches!(self.place.last(), Some(Step::Item(0))) } else { self.wrong.is_zero() }
    }

    /// A copy of `object` with the mistake, if it has the place.
    pub fn made_in(&self, object: &Value) -> Value {
        let (mut object, (last, way)) = (object.clone(), self.place.split_last().unwrap());
        let parent = way.iter().try_fold(&mut object, |value, step| match step {
            Step::Field(name) => value.get_mut(name),
            Step::Item(index) => value.as_array_mut()?.get_mut(*index),
        });
        match (parent, last) {
            (Some(Value::Object(fields)), Step::Field(name)) => {
                fields.remove(name);
                fields.insert_unless_null(name, &self.wrong);
            }
            (Some(Value::Array(items)), Step::Item(index)) if *index < items.len() => {
                items.splice(*index..=*index, self.wrong.is_set().then(|| self.wrong.clone()));
            }
            _ => {}
        }
        object
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.place {
            match step {
                Step::Field(name) => write!(out, ".{name}")?,
                Step::Item(index) => write!(out, "[{index}]")?,
            }
        }
        write!(out, " = {:.200}", self.wrong.to_string())
    }
}
