//! The rules that keep the core a core.

use std::collections::{BTreeMap, BTreeSet};

use super::{SourceFile, source_files};

/// For each module at the root of `roadstead-api`, the others that it uses.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn files_in(folder: &str) -> Vec<SourceFile> {
    let files: Vec<_> = source_files("rs").into_iter().filter(|file| file.path.starts_with(folder)).collect();
    assert!(!files.is_empty(), "there is no {folder}");
    files
}

/// The code of a file without its comments and its inline tests.
fn code(file: &SourceFile) -> String {
    let product = file.text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    product.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|character| !is_in_word(character)).next().unwrap()
}

/// What follows each occurrence of `marker`.
fn after<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(marker).skip(1)
}

/// The first word of each path in `a::b` or `{a, b::c}`.
fn first_words(paths: &str) -> Vec<&str> {
    match paths.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').map(first_word).collect(),
        None => vec![first_word(paths)],
    }
}

/// A module uses another by importing from it, directly or through a re-export of the crate's root, and by calling a
/// method that the other adds to `Api`.
fn imports_of_api() -> Imports {
    let mut modules: BTreeMap<String, String> = BTreeMap::new();
    for file in files_in("api/src") {
        let top = file.path.iter().nth(2).unwrap().to_str().unwrap().trim_end_matches(".rs");
        *modules.entry(top.into()).or_default() += &code(&file);
    }
    let root = modules.remove("lib").unwrap();

    let mut homes: BTreeMap<&str, &str> = modules.keys().map(|name| (name.as_str(), name.as_str())).collect();
    for export in after(&root, "pub use ") {
        let (module, names) = export.split_once("::").unwrap();
        homes.extend(first_words(names).into_iter().map(|name| (name, module)));
    }
    let mut methods = BTreeMap::new();
    for (module, text) in &modules {
        for block in after(text, "impl Api {").map(|rest| rest.split("\n}").next().unwrap()) {
            methods.extend(after(block, " fn ").map(|method| (first_word(method), module.as_str())));
        }
    }

    let used_by = |(module, text): (&String, &String)| {
        let imported = after(text, "crate::").flat_map(first_words).filter_map(|name| homes.get(name));
        let called = after(text, "api.").filter_map(|call| methods.get(first_word(call)));
        (module.clone(), imported.chain(called).filter(|other| *other != module).map(|it| it.to_string()).collect())
    };
    modules.iter().map(used_by).collect()
}

/// The modules that are in a cycle, or that use one which is.
fn entangled(mut imports: Imports) -> Imports {
    while let Some(leaf) = imports.iter().find(|(_, used)| used.is_empty()).map(|(name, _)| name.clone()) {
        imports.remove(&leaf);
        for used in imports.values_mut() {
            used.remove(&leaf);
        }
    }
    imports
}

#[test]
fn no_module_of_the_core_is_in_an_import_cycle() {
    let mut imports = imports_of_api();
    assert_eq!(entangled(imports.clone()), Imports::new());

    imports.get_mut("catalog").unwrap().insert("verbs".into());
    assert!(entangled(imports).contains_key("framework"), "a planted cycle is not found");
}

#[test]
fn the_verbs_name_no_feature() {
    for file in files_in("api/src/verbs") {
        let text = file.text.to_lowercase();
        for feature in ["operation", "propagation", "fleet", "roadstead.dev"] {
            // `managedFields` has a field of the first name.
            assert!(!text.replace("[\"operation\"]", "").contains(feature), "{:?} names {feature}", file.path);
        }
    }
}

#[test]
fn a_cluster_reads_the_time_from_its_own_clock() {
    let crates = [
        "access",
        "admission",
        "api",
        "builtin",
        "changes",
        "control",
        "fleet",
        "history",
        "operations",
        "propagation",
    ];
    for file in crates.into_iter().flat_map(files_in) {
        // The names and ages of rotated audit logs are the machine's.
        let is_exempt = file.path.ends_with("audit/file.rs");
        assert!(is_exempt || !code(&file).contains("Timestamp::now"), "{:?} reads the system's clock", file.path);
    }
}
