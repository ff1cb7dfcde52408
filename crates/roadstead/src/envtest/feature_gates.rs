//! `--feature-gates`, as far as Roadstead can honour it.

use anyhow::{Context, bail, ensure};
use roadstead_api::Settings;

const GATES: &str = include_str!("feature_gates.txt");

/// Follows a list such as `A=true,kube:B=false`, or fails at the first gate that Roadstead cannot set so.
pub(super) fn apply(list: &str, settings: &mut Settings) -> anyhow::Result<()> {
    for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let (gate, is_on) = parse(entry).with_context(|| format!("{entry:?} must end in =true or =false"))?;
        if gate == "WatchList" {
            settings.watch_list = is_on;
            continue;
        }
        let mut known = GATES.lines().filter_map(|line| line.split_once(' '));
        let Some((_, state)) = known.find(|(name, _)| *name == gate) else {
            bail!("Roadstead has no feature gate {gate}");
        };
        ensure!(
            state == "any" || state == is_on.to_string(),
            "Roadstead takes the feature gate {gate} only as {state}"
        );
    }
    Ok(())
}

fn parse(entry: &str) -> Option<(&str, bool)> {
    let (gate, value) = entry.strip_prefix("kube:").unwrap_or(entry).split_once('=')?;
    match value.trim() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some((gate.trim(), true)),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some((gate.trim(), false)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gate_passes_only_if_the_answers_agree_with_it() {
        let passes = |list| apply(list, &mut Settings::default()).is_ok();
        assert!(passes("kube:SidecarContainers=true, ImageVolume=False,EventedPLEG=1,"));
        for list in ["ImageVolume=true", "ProcMountType=false", "AllBeta=false", "Imaginary=true", "EventedPLEG"] {
            assert!(!passes(list), "{list}");
        }
    }
}
