//! Reads and writes objects in any version of one resource, and loses nothing.
//!
//! An object is all its versions at once. One of them is the record's body. The hub's is derived from that by the rules,
//! and the others from the hub's; wherever the truth differs from what is derived, the record keeps a [`delta`]. A write
//! replaces one version, and changes the others only as far as the rules show a change.

use roadstead_model::json::MAX_DEPTH;
use roadstead_model::schema::Shape;
use roadstead_model::{Cursor, Fault, FaultReason, Report, Str, Value};

use super::compile::{self, VersionSchema};
use super::direction::{Converted, Direction};
use super::field_path::FieldPath;
use super::{delta, fit};

/// A Conversion, compiled against its CRD.
pub struct Converter {
    versions: Vec<Version>,
    hub: usize,
}

struct Version {
    name: Str,
    api_version: Str,
    shape: Shape,
    /// Whether clients or the store need objects in it.
    is_used: bool,
    up: Direction,
    down: Direction,
}

/// An object as it is stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// The object, in the version that its `apiVersion` says.
    pub object: Value,
    /// What that version cannot hold: a delta for each version's name that needs one, or null.
    pub kept: Value,
}

impl Converter {
    /// Reports what in the Conversion does not fit the CRD, and goes on without it. Rules for a version that the CRD no
    /// longer has are not an error. With null for a Conversion, all fields carry over by name.
    pub fn new(crd: &Value, conversion: &Value, report: &Report) -> Self {
        let root = Cursor::new(conversion, report);
        let declared = crd.at("spec.versions").items();
        let hub_name = root.field("spec.hub");
        let rules = root.field("spec.versions");
        let sides: Vec<_> = declared.iter().map(VersionSchema::of).collect();
        let hub = sides.iter().position(|side| side.name == hub_name.str());
        if hub.is_none() && conversion.is_set() && sides.len() > 1 {
            hub_name.unsupported(&sides.iter().map(|side| side.name).collect::<Vec<_>>());
        }
        let storage = || declared.iter().position(|version| version["storage"].is_true());
        let has_rules = hub.is_some();
        let hub = hub.or_else(storage).unwrap_or_default();
        let versions = sides.iter().zip(declared).map(|(side, version)| {
            let own = rules.each().find(|own| has_rules && own["name"] == side.name && side.name != sides[hub].name);
            let (up, down) = compile::directions(own.unwrap_or(rules.holding(&Value::Null)), side, &sides[hub]);
            Version {
                name: side.name.into(),
                api_version: format!("{}/{}", crd.at("spec.group").str(), side.name).into(),
                shape: side.shape.clone(),
                is_used: version["served"].is_true() || version["storage"].is_true(),
                up,
                down,
            }
        });
        Self { versions: versions.collect(), hub }
    }

    /// A stored object in the version `to`, such as `example.com/v1`. `None` if the CRD has no such version.
    pub fn read(&self, stored: Stored, to: &str) -> Option<Value> {
        let (to, Stored { object, kept }) = (self.version(to)?, stored);
        if object["apiVersion"] == to.api_version.as_str() {
            return Some(object);
        }
        let home = self.home(&object);
        let content = content(&object);
        Some(to.dress(self.derive(to, &self.widen(home, &content, &kept), &kept), object))
    }

    /// What to store in the version `storage` when a client writes `object` over `old`, or why some served version could
    /// not show it.
    pub fn write(&self, object: &Value, old: Option<&Stored>, storage: &str) -> Result<Stored, Vec<Fault>> {
        let (views, faults) = self.spread(object, old);
        let storage = self.version(storage).unwrap_or_else(|| self.home(object));
        if !faults.is_empty() {
            return Err(faults);
        }
        let stored = self.condense(views, storage, object);
        // A move can deepen an object, and a record that is too deep could not be read again.
        let is_too_deep = |(name, part): (&str, &Value)| name != "metadata" && part.depth() >= MAX_DEPTH;
        if stored.kept.depth() > MAX_DEPTH || stored.object.entries().iter().any(is_too_deep) {
            let detail = format!("would be nested deeper than the limit of {MAX_DEPTH} levels in {}", storage.name);
            return Err(vec![Fault::new(FaultReason::Invalid, "<nil>", detail)]);
        }
        Ok(stored)
    }

