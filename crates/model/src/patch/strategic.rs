//! Strategic merge patch: a merge patch in which the schema makes some lists merge by key, and `$` directives say more.

use std::collections::HashSet;
use std::mem::discriminant;

use super::order::{ItemIdentity, arrange, ranks};
use super::{Edit, StepBudget, drop_nulls, malformed, printed, unstructured_type};
use crate::schema::{Field, Shape};
use crate::{Map, Status, Str, Value};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder";
const DELETE_FROM: &str = "$deleteFromPrimitiveList";

/// Ranking a list item takes a few hash look-ups, and is charged as this many steps.
const STEPS_PER_ITEM: usize = 8;

/// Applies a strategic merge patch. The result is no deeper than the deeper of the two.
pub fn strategic(shape: &Shape, target: &mut Value, patch: Value) -> Result<(), Status> {
    match patch {
        Value::Null => Ok(()),
        Value::Object(patch) => Merger { budget: StepBudget::new() }.object(shape, target.make_object(), patch),
        other => Err(Status::bad_request(format!("a strategic merge patch is an object, not {}", other.type_name()))),
    }
}

/// How one field is patched.
struct FieldStrategy<'a> {
    shape: &'a Shape,
    merge: bool,
    replace: bool,
    merge_key: Option<&'a str>,
}

impl<'a> FieldStrategy<'a> {
    fn of(parent: &'a Shape, name: &str) -> Self {
        let plain = |shape| Self { shape, merge: false, replace: false, merge_key: None };
        match parent {
            Shape::Struct(object) => match object.field(name) {
                Some(Field { shape, patch, .. }) => {
                    Self { shape, merge: patch.merge, replace: patch.replace, merge_key: patch.merge_key.as_deref() }
                }
                None => plain(object.additional.as_ref().unwrap_or(&Shape::Any)),
            },
            Shape::Map(map) => plain(&map.value),
            _ => plain(&Shape::Any),
        }
    }

    fn item(&self) -> &'a Shape {
        if let Shape::List(list) = self.shape { &list.item } else { &Shape::Any }
    }
}

struct Merger {
    budget: StepBudget,
}

impl Merger {
    fn object(&mut self, shape: &Shape, target: &mut Map, mut patch: Map) -> Result<(), Status> {
        self.budget.spend(target.len())?;
        if let Some(directive) = patch.remove(DIRECTIVE) {
            *target = match directive.str() {
                "replace" => patch,
                "delete" => Map::new(),
                _ => {
                    patch.insert(DIRECTIVE, directive);
                    return Err(unknown_directive(&Value::Object(patch)));
                }
            };
            return Ok(());
        }
        if let Some(retained) = patch.remove(RETAIN_KEYS) {
            retain_keys(target, &patch, &retained)?;
        }
        let orders = take_directives(&mut patch, SET_ORDER)?;
        let deletions = take_directives(&mut patch, DELETE_FROM)?;
        let mut edit = Edit::new(target);
        for (name, order) in &orders {
            self.ordered_list(&FieldStrategy::of(shape, name), &mut edit, name, patch.get_mut(name), order)?;
        }
        for (name, change) in patch {
            if orders.binary_search_by(|(ordered, _)| ordered.cmp(&name)).is_ok() {
                continue;
            }
            match (edit.fields.get_mut(&name), change) {
                (_, Value::Null) => edit.remove(name),
                (Some(Value::Object(present)), Value::Object(change)) => match FieldStrategy::of(shape, &name) {
                    FieldStrategy { replace: true, .. } => *present = change,
                    rules => self.object(rules.shape, present, change)?,
                },
                (Some(Value::Array(present)), Value::Array(change)) => {
                    self.list(&FieldStrategy::of(shape, &name), present, change)?;
                }
                (present, mut change) => {
                    drop_nulls(&mut change);
                    match (present, drop_directed(&mut change)) {
                        (_, false) => edit.remove(name),
                        (Some(present), true) => *present = change,
                        (None, true) => edit.add(name, change),
                    }
                }
            }
        }
        for (name, unwanted) in deletions {
            match (edit.fields.get_mut(&name), unwanted) {
                (_, Value::Null) => edit.remove(name),
                (Some(Value::Array(items)), Value::Array(unwanted)) => {
                    self.budget.spend(items.len() * STEPS_PER_ITEM)?;
                    let unwanted = ranks(&unwanted, None);
                    items.retain(|item| !unwanted.contains_key(&ItemIdentity::of(item, None)));
                }
                _ => {}
            }
        }
        edit.finish();
        Ok(())
    }

