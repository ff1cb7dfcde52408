//! How much memory the process may use, and the storage quota that follows from it.

use std::fs;
use std::path::Path;

use roadstead_store::Options;

/// The largest default storage quota, which is etcd's default too.
const MAX_DEFAULT_QUOTA: u64 = 2 << 30;

/// The default quota is the memory divided by this. The rest is for the quota's margin, history, requests and the
/// controllers' caches.
const MEMORY_PER_QUOTA: u64 = 4;

/// Where memory is scarce, the budget of the watch history is the quota divided by this.
const QUOTA_PER_HISTORY: u64 = 4;

/// The defaults that fit the memory.
pub(crate) fn store_options() -> Options {
    let (quota, usual) = (quota_for(|path| fs::read_to_string(path).ok()), Options::default());
    let history_bytes = usual.history_bytes.min((quota / QUOTA_PER_HISTORY) as usize);
    Options { quota: Some(quota), history_bytes, ..usual }
}

fn quota_for(read: impl Fn(&Path) -> Option<String>) -> u64 {
    let text = |path: &str| read(Path::new(path)).unwrap_or_default();
    let mut limits = Vec::new();

    limits.extend(number_after(&text("/proc/meminfo"), "MemTotal:").map(|kibibytes| kibibytes.saturating_mul(1024)));
    let of_process = text("/proc/self/limits");
    limits.extend(["Max address space", "Max data size"].iter().filter_map(|name| number_after(&of_process, name)));

    for line in text("/proc/self/cgroup").lines() {
        let Some((root, files, group)) = memory_cgroup(line) else { continue };
        // Each ancestor's limit holds too. In a container, the root may be all that is mounted.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let texts = files.iter().filter_map(|file| read(&Path::new(root).join(group).join(file)));
            limits.extend(texts.filter_map(|text| number_after(&text, "")));
        }
    }

    limits.into_iter().map(|limit| limit / MEMORY_PER_QUOTA).fold(MAX_DEFAULT_QUOTA, u64::min)
}

/// For a line of `/proc/self/cgroup`: where its hierarchy is mounted, the files with limits on memory, and our group.
fn memory_cgroup(line: &str) -> Option<(&'static str, &'static [&'static str], &str)> {
    let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
    if controllers.is_empty() {
        Some(("/sys/fs/cgroup", &["memory.max", "memory.high"], group))
    } else if controllers.split(',').any(|name| name == "memory") {
        Some(("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"], group))
    } else {
        None
    }
}

/// The first word after a line's label, unless it is one such as `max` or `unlimited`.
fn number_after(text: &str, label: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(files: &[(&str, &str)], quota: u64) {
        let read = |path: &Path| files.iter().find(|(name, _)| path == Path::new(name)).map(|(_, text)| (*text).into());
        assert_eq!(quota_for(read), quota);
    }

    #[test]
    fn the_default_quota_is_a_quarter_of_the_least_limit_and_2_gib_at_most() {
        check(&[], 2 << 30);
        check(&[("/proc/meminfo", "MemTotal:   67108864 kB\n")], 2 << 30);
        check(&[("/proc/meminfo", "MemTotal:   1048576 kB\n")], 256 << 20);
        check(&[("/proc/self/limits", "Max data size  unlimited  unlimited\nMax address space  4000  8000\n")], 1000);
        check(
            &[
                ("/proc/self/cgroup", "0::/slice/unit\n"),
                ("/sys/fs/cgroup/slice/unit/memory.max", "max\n"),
                ("/sys/fs/cgroup/slice/memory.max", "8000\n"),
            ],
            2000,
        );
        check(
            &[
                ("/proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/id\n"),
                ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "400\n"),
            ],
            100,
        );
    }
}
