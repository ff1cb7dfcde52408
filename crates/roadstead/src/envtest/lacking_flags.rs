//! The flags of the real programs that their stand-ins lack.
//!
//! A test that ran without a flag that it asked for could pass here and fail on a cluster. So a flag is ignored only if
//! it changes no answer.

use anyhow::{bail, ensure};

/// Flags of kube-apiserver that tune its caches, logs, metrics, connections or shutdown, or a feature that another flag
/// has to switch on. One that ends in a dash stands for all that begin so.
const INERT: &str = "allow-metric- audit-log-batch- audit-log-truncate-max- audit-webhook-batch- \
    audit-webhook-initial-backoff audit-webhook-mode audit-webhook-truncate- audit-webhook-version \
    authentication-token-webhook-cache-ttl authentication-token-webhook-version \
    contention-profiling coordinated-leadership- debug-socket-path \
    delete-collection-workers disabled-metrics emulation-forward-compatible enable-aggregator-routing \
    enable-priority-and-fairness etcd-count-metric-poll-period etcd-db-metric-poll-interval etcd-healthcheck-timeout \
    etcd-readycheck-timeout etcd-servers-overrides goaway-chance http2-max-streams-per-connection \
    insecure-bind-address lease-reuse-duration-seconds livez-grace-period log- logging-format peer- \
    permit-address-sharing profiling runtime-config-emulation-forward-compatible show-hidden-metrics-for-version \
    shutdown-send-retry-after shutdown-watch-termination-grace-period storage-initialization-timeout \
    storage-media-type tracing-config-file vmodule watch-cache watch-cache-sizes";

/// Flags of kube-apiserver that do change answers, and the values with which it answers as Roadstead does.
const FIXED: &[(&str, &[&str])] = &[
    ("aggregator-reject-forwarding-redirect", &["true"]),
    ("audit-log-compress", &["false"]),
    ("audit-log-format", &["json"]),
    ("audit-log-truncate-enabled", &["false"]),
    ("audit-log-version", &["audit.k8s.io/v1"]),
    ("disable-http2-serving", &["false"]),
    ("enable-bootstrap-token-auth", &["false"]),
    ("enable-logs-handler", &["false"]),
    ("encryption-provider-config-automatic-reload", &["false"]),
    ("insecure-port", &["0"]),
    ("kubernetes-service-node-port", &["0"]),
    ("max-connection-bytes-per-sec", &["0"]),
    ("permit-port-sharing", &["false"]),
    ("storage-backend", &["etcd3"]),
    ("tls-min-version", &["VersionTLS12"]),
];

/// A flag on the command line that the stand-in lacks.
#[derive(Debug, PartialEq)]
pub(super) struct LackingFlag {
    /// The flag's name, without the dashes.
    pub name: String,
    /// The flag's value, or `true` if none was given. It may be secret, so no message shows it.
    pub value: String,
}

impl LackingFlag {
    /// Fails unless kube-apiserver with this flag answers as Roadstead does.
    pub fn check_inert(&self) -> anyhow::Result<()> {
        let name = self.name.as_str();
        let covers = |entry: &str| entry == name || (entry.ends_with('-') && name.starts_with(entry));
        // An empty value is how a script leaves a file or a list out.
        if self.value.is_empty() || INERT.split(' ').any(covers) {
            return Ok(());
        }
        let Some((_, values)) = FIXED.iter().find(|(fixed, _)| *fixed == name) else {
            bail!("Roadstead has no flag --{name}");
        };
        let is_met = values.iter().any(|value| value.eq_ignore_ascii_case(&self.value));
        ensure!(is_met, "Roadstead takes --{name} only as {}", values[0]);
        Ok(())
    }
}

/// Parts a command line into the words that `command` knows, and the flags that it lacks or is to do `without`.
pub(super) fn partition_flags(
    mut command: clap::Command,
    words: Vec<String>,
    without: impl Fn(&str) -> bool,
) -> (Vec<String>, Vec<LackingFlag>) {
    command.build();
    let is_known = |name: &str| command.get_arguments().any(|flag| flag.get_long() == Some(name));

    let (mut known, mut lacking) = (Vec::new(), Vec::new());
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        let Some((name, value)) = split(&word).filter(|(name, _)| !is_known(name) || without(name)) else {
            known.push(word);
            continue;
        };
        // Neither program takes anything but flags, so a plain word can only be this one's value.
        let value = value.map(String::from).or_else(|| words.next_if(|next| !next.starts_with('-')));
        lacking.push(LackingFlag { name: name.into(), value: value.unwrap_or_else(|| "true".into()) });
    }
    (known, lacking)
}

/// The name in `--name` or `--name=value`, and the value.
pub(super) fn split(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix("--")?;
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sifted(line: &str) -> (Vec<String>, Vec<LackingFlag>) {
        let command = clap::Command::new("test").arg(clap::arg!(--port <PORT>));
        partition_flags(command, line.split(' ').map(String::from).collect(), |_| false)
    }

    #[test]
    fn a_lacking_flag_goes_with_its_value() {
        let (known, lacking) = sifted("--gates=A=true --port 1 --profiling --name b --port=2 --help");
        let lacking: Vec<_> = lacking.iter().map(|flag| format!("{}:{}", flag.name, flag.value)).collect();
        assert_eq!(known.join(" "), "--port 1 --port=2 --help");
        assert_eq!(lacking, ["gates:A=true", "profiling:true", "name:b"]);
    }

    #[test]
    fn only_a_flag_that_changes_no_answer_is_inert() {
        let is_inert = |line: &str| sifted(line).1[0].check_inert().is_ok();
        for line in ["--profiling", "--log-flush-frequency 1s", "--audit-log-format=json", "--cors-allowed-origins="] {
            assert!(is_inert(line), "{line}");
        }
        for line in ["--enable-bootstrap-token-auth", "--audit-log-format=legacy", "--profilin", "--watch-cache-x=1"] {
            assert!(!is_inert(line), "{line}");
        }
    }
}
