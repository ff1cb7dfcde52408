//! The files of a folder of static manifests.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};

/// How large the manifests of one folder may be together.
const MAX_BYTES: u64 = 16 << 20;

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

pub(super) struct Files {
    /// By name.
    pub contents: Vec<(PathBuf, Vec<u8>)>,
    /// Of the contents, as kube-apiserver computes it for its metrics.
    pub hash: String,
}

impl Files {
    /// Reads the manifests that lie directly in a folder. Links are followed, since a mounted ConfigMap consists of them.
    pub fn read(folder: &Path) -> Result<Self, String> {
        let paths = manifest_paths(folder).map_err(|error| format!("cannot read {folder:?}: {error}"))?;

        let (mut contents, mut digest, mut room) = (Vec::new(), Context::new(&SHA256), MAX_BYTES);
        for path in paths {
            let text = read_file(&path, room + 1).map_err(|error| format!("cannot read {path:?}: {error}"))?;
            let Some(left) = room.checked_sub(text.len() as u64) else {
                return Err(format!("the manifests in {folder:?} are longer than {} MiB", MAX_BYTES >> 20));
            };
            room = left;
            if !text.is_empty() {
                digest.update(&text);
                digest.update(&[0]);
                contents.push((path, text));
            }
        }

        let digits: Vec<_> = digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { contents, hash: format!("sha256:{}", digits.concat()) })
    }
}

fn manifest_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let extension = path.extension().unwrap_or_default();
        if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) && !path.is_dir() {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

fn read_file(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut text = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut text)?;
    Ok(text)
}
