use super::{SelectorError, within_limit};
use crate::{Str, jsonpath};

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

impl FieldRequirement {
    /// Whether the field is a JSONPath, and not one of the kind's selectable fields.
    pub fn is_path(&self) -> bool {
        self.field.starts_with('.')
    }
}

impl FieldSelector {
    /// Reads the syntax of `?fieldSelector=`, in whose values a backslash escapes `\`, `,` and `=`. A field that
    /// begins with a dot is a JSONPath, which may have those characters in its brackets.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let (mut requirements, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let (term, sign) = first_term(rest);
            if !term.is_empty() {
                requirements.push(requirement(term, sign, text)?);
                within_limit(requirements.len())?;
            }
            rest = rest.get(term.len() + 1..).unwrap_or_default();
        }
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

    /// Removes and returns the requirements whose field is a JSONPath.
    pub fn take_paths(&mut self) -> Vec<FieldRequirement> {
        self.requirements.extract_if(.., |it| it.is_path()).collect()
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

/// The text up to the comma that ends its first requirement, and the position of that requirement's `=`.
fn first_term(text: &str) -> (&str, Option<usize>) {
    let end_of_path = || jsonpath::outermost(text).find(|(_, c)| matches!(c, '=' | ',')).map(|(at, _)| at);
    let path_length = if text.starts_with('.') { end_of_path().unwrap_or(0) } else { 0 };
    let mut escaped = false;
    let comma = text[path_length..].find(|c| {
        let splits = c == ',' && !escaped;
        escaped = c == '\\' && !escaped;
        splits
    });
    let term = &text[..comma.map_or(text.len(), |at| path_length + at)];
    (term, term[path_length..].find('=').map(|at| path_length + at))
}

fn requirement(term: &str, sign: Option<usize>, selector: &str) -> Result<FieldRequirement, SelectorError> {
    let refuse = |why: &str| Err(SelectorError(format!("invalid field selector: {why}")));
    let Some((field, rest)) = sign.map(|at| (&term[..at], &term[at + 1..])) else {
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
