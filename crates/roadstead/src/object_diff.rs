//! Two versions of an object as a unified diff of their YAML, fit for a terminal and for a CI log.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use roadstead_kinds::core::secret::is_copy_of_values;
use roadstead_model::{Value, yaml};
use similar::TextDiff;

use crate::terminal::printable;

/// The fields of `metadata` that the server fills in, and that would differ in every diff.
const BOOKKEEPING: [&str; 5] = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];

/// Annotations that nobody edits. The first repeats the whole object, a Secret's values included.
const NOISY_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];

/// The fields that hold a Secret's values.
pub const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];

/// After this long the search settles for a diff that is right, but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const CYAN: &str = "\x1b[36m";
const RESET: &str = "\x1b[0m";

/// The lines of the diff, with `name` in its two headers. A null stands for an object that does not exist.
///
/// Status and bookkeeping are left out, so there are no lines if nothing else differs. A Secret's values are masked.
pub fn unified(name: &str, before: &Value, after: &Value) -> Vec<String> {
    let mut before = without_noise(before);
    let mut after = without_noise(after);
    if is_secret(&before) || is_secret(&after) {
        mask(&mut before, &mut after);
    }

    let name = printable(name);
    let side = |object: &Value| match object {
        Value::Null => ("/dev/null", String::new()),
        object => (name.as_str(), String::from_utf8_lossy(&yaml::to_vec(object)).into_owned()),
    };
    let (from, before) = side(&before);
    let (to, after) = side(&after);
    let diff = TextDiff::configure().timeout(SEARCH_TIME).diff_lines(before.as_str(), after.as_str());
    diff.unified_diff().header(from, to).to_string().lines().map(String::from).collect()
}

/// Prints the lines of diffs, and comments that begin with `#`. They are coloured on a terminal, unless `NO_COLOR` is set.
pub fn print(lines: &[String]) {
    let text = render(lines, wants_colour());
    // Nobody needs to be reading.
    std::io::stdout().write_all(text.as_bytes()).ok();
}

/// Whether this is a Secret of Kubernetes, and no custom kind of that name.
pub fn is_secret(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

fn wants_colour() -> bool {
    let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    std::io::stdout().is_terminal() && !is_declined && !is_dumb
}

fn render(lines: &[String], is_coloured: bool) -> String {
    let mut text = String::new();
    for line in lines {
        let line = printable(line);
        match colour_of(&line).filter(|_| is_coloured) {
            Some(colour) => text.extend([colour, &line, RESET, "\n"]),
            None => text.extend([&line, "\n"]),
        }
    }
    text
}

/// An object's YAML is a mapping, so none of its lines can pass for a header.
fn colour_of(line: &str) -> Option<&'static str> {
    let colours = [("--- ", BOLD), ("+++ ", BOLD), ("#", BOLD), ("@@", CYAN), ("-", RED), ("+", GREEN)];
    colours.into_iter().find(|(start, _)| line.starts_with(start)).map(|(_, colour)| colour)
}

fn without_noise(object: &Value) -> Value {
    let mut object = object.clone();
    if object.is_null() {
        return object;
    }
    object.take("status");
    for annotation in NOISY_ANNOTATIONS {
        object.remove_annotation(annotation);
    }
    let metadata = object.entry("metadata").make_object();
    metadata.retain(|name, value| !(BOOKKEEPING.contains(&name) || (name == "annotations" && value.is_zero())));
    object
}

/// Hides the values of two versions of a Secret, and still shows which of them differ. The masks are kubectl's.
fn mask(before: &mut Value, after: &mut Value) {
    let old = before.clone();
    mask_side(before, after, "*** (before)");
    mask_side(after, &old, "*** (after)");
}

fn mask_side(secret: &mut Value, other: &Value, changed: &str) {
    let hide = |value: &mut Value, other: &Value| {
        *value = if other.is_null() || other == value { "***" } else { changed }.into();
    };
    for field in SECRET_FIELDS {
        match secret.get_mut(field) {
            Some(Value::Object(values)) => values.iter_mut().for_each(|(key, value)| hide(value, &other[field][key])),
            Some(malformed) => hide(malformed, &other[field]),
            None => {}
        }
    }

    // Other tools than kubectl also keep a copy of what they applied in an annotation.
    let Some(Value::Object(annotations)) = secret.at_mut("metadata.annotations") else { return };
    for (key, value) in annotations.iter_mut() {
        if is_copy_of_values(key, value.str()) {
            hide(value, &other.at("metadata.annotations")[key]);
        }
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    fn object(kind: &str, metadata: Value, data: Value) -> Value {
        value!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data})
    }

    #[test]
    fn a_change_is_shown_without_status_and_bookkeeping() {
        let before = object("ConfigMap", value!({"name": "a", "uid": "u"}), value!({"mode": "slow"}));
        let mut after = object("ConfigMap", value!({"name": "a", "resourceVersion": "2"}), value!({"mode": "slow"}));
        after.set("status.phase", "Active");
        after.set_annotation(NOISY_ANNOTATIONS[0], "{}");
        assert!(unified("configmap/a", &before, &after).is_empty());

        after.set("data.mode", "fast");
        let lines = unified("configmap/a", &before, &after);
        assert_eq!(lines[..2], ["--- configmap/a", "+++ configmap/a"]);
        assert_eq!(lines[5..7], ["-  mode: slow", "+  mode: fast"]);
        assert_eq!(unified("configmap/a", &before, &Value::Null)[1], "+++ /dev/null");
    }

    #[test]
    fn a_secret_shows_which_values_differ_and_none_of_them() {
        let secret = |password: &str| {
            let mut secret = object("Secret", value!({"name": "db"}), value!({"password": password, "user": "hidden"}));
            let copy = secret.to_string();
            secret.set_annotation(NOISY_ANNOTATIONS[0], &copy);
            secret.set_annotation("example.com/original", &copy);
            secret
        };
        let text = unified("secret/db", &secret("hidden-1"), &secret("hidden-2")).join("\n");
        assert!(
            text.contains("-  password: \"*** (before)\"\n+  password: \"*** (after)\"\n   user: \"***\""),
            "{text}"
        );
        assert!(!text.contains("hidden"), "{text}");
        assert!(!unified("secret/db", &Value::Null, &secret("hidden-1")).concat().contains("hidden"));
    }

    #[test]
    fn only_our_own_colours_reach_the_terminal() {
        let lines = ["+a\x1b[2J".to_owned(), " b".to_owned()];
        assert_eq!(render(&lines, true), "\x1b[32m+a\\u{1b}[2J\x1b[0m\n b\n");
        assert_eq!(render(&lines, false), "+a\\u{1b}[2J\n b\n");
    }
}
