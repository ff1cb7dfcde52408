use super::{SelectorError, within_limit};
use crate::Str;

/// A field selector: all of its requirements must hold. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector {
    /// The requirements, as written.
    pub requirements: Vec<FieldRequirement>,
}

/// `field=value` or `field!=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldRequirement {
    /// The field's name, such as `spec.nodeName`.
    pub field: Str,
    /// What it is compared with.
    pub value: Str,
    /// Whether the two must be equal, or must differ.
    pub equal: bool,
}

impl FieldSelector {
    /// Reads the syntax of `?fieldSelector=`, in whose values a backslash escapes `\`, `,` and `=`.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let mut escaped = false;
        let terms = text.split(|c| {
            let splits = c == ',' && !escaped;
            escaped = c == '\\' && !escaped;
            splits
        });
        let read = |term| requirement(term, text);
        let requirements: Vec<_> = terms.filter(|term| !term.is_empty()).map(read).collect::<Result<_, _>>()?;
        within_limit(requirements.len())?;
        Ok(Self { requirements })
    }

    /// The selector for one field having one value.
    pub fn equals(field: &str, value: &str) -> Self {
        Self { requirements: vec![FieldRequirement { field: field.into(), value: value.into(), equal: true }] }
    }

    /// The value that `field` must have, if the selector fixes it.
    pub fn required(&self, field: &str) -> Option<&str> {
        self.requirements.iter().find(|it| it.equal && it.field == field).map(|it| it.value.as_str())
    }

    /// Whether every object matches.
    pub fn is_everything(&self) -> bool {
        self.requirements.is_empty()
    }

    /// Whether the fields that `field` looks up match.
    pub fn matches_by<'a>(&self, field: impl Fn(&str) -> &'a str) -> bool {
        self.requirements.iter().all(|it| (field(&it.field) == it.value) == it.equal)
    }
}

fn requirement(term: &str, selector: &str) -> Result<FieldRequirement, SelectorError> {
    let refuse = |why: &str| Err(SelectorError(format!("invalid field selector: {why}")));
    let Some((field, rest)) = term.split_once('=') else {
        return Err(SelectorError(format!("invalid selector: '{selector}'; can't understand '{term}'")));
    };
    let (field, equal, escaped) = match field.strip_suffix('!') {
        Some(field) => (field, false, rest),
        None => (field, true, rest.strip_prefix('=').unwrap_or(rest)),
    };
    let mut value = Str::default();
    let mut chars = escaped.chars();
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => match chars.next() {
                Some(next @ ('\\' | ',' | '=')) => next,
                other => return refuse(&format!("invalid escape sequence: \\{}", String::from_iter(other))),
            },
            '=' => return refuse("unescaped character in value: 61 ('=' needs a backslash)"),
            other => other,
        });
    }
    Ok(FieldRequirement { field: field.into(), value, equal })
}
