//! What has been built is built again when its sources change.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::Context;

/// Runs `build`, unless the file `stamp` says that it has succeeded with these inputs.
pub fn unless_current(stamp: &Path, inputs: &str, build: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    if fs::read_to_string(stamp).is_ok_and(|stamped| stamped == inputs) {
        return Ok(());
    }

    // Removed first and written last, so that a build that was cut short starts over.
    fs::remove_file(stamp).ok();
    build()?;
    fs::write(stamp, inputs).with_context(|| format!("cannot write {stamp:?}"))
}

/// A hash of these files and folders in `folder`.
pub fn fingerprint(folder: &Path, sources: &[&str]) -> anyhow::Result<String> {
    let mut hasher = DefaultHasher::new();
    let mut pending: Vec<PathBuf> = sources.iter().map(PathBuf::from).collect();

    while let Some(name) = pending.pop() {
        let path = folder.join(&name);
        if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(name.join(entry?.file_name()));
            }
            pending.sort();
        } else {
            let contents = fs::read(&path).with_context(|| format!("cannot read {path:?}"))?;
            (name, contents).hash(&mut hasher);
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_runs_again_after_a_change_or_a_failure() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        fs::create_dir(folder.join("src")).unwrap();

        let builds = |source: &str, outcome: anyhow::Result<()>| {
            fs::write(folder.join("src/main"), source).unwrap();
            let mut has_run = false;
            let build = || {
                has_run = true;
                outcome
            };
            unless_current(&folder.join("stamp"), &fingerprint(folder, &["src"]).unwrap(), build).ok();
            has_run
        };
        assert!(builds("first", Ok(())));
        assert!(!builds("first", Ok(())));
        assert!(builds("second", Ok(())));
        assert!(builds("third", Err(anyhow::anyhow!("it does not compile"))));
        assert!(builds("second", Ok(())));
    }
}