    /// What the version `to` would show once `object` is written over `old`.
    pub fn preview(&self, object: &Value, old: Option<&Stored>, to: &str) -> Option<Value> {
        let to = self.version(to)?;
        Some(to.dress(self.spread(object, old).0.swap_remove(self.position(to)), identity(object)))
    }

    /// `original` after a change to its [`preview`](Self::preview) in another version.
    pub fn convert_back(&self, edited: &Value, original: &Value, old: Option<&Stored>) -> Value {
        let home = self.home(original);
        let unedited = self.condense(self.spread(original, old).0, home, original);
        home.dress(self.spread(edited, Some(&unedited)).0.swap_remove(self.position(home)), identity(edited))
    }

    /// Where the moves put the field at `path` of the version `from` in the version `to`.
    pub fn counterpart(&self, path: &str, from: &str, to: &str) -> Option<String> {
        let in_hub = compile::origin(&FieldPath::parse(path).ok()?, &self.version(from)?.down.moves)?;
        Some(compile::origin(&in_hub, &self.version(to)?.up.moves)?.to_string())
    }

    /// The first rule that fails on a stored object, on its way to a version in use.
    pub fn first_failure(&self, stored: &Stored) -> Option<String> {
        let home = self.home(&stored.object);
        let own = content(&stored.object);
        let failure = |way: &Direction, source: &Value, to: &Version| {
            way.new_failures(None, &way.convert(source)).next().map(|failure| failure.describe(&to.name))
        };
        failure(&home.up, &own, &self.versions[self.hub]).or_else(|| {
            let wide = self.widen(home, &own, &stored.kept);
            self.others_in_use(home).find_map(|version| failure(&version.down, &wide, version))
        })
    }

    /// The first field that a version in use shows of `before` by the `previous` converter, and not of `after` by this one.
    pub fn first_loss(&self, after: &Stored, previous: &Self, before: &Stored) -> Option<String> {
        let shown = previous.expand(before).1;
        let left = self.expand(after).1;
        self.others_in_use(self.home(&after.object)).find_map(|version| {
            let earlier = previous.position(previous.version(&version.api_version)?);
            let path = delta::first_loss(&shown[earlier], &left[self.position(version)])?;
            Some(format!("would lose {} in {}", &path[1..], version.name))
        })
    }

    fn others_in_use(&self, home: &Version) -> impl Iterator<Item = &Version> {
        self.versions.iter().filter(move |version| version.is_used && version.name != home.name)
    }

    /// Each version of an object after it is written over `old`, and the rules that this makes fail.
    fn spread(&self, object: &Value, old: Option<&Stored>) -> (Vec<Value>, Vec<Fault>) {
        let writer = self.home(object);
        let new = content(object);
        let (mut wide, olds) = match old {
            Some(old) => self.expand(old),
            None => (Value::object(), vec![Value::object(); self.versions.len()]),
        };
        let mut faults = Vec::new();
        let mut note =
            |from: &Version, to: &Version, way: &Direction, before: &Converted<'_>, after: &Converted<'_>| {
                let failures = way.new_failures(old.map(|_| before), after);
                faults.extend(failures.map(|failure| {
                    let input = failure.rule.inputs.first().filter(|path| !path.is_empty() && from.name == writer.name);
                    let field = input.map_or_else(|| failure.rule.place.to_string(), |path| path.join("."));
                    Fault::new(FaultReason::Invalid, field, failure.describe(&to.name))
                }));
            };

        let hub = &self.versions[self.hub];
        let seen = &olds[self.position(writer)];
        let before = convert_old(&writer.up, seen, old.is_some());
        let after = writer.up.convert(&new);
        note(writer, hub, &writer.up, &before, &after);
        // The fields that the writer's version has and the hub lacks are added, so that a change to them reaches the
        // other versions that have them.
        delta::apply(&mut wide, &delta::between(&fit::fitted(&hub.shape, &before.result), &before.result));
        let new_wide = writer.up.follow(&before, &after, &wide);

        let follow = |(version, kept): (&Version, &Value)| {
            if version.name == writer.name {
                return new.clone();
            }
            let before = convert_old(&version.down, &wide, old.is_some());
            let after = version.down.convert(&new_wide);
            if version.is_used {
                note(hub, version, &version.down, &before, &after);
            }
            version.down.follow(&before, &after, kept)
        };
        let views = self.versions.iter().zip(&olds).map(follow).collect();
        (views, faults)
    }

