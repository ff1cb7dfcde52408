//! The JSON inside an annotation, described as data that serves for both writing and reading.

use roadstead_model::{Value, json, time};

/// The type of a value in an annotation.
#[derive(Clone, Copy)]
pub(super) enum AnnotationType {
    Text,
    Int,
    /// An integer of 64 bits.
    Long,
    Quantity,
    Time,
    Labels,
    List(&'static AnnotationType),
    Record(&'static [AnnotationField]),
}

/// One field of a record in an annotation.
pub(super) struct AnnotationField {
    /// Its name in the annotation.
    name: &'static str,
    /// Its dotted path in v2.
    path: &'static str,
    form: AnnotationType,
    /// The JSON that stands for its absence, unless it is simply left out.
    absent: Option<&'static str>,
}

pub(super) const fn mapped(
    name: &'static str,
    path: &'static str,
    form: AnnotationType,
    absent: Option<&'static str>,
) -> AnnotationField {
    AnnotationField { name, path, form, absent }
}

impl AnnotationType {
    /// The annotation for a part of a v2 object, byte for byte as Kubernetes writes it.
    pub(super) fn encode(self, value: &Value) -> String {
        let mut out = Vec::new();
        self.write(value, &mut out);
        let mut text = String::from_utf8_lossy(&out).into_owned();
        for special in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
            if text.contains(special) {
                text = text.replace(special, &format!("\\u{:04x}", u32::from(special)));
            }
        }
        text
    }

    /// The part of a v2 object that an annotation holds. One that is malformed holds nothing, as in Kubernetes.
    pub(super) fn decode(self, annotation: &str) -> Value {
        json::parse(annotation.as_bytes()).ok().and_then(|parsed| self.read(&parsed.value)).unwrap_or_default()
    }

    fn write(self, value: &Value, out: &mut Vec<u8>) {
        let separate = |out: &mut Vec<u8>| {
            if !matches!(out.last(), Some(b'[' | b'{')) {
                out.push(b',');
            }
        };
        match self {
            Self::List(form) => {
                out.push(b'[');
                for item in value.items() {
                    separate(out);
                    form.write(item, out);
                }
                out.push(b']');
            }
            Self::Record(fields) => {
                out.push(b'{');
                for AnnotationField { name, path, form, absent } in fields {
                    if absent.is_none() && !value.has(path) {
                        continue;
                    }
                    separate(out);
                    json::write_string(name, out);
                    out.push(b':');
                    match absent {
                        Some(stand_in) if !value.has(path) => out.extend(stand_in.bytes()),
                        _ => form.write(value.at(path), out),
                    }
                }
                out.push(b'}');
            }
            _ => json::write(value, out),
        }
    }

    /// `None` for a value of the wrong type.
    fn read(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::Record(fields), Value::Object(_) | Value::Null) => {
                let mut record = Value::object();
                for AnnotationField { name, path, form, .. } in fields {
                    // People write the behavior annotation by hand with the names that v2 has, which differ in case.
                    let given =
                        value.entries().iter().find(|(key, given)| key.eq_ignore_ascii_case(name) && given.is_set());
                    if let Some((_, given)) = given {
                        record.set(path, form.read(given)?);
                    }
                }
                Some(record)
            }
            (Self::List(form), Value::Array(items)) => items.iter().map(|item| form.read(item)).collect(),
            (Self::Text, Value::String(_)) | (Self::Long, Value::Int(_)) => Some(value.clone()),
            (Self::Int, Value::Int(number)) => i32::try_from(*number).ok().map(Value::from),
            (Self::Quantity, _) => value.as_quantity().map(Value::from),
            (Self::Time, Value::String(text)) => time::parse(text).map(Value::from),
            (Self::Labels, Value::Object(labels)) => {
                labels.values().all(|label| label.as_str().is_some()).then(|| value.clone())
            }
            _ => None,
        }
    }
}