    /// Patches the list `name`, for which the patch has a `$setElementOrder`.
    fn ordered_list(
        &mut self,
        rules: &FieldStrategy<'_>,
        edit: &mut Edit<'_>,
        name: &Str,
        change: Option<&mut Value>,
        order: &Value,
    ) -> Result<(), Status> {
        let not_a_list = || malformed(format_args!("the field that {SET_ORDER}/{name} orders must be a list"));
        let Some(order) = order.as_array() else {
            return Err(malformed(format_args!(
                "expected a []interface {{}}, but received a {}",
                unstructured_type(order)
            )));
        };
        if !matches!(rules.shape, Shape::List(_)) {
            return Err(not_a_list());
        }
        let change =
            change.map(|change| change.as_array_mut().map(std::mem::take).ok_or_else(not_a_list)).transpose()?;
        let present = edit.fields.get_mut(name).map(|list| list.as_array_mut().ok_or_else(not_a_list)).transpose()?;
        let key = rules.merge_key;
        check_order(change.as_deref().unwrap_or_default(), order, key)?;
        let lengths = [present.as_deref(), change.as_ref()].map(|list| list.map(Vec::len));
        if lengths.iter().flatten().max() == Some(&0) {
            return Err(malformed("no elements in any of the given slices"));
        }
        let Some(items) = present else {
            if let Some(mut items) = change {
                items.retain_mut(drop_directed);
                arrange(&mut items, key, &ranks(order, key), &ranks([], key));
                edit.add(name.clone(), Value::Array(items));
            }
            return Ok(());
        };
        self.budget.spend(items.len() * STEPS_PER_ITEM)?;
        let mut before = ranks(&*items, key);
        let length = items.len();
        if let Some(change) = change {
            // Kubernetes ranks as many new items as the patch deleted as if they had stood at the end of the list.
            let deleted = ranks(change.iter().filter(|item| item[DIRECTIVE] == "delete"), key);
            let vacated = items.iter().filter(|item| deleted.contains_key(&ItemIdentity::of(item, key))).count();
            before.retain(|identity, _| !deleted.contains_key(identity));
            let mut free = length..length + vacated;
            for item in change.iter().filter(|item| item.get(DIRECTIVE).is_none()) {
                let identity = ItemIdentity::of(item, key);
                if !before.contains_key(&identity) {
                    before.extend(free.next().map(|rank| (identity, rank)));
                }
            }
            self.list(rules, items, change)?;
        }
        arrange(items, key, &ranks(order, key), &before);
        Ok(())
    }

    fn list(
        &mut self,
        rules: &FieldStrategy<'_>,
        items: &mut Vec<Value>,
        mut change: Vec<Value>,
    ) -> Result<(), Status> {
        if !rules.merge {
            *items = change;
            return Ok(());
        }
        self.budget.spend(items.len() * STEPS_PER_ITEM)?;
        let key = rules.merge_key;
        let Some(first) = items.first().or(change.first()) else { return Ok(()) };
        if first.as_array().is_some() {
            return Err(Status::unprocessable("lists of lists cannot be merged").about("", "", ""));
        }
        if change.iter().any(|item| discriminant(item) != discriminant(first)) {
            return Err(malformed(format_args!("list element types are not identical: {}", printed(&change.into()))));
        }
        if first.as_object().is_some() != key.is_some() {
            return Err(malformed(format_args!("this list cannot merge items of the type {}", first.type_name())));
        }
        if key.is_none() {
            let mut seen = HashSet::new();
            items.retain(|item| seen.insert(ItemIdentity::of(item, None)));
        } else if follow_item_directives(items, &mut change, key)? {
            *items = change;
            let order = ranks(&*items, key);
            arrange(items, key, &order, &order);
            return Ok(());
        }
        let wanted = ranks(&change, key);
        let before = ranks(&*items, key);
        let mut places = before.clone();
        for item in change {
            let place = *places.entry(ItemIdentity::required(&item, key)?).or_insert(items.len());
            match (items.get_mut(place), item) {
                (Some(present), Value::Object(item)) => self.object(rules.item(), present.make_object(), item)?,
                (Some(_), _) => {}
                (None, item) => items.push(item),
            }
        }
        arrange(items, key, &wanted, &before);
        Ok(())
    }
}

