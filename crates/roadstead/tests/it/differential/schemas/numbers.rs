//! Each type with formats and bounds that do and do not fit it, and values at the edges of their ranges.

use super::{CRDS, Pair, crd, object, read, verdict, version};
use crate::harness::{Value, value};

const SCHEMAS: &str = "
- {type: integer}
- {type: integer, format: int32}
- {type: integer, format: int64}
- {type: integer, format: uint32}
- {type: integer, format: date}
- {type: integer, format: int32, minimum: -3000000000, maximum: 3000000000}
- {type: integer, minimum: 0.5, maximum: 2.5, multipleOf: 1.5}
- {type: integer, format: int64, maximum: 9223372036854775807}
- {type: integer, anyOf: [{format: int32}]}
- {type: number, format: float}
- {type: number, format: double}
- {type: number, format: int32}
- {type: number, format: float, maximum: 1.0e+39}
- {type: string, format: int32}
- {type: string, format: k8s-short-name}
- {type: string, format: k8s-long-name}
- {type: boolean, format: date}
- {type: object, format: date}
- {x-kubernetes-int-or-string: true, format: int32}
- {type: array, x-kubernetes-list-type: set, items: {type: object, x-kubernetes-map-type: atomic}}
- {type: array, x-kubernetes-list-type: set, items: {type: array, items: {type: integer}}}
";

const VALUES: &str =
    "[2, 3, 2.5, 2147483647, 2147483648, -2147483649, 1.0e+19, 3.4e+38, 3.5e+38, a, a.b, A, true, {}, []]";

pub(super) fn compare(pair: &mut Pair) {
    let mut fields = Value::object();
    for (number, schema) in read(SCHEMAS).items().iter().enumerate() {
        fields.set(&format!("f{number}"), schema);
        let mut defaulted = schema.clone();
        defaulted.set("default", 3_000_000_000_i64);
        for schema in [schema, &defaulted] {
            let defined = crd("Sketch", &version(value!({"spec": schema})));
            pair.compare(format_args!("defining {schema}"), |client| {
                verdict(client.post(&format!("{CRDS}?dryRun=All"), &defined))
            });
        }
    }

    let path = pair.define("Gauge", &version(fields.clone())) + "?dryRun=All";
    for (name, schema) in fields.entries().iter() {
        for value in read(VALUES).items() {
            let gauge = object("Gauge", value!({(name): value}));
            pair.compare(format_args!("{value} for {schema}"), |client| verdict(client.post(&path, &gauge)));
        }
    }
}
