//! When a credential is renewed, and how often that may happen.

use std::time::Duration;

use tokio::time::Instant;

/// A credential is renewed this long before its end, for the time on the way and for clocks that differ.
const MARGIN: Duration = Duration::from_secs(10);
/// The longest that a credential is taken to be valid. Some plugins name the year 9999.
const MAX_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);
/// The pause after a run of a plugin. It doubles while runs bring nothing that lasts.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) enum CredentialValidity {
    /// Until the server refuses it.
    Unlimited,
    /// Until `expiry`. From `due` on, a successor is fetched in the background.
    Limited { due: Instant, expiry: Instant },
}

impl CredentialValidity {
    /// Leaves time for a renewal that takes as long as the last, but uses even a brief credential for half its life.
    pub fn with_margin(lifetime: Duration, renewal_time: Duration) -> Self {
        let lifetime = lifetime.min(MAX_LIFETIME);
        let margin = (MARGIN + 2 * renewal_time).min(lifetime / 2);
        let expiry = Instant::now() + lifetime;
        Self::Limited { due: expiry - margin, expiry }
    }

    pub fn to_the_end(lifetime: Duration) -> Self {
        let expiry = Instant::now() + lifetime.min(MAX_LIFETIME);
        Self::Limited { due: expiry, expiry }
    }

    pub fn is_due(&self) -> bool {
        matches!(self, Self::Limited { due, .. } if *due <= Instant::now())
    }

    pub fn has_expired(&self) -> bool {
        matches!(self, Self::Limited { expiry, .. } if *expiry <= Instant::now())
    }
}

/// Keeps a plugin from running in a tight loop when it fails, or when what it prints is refused or has expired.
#[derive(Default)]
pub(super) struct Backoff {
    /// When the last run ended.
    ended: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    pub fn allows_run(&self) -> bool {
        self.ended.is_none_or(|ended| ended.elapsed() >= self.pause)
    }

    /// Notes a run of the plugin. It is routine if it replaced a credential near its end with a valid one.
    pub fn note_run(&mut self, is_routine: bool) {
        self.pause = if is_routine || self.has_been_calm() { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * self.pause) };
        self.ended = Some(Instant::now());
    }

    /// Whether the last run is further back than the longest pause and the longest run together.
    fn has_been_calm(&self) -> bool {
        self.ended.is_none_or(|ended| ended.elapsed() > 10 * LONGEST_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renewal_is_early_enough_for_a_slow_plugin_but_not_before_half_time() {
        for (lifetime, renewal_time, wanted) in [(900, 0, 10), (900, 7, 24), (8, 0, 4), (8, 7, 4), (u64::MAX, 0, 10)] {
            let validity =
                CredentialValidity::with_margin(Duration::from_secs(lifetime), Duration::from_secs(renewal_time));
            let CredentialValidity::Limited { due, expiry } = validity else { panic!("it has an end") };
            assert_eq!((expiry - due).as_secs(), wanted, "{lifetime} {renewal_time}");
        }
    }

    #[test]
    fn the_pause_doubles_until_a_run_brings_a_credential_that_lasts() {
        let mut backoff = Backoff::default();
        assert!(backoff.allows_run());
        let pauses = [false, false, false, false, false, false, false, true].map(|is_routine| {
            backoff.note_run(is_routine);
            assert!(!backoff.allows_run());
            backoff.pause.as_secs()
        });
        assert_eq!(pauses, [1, 2, 4, 8, 16, 30, 30, 1]);
    }
}
