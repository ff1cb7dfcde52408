//! The file that events are appended to, and its rotation.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use roadstead_model::time::{SignedDuration, Timestamp};

use super::Settings;

const DEFAULT_MAX_MIB: u64 = 100;

/// A rotated log is named `audit-2025-01-02T03-04-05.678.log`, as kube-apiserver names it.
const STAMP: &str = "%Y-%m-%dT%H-%M-%S%.3f";

pub(super) struct RotatingFile {
    path: PathBuf,
    file: File,
    size: u64,
    max_bytes: u64,
    max_backups: usize,
    max_age_days: u32,
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

impl RotatingFile {
    pub fn open(path: &Path, settings: &Settings) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = open(&path)?;
        let mebibytes = if settings.max_size == 0 { DEFAULT_MAX_MIB } else { settings.max_size };
        let (size, max_bytes) = (file.metadata()?.len(), mebibytes.saturating_mul(1 << 20));
        Ok(Self { path, file, size, max_bytes, max_backups: settings.max_backups, max_age_days: settings.max_age_days })
    }

    pub fn append(&mut self, line: &[u8]) -> io::Result<()> {
        // A device or a pipe, such as /dev/stderr, is never renamed.
        if self.size > 0 && self.size + line.len() as u64 > self.max_bytes && self.file.metadata()?.is_file() {
            self.rotate()?;
        }
        // Half a line, left by a full disk, would spoil the next one too.
        self.file.write_all(line).inspect_err(|_| drop(self.file.set_len(self.size)))?;
        self.size += line.len() as u64;
        Ok(())
    }

    fn rotate(&mut self) -> io::Result<()> {
        let stem = format!("{}-", self.path.file_stem().unwrap_or_default().display());
        let extension = self.path.extension().map_or(String::new(), |extension| format!(".{}", extension.display()));
        let named = |time: Timestamp| self.path.with_file_name(format!("{stem}{}{extension}", time.strftime(STAMP)));
        let mut now = Timestamp::now();
        while named(now).exists() {
            now += SignedDuration::from_millis(1);
        }
        match fs::rename(&self.path, named(now)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => (self.file, self.size) = (open(&self.path)?, 0),
        }

        let rotated_at = |path: &Path| {
            let stamp = path.file_name()?.to_str()?.strip_prefix(&stem)?.strip_suffix(&extension)?;
            TimeZone::UTC.to_timestamp(DateTime::strptime(STAMP, stamp).ok()?).ok()
        };
        let siblings = fs::read_dir(self.path.parent().unwrap_or(&self.path))?.flatten().map(|entry| entry.path());
        let mut backups: Vec<_> = siblings.filter_map(|path| Some((rotated_at(&path)?, path))).collect();
        backups.sort();
        for (newer, (time, path)) in backups.iter().rev().enumerate() {
            let is_surplus = self.max_backups > 0 && newer >= self.max_backups;
            let is_old =
                self.max_age_days > 0 && now.duration_since(*time).as_hours() >= 24 * i64::from(self.max_age_days);
            if (is_surplus || is_old)
                && let Err(error) = fs::remove_file(path)
            {
                tracing::warn!(?path, %error, "cannot remove an old audit log");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotation_keeps_the_newest_logs_and_other_files() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["audit-2001-01-01T00-00-00.000.log", "audit-notes.log"] {
            fs::write(dir.path().join(name), "x").unwrap();
        }
        let settings = Settings { max_size: 1, max_backups: 2, ..Settings::default() };
        let mut log = RotatingFile::open(&dir.path().join("audit.log"), &settings).unwrap();
        for letter in *b"abcd" {
            log.append(&vec![letter; 600_000]).unwrap();
        }
        let mut kept: Vec<_> =
            fs::read_dir(dir.path()).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap()[0]).collect();
        kept.sort_unstable();
        assert_eq!(kept, b"bcdx");
    }
}
