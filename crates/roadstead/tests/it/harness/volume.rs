//! A small file system that a test can fill.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use tempfile::NamedTempFile;

use super::{Process, Server, eventually};

/// A tmpfs in namespaces of its own, so that it needs no privilege and goes with the test.
pub struct Volume {
    path: PathBuf,
    _holder: Process,
}

impl Volume {
    /// Puts the data directory of a server that has never run on a volume of this size.
    pub fn under(server: &Server, mebibytes: usize) -> Self {
        let mount_point = server.dir.file("volume");
        fs::create_dir(&mount_point).unwrap();
        let script = r#"mount -t tmpfs -o "size=$0m,mode=700" tmpfs "$1" && echo mounted && exec sleep infinity"#;
        let words = ["--map-root-user", "--mount", "sh", "-c", script, &mebibytes.to_string(), &mount_point];
        let mut holder = Process::spawn(Command::new("unshare").args(words));
        eventually("the volume is mounted", || !holder.stdout().is_empty() || holder.has_exited());
        assert!(!holder.has_exited(), "this test needs user namespaces");

        // Other processes reach the holder's mounts through its root.
        let path = PathBuf::from(format!("/proc/{}/root{mount_point}", holder.id()));
        std::os::unix::fs::symlink(&path, server.data_dir()).unwrap();
        Self { path, _holder: holder }
    }

    /// Takes all the room that the server has not reserved, as another program would, until the file is dropped.
    pub fn fill(&self) -> NamedTempFile {
        let reserved = || fs::metadata(self.path.join("store.reserve")).map_or(0, |file| file.len());
        eventually("the server has a reserve", || reserved() >= 4 << 20);
        let mut filler = NamedTempFile::new_in(&self.path).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut filler).unwrap_err().kind(), ErrorKind::StorageFull);
        filler
    }
}
