//! Objects and patches, drawn from a menu. `subjects.yaml` describes its form.

use fastrand::Rng;

use crate::harness::{Value, value};

/// What is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Dish {
    Object,
    /// Some of the fields that are left out are null.
    MergePatch,
    /// It has directives too.
    StrategicPatch,
}

pub fn draw(menu: &Value, dish: Dish, dice: &mut Rng) -> Value {
    match menu {
        _ if menu.has("$one") => dice.choice(menu["$one"].items()).unwrap().clone(),
        Value::Object(_) => object(menu, dish, dice),
        Value::Array(items) => list(items, dish, dice),
        scalar => scalar.clone(),
    }
}

fn object(menu: &Value, dish: Dish, dice: &mut Rng) -> Value {
    let mut object = Value::object();
    let fields = object.make_object();
    for (name, choices) in menu.entries().iter() {
        let (name, is_required) = name.strip_suffix('!').map_or((name, false), |name| (name, true));
        if is_required || dice.u8(..10) < 6 {
            let field = draw(choices, dish, dice);
            if dish == Dish::StrategicPatch && choices[0].get("name!").is_some() && dice.bool() {
                let kept = field.items().iter().filter(|item| !item.has("$patch"));
                let order: Value = kept.map(|item| value!({"name": &item["name"]})).collect();
                fields.insert(format!("$setElementOrder/{name}"), order);
            }
            fields.insert(name, field);
        } else if dish != Dish::Object && dice.u8(..5) == 0 {
            fields.insert(name, Value::Null);
        }
    }
    object
}

fn list(menu: &[Value], dish: Dish, dice: &mut Rng) -> Value {
    let mut items = Vec::new();
    for choices in menu {
        if choices["$required"].is_set() {
            items.push(draw(&choices["$required"], dish, dice));
        } else if dice.u8(..10) < 6 {
            items.push(draw(choices, dish, dice));
        } else if dish == Dish::StrategicPatch && choices.get("name!").is_some() && dice.bool() {
            items.push(value!({"name": &choices["name!"], "$patch": "delete"}));
        }
    }
    dice.shuffle(&mut items);
    items.into()
}

/// One or two operations on the places of a drawn object, which the live one may not have.
pub fn json_patch(drawn: &Value, dice: &mut Rng) -> Value {
    let mut places = Vec::new();
    collect(drawn, "", &mut places);
    places.retain(|(pointer, _)| pointer != "/metadata");

    let mut operations = Vec::new();
    for _ in 0..dice.u8(1..3) {
        let Some((path, value)) = dice.choice(&places) else { break };
        let op = dice.choice(["add", "add", "add", "replace", "replace", "remove", "test"]).unwrap();
        operations.push(value!({"op": op, "path": path.as_str(), "value": *value}));
    }
    operations.into()
}

fn collect<'a>(value: &'a Value, pointer: &str, places: &mut Vec<(String, &'a Value)>) {
    let fields = value.entries().iter().map(|(name, field)| (name.replace('/', "~1"), field));
    let items = value.items().iter().enumerate().map(|(index, item)| (index.to_string(), item));
    for (step, part) in fields.chain(items).filter(|(_, part)| part.is_set()) {
        let pointer = format!("{pointer}/{step}");
        collect(part, &pointer, places);
        places.push((pointer, part));
    }
}
