//! What Kubernetes says about a value that its type cannot hold.

use super::{ConformError, Decoder, Shape, Special, Struct};
use crate::json::type_in_messages;
use crate::{Path, Quantity, Str, Value};

/// A type error on its way up from the value. Each enclosing field adds its name.
pub(super) struct Mismatch {
    path: String,
    problem: Problem,
    /// The name of the Go type that has the innermost field.
    holder: Str,
    /// From the innermost outwards.
    fields: Vec<Str>,
}

enum Problem {
    Said(String),
    Unmarshal { found: String, wanted: String },
}

impl Mismatch {
    pub(super) fn saying(path: &Path<'_>, problem: String) -> Box<Self> {
        Self::new(path, Problem::Said(problem))
    }

    fn new(path: &Path<'_>, problem: Problem) -> Box<Self> {
        Box::new(Self { path: path.to_string(), problem, holder: Str::default(), fields: Vec::new() })
    }

    #[cold]
    pub(super) fn of(decoder: Decoder, shape: &Shape, value: &Value, path: &Path<'_>) -> Box<Self> {
        if let Some(problem) = misspelling(shape, value) {
            return Self::saying(path, problem);
        }
        if decoder == Decoder::Converter && !matches!(shape, Shape::Special(_)) {
            return Self::saying(path, inconvertible(shape, value));
        }

        let wanted = go_type(shape);
        let found = match value {
            Value::Int(number) if wanted.starts_with("int") => format!("number {number}"),
            Value::Float(number) if wanted.starts_with("int") => format!("number {number:?}"),
            other => type_in_messages(other).to_owned(),
        };
        Self::new(path, Problem::Unmarshal { found, wanted })
    }

    /// Notes that the value lies in or below a field of this type.
    pub(super) fn within(mut self: Box<Self>, holder: &Struct, field: &str) -> Box<Self> {
        if self.fields.is_empty() {
            self.holder = holder.name.rsplit('.').next().unwrap_or_default().into();
        }
        self.fields.push(field.into());
        self
    }

    pub(super) fn into_error(self) -> ConformError {
        let Self { path, problem, holder, mut fields } = self;
        fields.reverse();
        let place =
            if fields.is_empty() { "value".into() } else { format!("struct field {holder}.{}", fields.join(".")) };

        let problem = match problem {
            Problem::Said(problem) => problem,
            Problem::Unmarshal { found, wanted } => {
                format!("json: cannot unmarshal {found} into Go {place} of type {wanted}")
            }
        };
        ConformError { path, problem }
    }
}

/// Where the seconds end in a time of RFC 3339.
const SECONDS_END: usize = "2006-01-02T15:04:05".len();

/// Why a type that reads its own text refuses this. Bytes are not quoted back, as they may be a secret.
fn misspelling(shape: &Shape, value: &Value) -> Option<String> {
    let unparsed = |text, layout| Some(format!("parsing time {text:?} as {layout:?}: cannot parse it"));
    match (shape, value.as_str()) {
        (Shape::Special(Special::Quantity), text) => Some(Quantity::parse(text.unwrap_or("")).err()?.to_string()),
        (Shape::Special(Special::Time), Some(text)) => unparsed(text, "2006-01-02T15:04:05Z07:00"),
        (Shape::Special(Special::MicroTime), Some(text)) => {
            let layout = "2006-01-02T15:04:05.000000Z07:00";
            // JavaScript's dates have three decimals, and most others none.
            match text.get(SECONDS_END..).filter(|_| crate::time::Moment::parse(text).is_some()) {
                Some(rest) if rest.bytes().skip(1).take_while(u8::is_ascii_digit).count() < 6 => {
                    Some(format!("parsing time {text:?} as {layout:?}: cannot parse {rest:?} as \".000000\""))
                }
                _ => unparsed(text, layout),
            }
        }
        (Shape::Special(Special::Duration), Some(text)) => Some(format!("time: invalid duration {text:?}")),
        (Shape::Bytes, Some(text)) => {
            let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte);
            let at = text.bytes().position(|byte| !is_digit(byte)).unwrap_or(text.len() / 4 * 4);
            Some(format!("illegal base64 data at input byte {at}"))
        }
        _ => None,
    }
}

/// The words of Kubernetes' converter from unstructured objects.
fn inconvertible(shape: &Shape, value: &Value) -> String {
    let found = match value {
        Value::Int(_) => "int64",
        Value::Float(_) => "float64",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
        other => type_in_messages(other),
    };
    match (shape, value) {
        (Shape::Struct(_), _) => format!("cannot restore struct from: {found}"),
        (Shape::Map(_), _) => format!("cannot restore map from {found}"),
        (Shape::List(_) | Shape::Bytes, _) => format!("cannot restore slice from {found}"),
        (Shape::String, Value::Int(_)) | (Shape::Int32 | Shape::Int64, Value::Int(_) | Value::Float(_)) => {
            format!("cannot convert {found} to {}", go_type(shape))
        }
        _ => format!("unrecognized type: {}", go_type(shape)),
    }
}

/// The Go type behind a shape. The table does not know the names of types that are only text, such as `v1.PullPolicy`.
fn go_type(shape: &Shape) -> String {
    match shape {
        Shape::Bool => "bool".into(),
        Shape::Int32 | Shape::Special(Special::IntOrString) => "int32".into(),
        Shape::Int64 => "int64".into(),
        Shape::Float => "float64".into(),
        Shape::Bytes => "[]uint8".into(),
        Shape::String | Shape::Special(Special::Time | Special::MicroTime | Special::Duration) => "string".into(),
        Shape::Special(Special::SchemaOrArray | Special::SchemaOrBool | Special::SchemaOrStringArray) => {
            "v1.JSONSchemaProps".into()
        }
        Shape::Any | Shape::Special(_) => "interface {}".into(),
        Shape::List(list) => format!("[]{}", go_type(&list.item)),
        Shape::Map(map) if matches!(map.value, Shape::Special(Special::Quantity)) => "v1.ResourceList".into(),
        Shape::Map(map) => format!("map[string]{}", go_type(&map.value)),
        Shape::Struct(declared) => match declared.name.rmatch_indices('.').nth(1) {
            Some((dot, _)) => declared.name[dot + 1..].into(),
            None => "struct".into(),
        },
    }
}