    /// The object in the hub's layout, with the fields of its own version that the hub lacks.
    fn widen(&self, home: &Version, content: &Value, kept: &Value) -> Value {
        let hub = &self.versions[self.hub];
        let mut wide = home.up.convert(content).result;
        if home.name != hub.name {
            delta::apply(&mut wide, &kept[hub.name.as_str()]);
        }
        wide
    }

    fn derive(&self, version: &Version, wide: &Value, kept: &Value) -> Value {
        let mut view = version.down.convert(wide).result;
        let edits = &kept[version.name.as_str()];
        if edits.is_set() && self.position(version) != self.hub {
            delta::apply(&mut view, edits);
            fit::fit(&version.shape, &mut view, fit::Undeclared::Drop);
        }
        view
    }

    /// A stored object, widened and in each version.
    fn expand(&self, stored: &Stored) -> (Value, Vec<Value>) {
        let home = self.home(&stored.object);
        let own = content(&stored.object);
        let wide = self.widen(home, &own, &stored.kept);
        let view = |it: &Version| if it.name == home.name { own.clone() } else { self.derive(it, &wide, &stored.kept) };
        let views = self.versions.iter().map(view).collect();
        (wide, views)
    }

    /// The inverse of [`expand`](Self::expand).
    fn condense(&self, mut views: Vec<Value>, storage: &Version, written: &Value) -> Stored {
        let home = self.position(storage);
        let mut kept = Value::Null;
        let mut wide = storage.up.convert(&views[home]).result;
        let spokes = (0..views.len()).filter(|at| *at != self.hub);
        for at in [self.hub].into_iter().chain(spokes).filter(|at| *at != home) {
            let edits = delta::between(&self.versions[at].down.convert(&wide).result, &views[at]);
            if at == self.hub {
                delta::apply(&mut wide, &edits);
            }
            if edits.is_set() {
                kept.make_object().insert(&self.versions[at].name, edits);
            }
        }
        Stored { object: storage.dress(views.swap_remove(home), identity(written)), kept }
    }

    fn version(&self, api_version: &str) -> Option<&Version> {
        self.versions.iter().find(|version| version.api_version == api_version)
    }

    /// The version that an object is stored in. If that has been removed by force, the object is read as the hub's.
    fn home(&self, object: &Value) -> &Version {
        self.version(object["apiVersion"].str()).unwrap_or(&self.versions[self.hub])
    }

    fn position(&self, version: &Version) -> usize {
        self.versions.iter().position(|other| other.name == version.name).unwrap_or_default()
    }
}

/// The fields that no rule touches.
const IDENTITY: [&str; 3] = ["apiVersion", "kind", "metadata"];

impl Version {
    /// A whole object of this version from converted content, and the object that it came from.
    fn dress(&self, mut content: Value, mut source: Value) -> Value {
        content.set("metadata", source.take("metadata"));
        content.set("kind", source.take("kind"));
        content.set("apiVersion", &self.api_version);
        content
    }
}

fn identity(object: &Value) -> Value {
    Value::Object(IDENTITY.iter().filter_map(|name| Some((*name, object.get(name)?.clone()))).collect())
}

/// What is converted of an object. Of its metadata, rules can see only the names.
fn content(object: &Value) -> Value {
    let fields = object.entries().iter().filter(|(name, _)| !IDENTITY.contains(name));
    let mut content = Value::Object(fields.map(|(name, field)| (name, field.clone())).collect());
    content.copy_from(object, "metadata.name");
    content.copy_from(object, "metadata.generateName");
    content
}

/// Converts the object from before a write. Before its creation an object is empty in every version, whatever the rules
/// would compute from nothing.
fn convert_old<'a>(way: &Direction, old: &'a Value, exists: bool) -> Converted<'a> {
    if exists { way.convert(old) } else { Converted::unchanged(old) }
}
