//! The small languages.

use roadstead_model::cel::{Bindings, Budget, Environment, Type};
use roadstead_model::jsonpath::JsonPath;
use roadstead_model::{FieldSelector, PageToken, Quantity, Selector, json, yaml};

use crate::{document, halves};

fn text(input: &[u8]) -> Option<&str> {
    std::str::from_utf8(input).ok()
}

pub fn label_selector(input: &[u8]) -> Option<()> {
    let selector = Selector::parse(text(input)?).ok()?;
    selector.matches_by(|_| Some("7"));
    let written = selector.to_string();
    assert_eq!(Selector::parse(&written).ok().map(|again| again.to_string()), Some(written));
    Some(())
}

pub fn field_selector(input: &[u8]) -> Option<()> {
    FieldSelector::parse(text(input)?).ok()?.matches_by(|_| "web");
    Some(())
}

pub fn quantity(input: &[u8]) -> Option<()> {
    let (a, b) = halves(input)?;
    let (a, b) = (Quantity::parse(text(a)?).ok()?, Quantity::parse(text(b)?).ok()?);
    assert_eq!(Quantity::parse(&a.to_string()).ok(), Some(a));
    for result in [a + b, a - b, a.round_to_millis()] {
        _ = (result.to_string(), result.units(), result.millis(), result.as_int(), result.as_float());
    }
    assert_eq!(a.cmp(&b), b.cmp(&a).reverse());
    Some(())
}

pub fn json_path(input: &[u8]) -> Option<()> {
    let (path, object) = halves(input)?;
    JsonPath::parse(text(path)?).ok()?.find(&document(object)?);
    Some(())
}

pub fn page_token(input: &[u8]) -> Option<()> {
    let token = PageToken::decode(text(input)?).ok()?;
    assert_eq!(PageToken::decode(&token.encode()).ok(), Some(token));
    Some(())
}

pub fn yaml(input: &[u8]) -> Option<()> {
    // Through JSON first, as every stored object goes, where `1.0` becomes `1`.
    let value = document(&json::to_vec(&yaml::parse(input).ok()?.value))?;
    let again = yaml::parse(&yaml::to_vec(&value)).expect("our own YAML reads back").value;
    assert_eq!(again.to_string(), value.to_string());
    Some(())
}

pub fn cel(input: &[u8]) -> Option<()> {
    let (source, object) = halves(input)?;
    let environment = Environment::new().with("self", Type::Dyn).for_devices().with_list_extensions();
    let (program, object) = (environment.compile(text(source)?).ok()?, document(object)?);
    program.estimated_cost();
    program.evaluate(&Bindings::new().with("self", &object), &mut Budget::new(Budget::CALL / 10)).ok().map(drop)
}
