use super::{MAX_OPERATIONS, json, merge, strategic};
use crate::json::MAX_DEPTH;
use crate::{Status, Value, schema, value};

/// Patches `target` and compares the result, or the code of the refusal.
#[track_caller]
fn check(
    how: fn(&mut Value, Value) -> Result<(), Status>,
    mut target: Value,
    patch: Value,
    expected: Result<Value, u16>,
) {
    assert_eq!(how(&mut target, patch).map(|()| target).map_err(|status| status.code), expected);
}

fn merged(target: &mut Value, patch: Value) -> Result<(), Status> {
    merge(target, patch);
    Ok(())
}

fn container(target: &mut Value, patch: Value) -> Result<(), Status> {
    strategic(&schema::builtin("io.k8s.api.core.v1.Container").unwrap(), target, patch)
}

fn metadata(target: &mut Value, patch: Value) -> Result<(), Status> {
    strategic(&schema::builtin("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta").unwrap(), target, patch)
}

/// A variable for each letter. A capital deletes that of its small letter.
fn variables(names: &str) -> Value {
    let variable = |name: char| value!({"name": name.to_lowercase().to_string(), "$patch": name.is_uppercase().then_some("delete")});
    names.chars().map(variable).collect()
}

#[test]
fn a_merge_patch_deletes_by_null_and_replaces_lists() {
    let target = || value!({"a": {"b": 1, "c": 2}, "d": [1, 2]});
    check(
        merged,
        target(),
        value!({"a": {"b": null, "e": 3}, "d": [3]}),
        Ok(value!({"a": {"c": 2, "e": 3}, "d": [3]})),
    );
    check(merged, target(), value!({"a": null, "d": {"x": {"y": null}}}), Ok(value!({"d": {"x": {}}})));
    check(merged, target(), value!([null]), Ok(value!([null])));
}

#[test]
fn json_patch_indexes_count_from_either_end() {
    for (op, index, expected) in [
        ("add", "0", Ok(value!([9, 1, 2]))),
        ("add", "2", Ok(value!([1, 2, 9]))),
        ("add", "-", Ok(value!([1, 2, 9]))),
        ("add", "-1", Ok(value!([1, 2, 9]))),
        ("add", "-3", Ok(value!([9, 1, 2]))),
        ("add", "3", Err(422)),
        ("add", "-4", Err(422)),
        ("remove", "-1", Ok(value!([1]))),
        ("remove", "-", Err(422)),
        ("replace", "-2", Ok(value!([9, 2]))),
        ("replace", "2", Err(422)),
        ("test", "0", Err(422)),
    ] {
        check(json, value!([1, 2]), value!([{"op": op, "path": format!("/{index}"), "value": 9}]), expected);
    }
}

#[test]
fn json_patch_reads_a_missing_field_as_null() {
    let run = |operation, expected| check(json, value!({"a/b": 1}), Value::Array(vec![operation]), expected);
    run(value!({"op": "test", "path": "/x", "value": null}), Ok(value!({"a/b": 1})));
    run(value!({"op": "test", "path": "/a~1b", "value": 1}), Ok(value!({"a/b": 1})));
    run(value!({"op": "test", "path": "/a~1b", "value": 1.0}), Err(422));
    run(value!({"op": "replace", "path": "/x", "value": 2}), Ok(value!({"a/b": 1, "x": 2})));
    run(value!({"op": "copy", "from": "/y", "path": "/x"}), Ok(value!({"a/b": 1, "x": null})));
    run(value!({"op": "move", "from": "/a~1b", "path": "/~01"}), Ok(value!({"~1": 1})));
    run(value!({"op": "move", "from": "/y", "path": "/x"}), Err(422));
    run(value!({"op": "remove", "path": "/x"}), Err(422));
    run(value!({"op": "test", "path": "/x/y", "value": null}), Err(422));
    run(value!({"op": "frob", "path": "/x"}), Err(422));
    run(value!({"op": "add", "path": 5}), Err(400));
}

#[test]
fn stray_members_of_a_json_patch_are_named() {
    let patch = value!([{"op": "remove", "path": "/a"}, {"op": "add", "path": "/a", "valeu": 1}]);
    assert_eq!(super::unknown_members(&patch), ["[1].valeu"]);
}

