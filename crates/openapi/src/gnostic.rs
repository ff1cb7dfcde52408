//! An OpenAPI v2 document as the protobuf messages of gnostic's `openapi.v2`, the only form in which client-go reads it.

use roadstead_model::protobuf::wire::{write_bytes, write_double, write_int, write_nested};
use roadstead_model::{Value, yaml};

/// Encodes what [`v2`](crate::v2) returns.
pub fn v2_protobuf(document: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    DOCUMENT.write(document, &mut out);
    out
}

/// A message that stands for a JSON object.
struct Message {
    /// JSON name, field number and form.
    fields: &'static [(&'static str, u32, Encoding)],
    /// The number of the field that holds the `x-` keys.
    extensions: u32,
}

/// How a JSON value becomes a field.
enum Encoding {
    Text,
    /// An integer or a boolean.
    Int,
    Double,
    /// Any value, as YAML text inside a message.
    Yaml,
    Object(&'static Message),
    /// One field for each item of a list.
    Each(&'static Encoding),
    /// One field for each entry of an object, holding its name and its value.
    Named(&'static Encoding),
    /// A message whose field of that number holds the value.
    In(u32, &'static Encoding),
    /// One of several forms, chosen by the value.
    Choice(fn(&Value) -> &'static Encoding),
}

use Encoding::{Choice, Double, Each, In, Int, Named, Object, Text, Yaml};

static DOCUMENT: Message = Message {
    fields: &[
        ("swagger", 1, Text),
        ("info", 2, Object(&INFO)),
        ("paths", 8, In(2, &Named(&Object(&PATH_ITEM)))),
        ("definitions", 9, In(1, &Named(&Object(&SCHEMA)))),
        ("security", 12, Each(&In(1, &Named(&In(1, &Each(&Text)))))),
        ("securityDefinitions", 13, In(1, &Named(&In(2, &Object(&API_KEY))))),
    ],
    extensions: 16,
};

static INFO: Message = Message { fields: &[("title", 1, Text), ("version", 2, Text)], extensions: 7 };

static API_KEY: Message = Message {
    fields: &[("type", 1, Text), ("name", 2, Text), ("in", 3, Text), ("description", 4, Text)],
    extensions: 5,
};

static PATH_ITEM: Message = Message {
    fields: &[
        ("get", 2, Object(&OPERATION)),
        ("put", 3, Object(&OPERATION)),
        ("post", 4, Object(&OPERATION)),
        ("delete", 5, Object(&OPERATION)),
        ("options", 6, Object(&OPERATION)),
        ("head", 7, Object(&OPERATION)),
        ("patch", 8, Object(&OPERATION)),
        ("parameters", 9, Each(&In(1, &Choice(parameter)))),
    ],
    extensions: 10,
};

static OPERATION: Message = Message {
    fields: &[
        ("tags", 1, Each(&Text)),
        ("operationId", 5, Text),
        ("produces", 6, Each(&Text)),
        ("consumes", 7, Each(&Text)),
        ("parameters", 8, Each(&In(1, &Choice(parameter)))),
        ("responses", 9, In(1, &Named(&In(1, &Object(&RESPONSE))))),
        ("schemes", 10, Each(&Text)),
    ],
    extensions: 13,
};

static RESPONSE: Message =
    Message { fields: &[("description", 1, Text), ("schema", 2, In(1, &Object(&SCHEMA)))], extensions: 5 };

fn parameter(parameter: &Value) -> &'static Encoding {
    static BODY: Encoding = In(
        1,
        &Object(&Message {
            fields: &[("name", 2, Text), ("in", 3, Text), ("required", 4, Int), ("schema", 5, Object(&SCHEMA))],
            extensions: 6,
        }),
    );
    static QUERY: Message = Message {
        fields: &[("in", 2, Text), ("description", 3, Text), ("name", 4, Text), ("type", 6, Text)],
        extensions: 23,
    };
    static PATH: Message = Message {
        fields: &[
            ("required", 1, Int),
            ("in", 2, Text),
            ("description", 3, Text),
            ("name", 4, Text),
            ("type", 5, Text),
        ],
        extensions: 22,
    };
    static OTHERS: [Encoding; 2] = [In(2, &In(3, &Object(&QUERY))), In(2, &In(4, &Object(&PATH)))];
    match parameter["in"].str() {
        "body" => &BODY,
        place => &OTHERS[usize::from(place == "path")],
    }
}

static SCHEMA: Message = Message {
    fields: &[
        ("$ref", 1, Text),
        ("format", 2, Text),
        ("title", 3, Text),
        ("description", 4, Text),
        ("multipleOf", 6, Double),
        ("maximum", 7, Double),
        ("exclusiveMaximum", 8, Int),
        ("minimum", 9, Double),
        ("exclusiveMinimum", 10, Int),
        ("maxLength", 11, Int),
        ("minLength", 12, Int),
        ("pattern", 13, Text),
        ("maxItems", 14, Int),
        ("minItems", 15, Int),
        ("uniqueItems", 16, Int),
        ("maxProperties", 17, Int),
        ("minProperties", 18, Int),
        ("required", 19, Each(&Text)),
        ("enum", 20, Each(&Yaml)),
        ("additionalProperties", 21, Choice(additional_properties)),
        ("type", 22, In(1, &Text)),
        ("items", 23, In(1, &Object(&SCHEMA))),
        ("properties", 25, In(1, &Named(&Object(&SCHEMA)))),
        ("externalDocs", 29, Object(&EXTERNAL_DOCS)),
        ("example", 30, Yaml),
    ],
    extensions: 31,
};

static EXTERNAL_DOCS: Message = Message { fields: &[("description", 1, Text), ("url", 2, Text)], extensions: 3 };

fn additional_properties(value: &Value) -> &'static Encoding {
    static SCHEMA_OR_BOOL: [Encoding; 2] = [In(1, &Object(&SCHEMA)), In(2, &Int)];
    &SCHEMA_OR_BOOL[usize::from(value.as_bool().is_some())]
}

impl Message {
    fn write(&self, object: &Value, out: &mut Vec<u8>) {
        for (name, number, form) in self.fields {
            if let Some(value) = object.get(name) {
                form.write(*number, value, out);
            }
        }
        for entry in object.entries().iter().filter(|(name, _)| name.starts_with("x-")) {
            Yaml.write_named(self.extensions, entry, out);
        }
    }
}

impl Encoding {
    fn write(&self, number: u32, value: &Value, out: &mut Vec<u8>) {
        match self {
            Text => write_bytes(number, value.str(), out),
            Int => write_int(number, value.as_int().unwrap_or(value.is_true().into()), out),
            Double => write_double(number, value.as_float().unwrap_or_default(), out),
            Yaml => write_nested(number, out, |out| write_bytes(2, yaml::to_vec(value), out)),
            Object(message) => write_nested(number, out, |out| message.write(value, out)),
            Each(form) => value.items().iter().for_each(|item| form.write(number, item, out)),
            Named(form) => value.entries().iter().for_each(|entry| form.write_named(number, entry, out)),
            In(inner, form) => write_nested(number, out, |out| form.write(*inner, value, out)),
            Choice(choose) => choose(value).write(number, value, out),
        }
    }

    fn write_named(&self, number: u32, (name, value): (&str, &Value), out: &mut Vec<u8>) {
        write_nested(number, out, |out| {
            write_bytes(1, name, out);
            self.write(2, value, out);
        });
    }
}
