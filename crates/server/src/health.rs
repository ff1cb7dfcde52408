//! `/healthz`, `/livez` and `/readyz`.

use http::StatusCode;
use roadstead_store::Store;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy)]
enum HealthCheck {
    Ping,
    Store,
    /// The store's liveness. A full or failing disk passes: a restart would not help, and would end the reads that go
    /// on.
    StoreIsAlive,
    Shutdown,
}

/// The checks of `/healthz`. The store's check is named `etcd` whatever the back end, as probes exclude it by that
/// name.
const HEALTH: &[(&str, HealthCheck)] =
    &[("ping", HealthCheck::Ping), ("log", HealthCheck::Ping), ("etcd", HealthCheck::Store)];
const LIVENESS: &[(&str, HealthCheck)] =
    &[("ping", HealthCheck::Ping), ("log", HealthCheck::Ping), ("etcd", HealthCheck::StoreIsAlive)];
const READINESS: &[(&str, HealthCheck)] = &[
    ("ping", HealthCheck::Ping),
    ("log", HealthCheck::Ping),
    ("etcd", HealthCheck::Store),
    ("etcd-readiness", HealthCheck::Store),
    ("shutdown", HealthCheck::Shutdown),
];

/// Answers probes.
#[derive(Clone)]
pub(crate) struct Health {
    pub store: Store,
    pub stopping: CancellationToken,
}

impl Health {
    /// The code and text for a path, if it is a probe's.
    pub fn answer(&self, path: &str, query: &str) -> Option<(StatusCode, String)> {
        let path = path.strip_prefix('/')?;
        let (probe, only) = path.split_once('/').map_or((path, None), |(probe, only)| (probe, Some(only)));
        let checks = match probe {
            "healthz" => HEALTH,
            "livez" => LIVENESS,
            "readyz" => READINESS,
            _ => return None,
        };
        let Some(only) = only else { return Some(self.report(probe, checks, query)) };
        let (name, check) = checks.iter().find(|(name, _)| *name == only)?;
        Some(match self.failure(*check) {
            None => (StatusCode::OK, "ok".into()),
            Some(reason) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{name} check failed: {reason}\n")),
        })
    }

    /// Each probe, each of its checks, and whether that passes.
    pub fn results(&self) -> impl Iterator<Item = (&'static str, &'static str, bool)> {
        let probes = [("healthz", HEALTH), ("livez", LIVENESS), ("readyz", READINESS)];
        probes.into_iter().flat_map(move |(probe, checks)| {
            checks.iter().map(move |(name, check)| (probe, *name, self.failure(*check).is_none()))
        })
    }

    /// Why probes fail, for the log, with the details that their replies withhold.
    pub fn explain(&self) -> String {
        let failed = self.results().filter(|(probe, _, passes)| *probe == "readyz" && !passes);
        let names = Vec::from_iter(failed.map(|(_, name, _)| name)).join(", ");
        match self.store.health() {
            Ok(()) => format!("failed checks: {names}"),
            Err(error) => format!("failed checks: {names}: {error}"),
        }
    }

    fn report(&self, probe: &str, checks: &[(&str, HealthCheck)], query: &str) -> (StatusCode, String) {
        let parameters: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
        let excluded = parameters.iter().filter(|(key, _)| key == "exclude").flat_map(|(_, names)| names.split(','));
        let excluded: Vec<&str> = excluded.collect();
        let (mut text, mut passed) = (String::new(), true);
        for (name, check) in checks {
            text += &if excluded.contains(name) {
                format!("[+]{name} excluded: ok\n")
            } else if let Some(reason) = self.failure(*check) {
                passed = false;
                format!("[-]{name} failed: {reason}\n")
            } else {
                format!("[+]{name} ok\n")
            };
        }
        // Every replica has the same troubles with etcd, so failing for them would take the whole cluster away.
        for warning in self.store.etcd_status().unwrap_or_default().warnings() {
            text += &format!("warn: {warning}\n");
        }
        if self.store.is_disk_full() {
            text += "warn: the disk is full\n";
        }
        for unknown in excluded.iter().filter(|wanted| checks.iter().all(|(name, _)| name != *wanted)) {
            text += &format!("warn: there is no check {unknown:?} to exclude\n");
        }
        match (passed, parameters.iter().any(|(key, _)| key == "verbose")) {
            (true, false) => (StatusCode::OK, "ok".into()),
            (true, true) => (StatusCode::OK, format!("{text}{probe} check passed\n")),
            (false, _) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{text}{probe} check failed\n")),
        }
    }

    /// Why a check fails. Anybody may ask: what is said of etcd is written for that, but a disk's errors can name paths.
    fn failure(&self, check: HealthCheck) -> Option<String> {
        const WITHHELD: &str = "reason withheld";
        match check {
            HealthCheck::Ping => None,
            HealthCheck::StoreIsAlive if self.store.is_alive() => None,
            HealthCheck::StoreIsAlive => self.failure(HealthCheck::Store),
            HealthCheck::Store if self.store.is_shared() => self.store.health().err().map(|error| error.to_string()),
            HealthCheck::Store => self.store.health().err().map(|_| WITHHELD.into()),
            HealthCheck::Shutdown => self.stopping.is_cancelled().then(|| WITHHELD.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(health: &Health, target: &str, code: u16, line: &str) {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (status, text) = health.answer(path, query).unwrap();
        assert!(status == code && text.lines().any(|own| own == line), "{status} {text}");
    }

    #[tokio::test]
    async fn a_probe_fails_with_any_check_that_it_does_not_exclude() {
        let health = Health { store: Store::in_memory(Default::default()), stopping: CancellationToken::new() };
        check(&health, "/readyz", 200, "ok");
        check(&health, "/readyz?verbose", 200, "readyz check passed");
        check(&health, "/livez?verbose&exclude=x%0Ay", 200, r#"warn: there is no check "x\ny" to exclude"#);
        assert_eq!(health.answer("/livez/shutdown", ""), None);
        health.stopping.cancel();
        check(&health, "/readyz", 500, "[-]shutdown failed: reason withheld");
        check(&health, "/readyz/shutdown", 500, "shutdown check failed: reason withheld");
        check(&health, "/readyz?exclude=shutdown", 200, "ok");
        check(&health, "/livez", 200, "ok");
        health.store.close().await;
        check(&health, "/healthz", 500, "[-]etcd failed: reason withheld");
        check(&health, "/livez?exclude=etcd", 200, "ok");
    }
}