#[test]
fn json_patch_is_bounded_in_length_growth_depth_and_work() {
    let repeat = |operations: Value, times| operations.items().iter().cycle().take(times).collect::<Value>();
    check(json, value!({}), repeat(value!([{"op": "test", "path": "/a"}]), MAX_OPERATIONS + 1), Err(413));
    check(json, value!({"a": ["text"]}), repeat(value!([{"op": "copy", "from": "/a", "path": "/a/-"}]), 40), Err(422));
    let wrap = value!([
        {"op": "add", "path": "/b", "value": {}},
        {"op": "move", "from": "/a", "path": "/b/a"},
        {"op": "move", "from": "/b", "path": "/a"},
    ]);
    check(json, value!({"a": 1}), repeat(wrap, 3 * MAX_DEPTH), Err(422));
    let rotate = repeat(value!([{"op": "move", "from": "/-1", "path": "/-"}]), MAX_OPERATIONS);
    check(json, repeat(value!([0]), 100_000), rotate, Err(413));
}

#[test]
fn merged_lists_have_the_order_that_kubernetes_gives_them() {
    for (live, patch, order, expected) in [
        ("abc", "x", None, "xabc"),
        ("abc", "cx", None, "abcx"),
        ("abc", "ca", None, "bca"),
        ("abc", "Bx", None, "xac"),
        ("aba", "A", None, "b"),
        ("abc", "", Some("ca"), "bca"),
        ("abs", "x", Some("abx"), "abxs"),
        ("abs", "xB", Some("ax"), "asx"),
    ] {
        let patch = value!({"env": variables(patch), "$setElementOrder/env": order.map(variables)});
        check(container, value!({"env": variables(live)}), patch, Ok(value!({"env": variables(expected)})));
    }
}

#[test]
fn directives_replace_delete_and_retain() {
    let target = || value!({"labels": {"a": "1", "b": "2"}, "finalizers": ["x", "y"]});
    for (patch, path, expected) in [
        (value!({"labels": {"$patch": "replace", "c": "3"}}), "labels", value!({"c": "3"})),
        (value!({"labels": {"$patch": "delete"}}), "labels", value!({})),
        (value!({"labels": {"$retainKeys": ["a", "c"], "c": "3"}}), "labels", value!({"a": "1", "c": "3"})),
        (value!({"annotations": {"$patch": "replace", "c": "3"}}), "annotations", value!(null)),
        (value!({"annotations": {"c": "3", "d": null}}), "annotations", value!({"c": "3"})),
        (value!({"finalizers": ["z", "y"]}), "finalizers", value!(["z", "x", "y"])),
        (value!({"$deleteFromPrimitiveList/finalizers": ["x"]}), "finalizers", value!(["y"])),
        (value!({"$setElementOrder/finalizers": ["y", "x"]}), "finalizers", value!(["y", "x"])),
    ] {
        let mut patched = target();
        patched.set(path, expected);
        check(metadata, target(), patch, Ok(patched));
    }
    let patch = value!({"env": [{"name": "z"}, {"$patch": "replace"}], "args": ["b"]});
    check(
        container,
        value!({"env": variables("ab"), "args": ["a"]}),
        patch,
        Ok(value!({"env": variables("z"), "args": ["b"]})),
    );
}

#[test]
fn malformed_directives_have_the_codes_that_kubernetes_gives_them() {
    for (patch, code) in [
        (value!([]), 400),
        (value!({"$patch": "merge"}), 500),
        (value!({"$retainKeys": 1}), 400),
        (value!({"$retainKeys": ["name"], "image": "i"}), 400),
        (value!({"$setElementOrder": []}), 400),
        (value!({"$setElementOrder/name": []}), 500),
        (value!({"$setElementOrder/env": variables("ab"), "env": variables("ba")}), 500),
        (value!({"env": [{"value": "nameless"}]}), 500),
        (value!({"env": ["text"]}), 500),
    ] {
        check(container, value!({"env": variables("a")}), patch, Err(code));
    }
}
