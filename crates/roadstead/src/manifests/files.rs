//! From the values of `-f` to the files that they stand for.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

pub const STANDARD_INPUT: &str = "-";

/// Of a folder, only these files are read. A file that is named itself may have any name.
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

#[derive(Default)]
pub struct FoundFiles {
    pub files: Vec<PathBuf>,
    /// A folder with manifests that was passed over.
    pub unread_folder: Option<PathBuf>,
}

impl FoundFiles {
    pub fn at(paths: &[PathBuf], is_recursive: bool) -> anyhow::Result<Self> {
        let mut found = Self::default();
        let mut passed_over = Vec::new();
        for path in paths.iter().flat_map(|path| split(path)) {
            let text = path.to_string_lossy();
            ensure!(!text.is_empty(), "-f needs the name of a file or a folder");
            if text.starts_with("https://") || text.starts_with("http://") {
                bail!("-f takes no URL: pipe the output of `curl -fsSL` to `-f -`");
            }

            if path != Path::new(STANDARD_INPUT) && path.is_dir() {
                walk(&path, is_recursive, &mut found.files, &mut passed_over)?;
            } else {
                found.files.push(path);
            }
        }

        // `-f . -f app.yaml` names one file twice.
        let mut seen = std::collections::HashSet::new();
        found.files.retain(|file| seen.insert(identity(file)));
        found.unread_folder = passed_over.into_iter().find(|folder| {
            let mut files = Vec::new();
            walk(folder, true, &mut files, &mut Vec::new()).ok();
            files.iter().any(|file| !seen.contains(&identity(file)))
        });
        Ok(found)
    }
}

/// kubectl takes `-f a.yaml,b.yaml` for two files. Here a file with a comma in its name can be read too.
fn split(path: &Path) -> Vec<PathBuf> {
    match path.to_str() {
        Some(list) if !path.exists() => list.split(',').map(PathBuf::from).collect(),
        _ => vec![path.into()],
    }
}

fn identity(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.into())
}

/// Adds a folder's manifests in the order of their names. Like kubectl it follows no link to a folder, so it ends.
fn walk(
    folder: &Path,
    is_recursive: bool,
    files: &mut Vec<PathBuf>,
    passed_over: &mut Vec<PathBuf>,
) -> anyhow::Result<()> {
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_cached_key(std::fs::DirEntry::file_name);

    for entry in entries {
        let path = entry.path();
        if !entry.file_type()?.is_dir() {
            if path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known)) {
                files.push(path);
            }
        } else if is_recursive {
            walk(&path, true, files, passed_over)?;
        } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            // Nobody misses the files of `.git` or `.github`.
            passed_over.push(path);
        }
    }
    Ok(())
}
