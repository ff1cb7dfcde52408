use super::*;

fn with_gates(release: Release, list: &str) -> Result<Features, String> {
    list.parse::<FeatureGates>().and_then(|gates| gates.apply(release)).map_err(|error| error.to_string())
}

#[test]
fn a_release_is_read_as_kube_apiserver_takes_it() {
    for text in ["1.35", "kube=1.35", "v1.35", " 1.35 "] {
        assert_eq!(text.parse::<Release>().unwrap(), Release::V1_35);
    }
    for text in ["1.20", "1.35.1", "wardle=1.35", ""] {
        assert!(text.parse::<Release>().unwrap_err().to_string().contains("1.34, 1.35"), "{text}");
    }
}

#[test]
fn a_gate_follows_its_release_unless_it_is_switched() {
    let has_images = |release, list| with_gates(release, list).unwrap().is_on(Gate::ImageVolume);
    assert!(!has_images(Release::V1_34, ""));
    assert!(has_images(Release::V1_35, ""));
    assert!(has_images(Release::V1_34, "ImageVolume=false, kube:ImageVolume=True,"));
    assert!(!has_images(Release::V1_35, "ImageVolume=0"));
}

#[test]
fn any_other_gate_passes_only_if_the_answers_agree_with_it() {
    assert!(with_gates(Release::V1_34, "SidecarContainers=true,EventedPLEG=1,ContainerStopSignals=false").is_ok());
    for list in ["ContainerStopSignals=true", "ProcMountType=false", "Imaginary=true", "EventedPLEG", "HPAGeneration=1"]
    {
        assert!(with_gates(Release::V1_34, list).is_err(), "{list}");
    }
}

#[test]
fn a_gate_is_known_from_its_release_on_and_cannot_be_switched_off_once_it_is_locked() {
    let taken = |list| Release::ALL.map(|release| with_gates(release, list).is_ok());
    assert_eq!(taken("AtomicFIFO=false"), [false, false, true, true]);
    assert_eq!(taken("GangScheduling=true"), [false, true, true, false]);
    assert_eq!(taken("ImageVolume=false"), [true, true, false, false]);
    assert_eq!(taken("MutablePVNodeAffinity=true"), [false; 4]);
}

#[test]
fn each_fixed_gate_has_one_state_in_a_release_and_is_not_switchable() {
    for release in Release::ALL {
        let rows = include_str!("fixed_gates.txt").lines().filter(|row| !row.starts_with('#')).map(Span::of_row);
        let mut seen = std::collections::HashSet::new();
        for (_, row) in rows.filter(|(span, _)| span.contains(release)) {
            let (name, state) = row.split_once(' ').unwrap();
            assert!(["true", "false", "any"].contains(&state), "{row}");
            assert!(seen.insert(name) && Gate::named(name).is_none(), "{row}");
        }
    }
}

#[test]
fn a_row_is_selected_by_releases_and_gates() {
    let rows = ["  a", "[1.35-] b", "[-1.34] c", "[1.35-1.35,ImageVolume] d", "[ClusterTrustBundle] e"];
    let selected = |release| rows.iter().filter_map(|row| Features::of(release).select(row)).collect::<String>();
    assert_eq!(Release::ALL.map(selected), ["ac", "abd", "ab", "abe"]);
}
