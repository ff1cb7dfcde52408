//! Paths into a schema, as a rule's `fieldPath` and a selectable field write them: `.spec.ports['a.b']`.

use roadstead_model::Value;

/// The schema of the field that the path names.
pub(in crate::apiextensions) fn follow<'a>(mut schema: &'a Value, mut path: &str) -> Option<&'a Value> {
    while !path.is_empty() {
        let name;
        (name, path) = match path.strip_prefix('.') {
            Some(rest) => {
                let (name, rest) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
                (Some(name).filter(|name| !name.is_empty())?.to_owned(), rest)
            }
            None => quoted(path.strip_prefix("['")?)?,
        };
        schema = match (&schema["properties"], &schema["additionalProperties"]) {
            (Value::Object(properties), _) => properties.get(&name)?,
            (_, Value::Null) => return None,
            (_, values) => values,
        };
    }
    Some(schema)
}

/// The name up to the closing `']`, and what follows that.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut name = String::new();
    let mut letters = text.chars();
    loop {
        match letters.next()? {
            '\'' => return Some((name, letters.as_str().strip_prefix(']')?)),
            '\\' => name.push(letters.next()?),
            letter => name.push(letter),
        }
    }
}