fn unknown_directive(holder: &Value) -> Status {
    malformed(format_args!("unknown patch type: {} in map: {}", printed(&holder[DIRECTIVE]), printed(holder)))
}

/// Takes the directives out of `change` and deletes the items that they name. True if the rest replaces the list.
fn follow_item_directives(items: &mut Vec<Value>, change: &mut Vec<Value>, key: Option<&str>) -> Result<bool, Status> {
    let mut deleted = HashSet::new();
    let mut replace = false;
    for item in change.extract_if(.., |item| item.get(DIRECTIVE).is_some()) {
        match item[DIRECTIVE].str() {
            "delete" => drop(deleted.insert(ItemIdentity::required(&item, key)?)),
            "replace" => replace = true,
            "merge" => return Err(malformed("merging lists cannot yet be specified in the patch")),
            _ => return Err(unknown_directive(&item)),
        }
    }
    if !deleted.is_empty() {
        items.retain(|item| !deleted.contains(&ItemIdentity::of(item, key)));
    }
    Ok(replace)
}

/// Takes every `<prefix>/<field>` out of `patch`, and returns them by field.
fn take_directives(patch: &mut Map, prefix: &str) -> Result<Vec<(Str, Value)>, Status> {
    let mut taken = Vec::new();
    let mut nameless = false;
    patch.retain(|key, value| {
        let Some(rest) = key.strip_prefix(prefix) else { return true };
        match rest.strip_prefix('/') {
            Some(field) => taken.push((field.into(), std::mem::take(value))),
            None => nameless = true,
        }
        false
    });
    if nameless { Err(Status::bad_request(format!("{prefix} needs a slash and a field name"))) } else { Ok(taken) }
}

fn retain_keys(target: &mut Map, patch: &Map, retained: &Value) -> Result<(), Status> {
    let bad_retain_keys = || Status::bad_request("invalid patch format of retainKeys");
    let retained = retained.as_array().ok_or_else(bad_retain_keys)?;
    let retained: HashSet<_> = retained.iter().filter_map(Value::as_str).collect();
    let is_written =
        |name: &str, value: &Value| value.is_set() && !name.starts_with(SET_ORDER) && !name.starts_with(DELETE_FROM);
    if patch.iter().any(|(name, value)| is_written(name, value) && !retained.contains(name)) {
        return Err(bad_retain_keys());
    }
    target.retain(|name, _| retained.contains(name));
    Ok(())
}

/// The items that a patch writes must all be in its `$setElementOrder`, and in that order.
fn check_order(change: &[Value], order: &[Value], key: Option<&str>) -> Result<(), Status> {
    let identities = order.iter().map(|item| ItemIdentity::required(item, key)).collect::<Result<Vec<_>, _>>()?;
    let mut rest = identities.iter();
    for item in change.iter().filter(|item| !order.is_empty() && item.get(DIRECTIVE).is_none()) {
        let identity = ItemIdentity::required(item, key)?;
        if !rest.any(|listed| *listed == identity) {
            let [change, order] = [change, order].map(|list| printed(&list.iter().collect()));
            let message = format!("The order in patch list:\n{change}\n doesn't match {SET_ORDER} list:\n{order}\n");
            return Err(malformed(message));
        }
    }
    Ok(())
}

/// Drops each object that has a `$patch` from a value that has nothing to merge with. False if that is the whole value.
fn drop_directed(value: &mut Value) -> bool {
    match value {
        Value::Array(items) => items.retain_mut(drop_directed),
        Value::Object(fields) if fields.contains_key(DIRECTIVE) => return false,
        Value::Object(fields) => fields.retain(|_, field| drop_directed(field)),
        _ => {}
    }
    true
}
