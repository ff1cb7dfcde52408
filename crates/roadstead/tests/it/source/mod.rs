//! Checks that read the source code of the workspace, and need no server.

mod field_paths;
mod layers;
mod tokens;
mod written_paths;

use std::fs;
use std::path::{Path, PathBuf};

/// A file under `crates/*/src` that is part of the product.
struct SourceFile {
    /// Relative to `crates`, such as `kinds/src/core/node.rs`.
    path: PathBuf,
    text: String,
}

/// The files with this extension under `crates/*/src`, sorted by path, without those that only tests use.
fn source_files(extension: &str) -> Vec<SourceFile> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut pending: Vec<PathBuf> = children(crates).map(|folder| folder.join("src")).collect();
    let mut files = Vec::new();

    while let Some(path) = pending.pop() {
        if path.file_stem().is_some_and(|stem| stem == "tests" || stem == "testing") {
            continue;
        }
        if path.is_dir() {
            pending.extend(children(&path));
        } else if path.extension().is_some_and(|found| found == extension) {
            let text = fs::read_to_string(&path).unwrap();
            files.push(SourceFile { path: path.strip_prefix(crates).unwrap().to_owned(), text });
        }
    }
    files.sort_by(|left, right| left.path.cmp(&right.path));
    files
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}
