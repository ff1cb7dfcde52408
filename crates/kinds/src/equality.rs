//! Equality as the rules about immutable fields see it.

use roadstead_model::Value;

/// The fields whose entries, or whose own value, are quantities.
const QUANTITIES: [&str; 6] = ["capacity", "divisor", "limits", "overhead", "requests", "sizeLimit"];

/// Whether two parts of canonical objects are equal, counting `1Ki` and `1024` as the same amount.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    same_within(a, b, false)
}

fn same_within(a: &Value, b: &Value, in_quantity: bool) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().zip(b.iter()).all(|((name, a), (other, b))| {
                    name == other && same_within(a, b, in_quantity || QUANTITIES.contains(&name))
                })
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        _ => a == b || (in_quantity && a.as_quantity().is_some_and(|amount| b.as_quantity() == Some(amount))),
    }
}
