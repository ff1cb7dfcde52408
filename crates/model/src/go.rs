//! Values as Go prints and reads them, for the messages, table cells and flags in which Kubernetes passes that on.

use crate::Value;

/// `strconv.ParseBool`
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// `%v` of a float, which has an exponent from a million on.
pub fn float(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) | None => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
    }
}

/// `%v`: text without quotes, `[1 2]` and `map[a:1]`.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".into(),
        Value::Bool(_) | Value::Int(_) => value.to_string(),
        Value::Float(number) => float(*number),
        Value::String(text) => text.to_string(),
        Value::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(" ")),
        Value::Object(entries) => {
            let entries: Vec<_> = entries.iter().map(|(key, entry)| format!("{key}:{}", plain(entry))).collect();
            format!("map[{}]", entries.join(" "))
        }
    }
}

/// `%T` of decoded JSON.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "<nil>",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int64",
        Value::Float(_) => "float64",
        Value::String(_) => "string",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
    }
}

/// JSON in which whatever is unsafe in HTML is escaped.
pub fn json(value: &Value) -> String {
    String::from_utf8_lossy(&crate::json::escape_like_go(&crate::json::to_vec(value))).into()
}

/// `int64(number)`. For a number that does not fit, the result depends on the processor: on x86 a `maximum` of
/// 9223372036854775807, which is 2⁶³ as a float, refuses every integer.
pub fn int(number: f64) -> i64 {
    if cfg!(target_arch = "x86_64") && number >= 2f64.powi(63) { i64::MIN } else { number as i64 }
}

/// `%q` of a list of strings: `["a" "b"]`.
pub fn quoted_list(words: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| format!("{:?}", word.as_ref())).collect();
    format!("[{}]", quoted.join(" "))
}

/// Kubernetes' aggregate of errors: one failure as it is, and several as `[one, another]`.
pub fn aggregate(failures: &[String]) -> String {
    match failures {
        [only] => only.clone(),
        several => format!("[{}]", several.join(", ")),
    }
}
