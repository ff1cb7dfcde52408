//! References to container images.

/// The longest path of a repository.
const MAX_PATH: usize = 255;

/// The pull policy of a container that names none: `Always` for a well-formed reference to `latest`.
pub(super) fn default_pull_policy(image: &str) -> &'static str {
    let (named, digest) = image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
    let (name, latest) = match named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
        Some((name, tag)) => (name, tag == "latest"),
        None => (named, digest.is_none()),
    };
    if latest && is_repository(name) && digest.is_none_or(is_digest) && !is_hex(image, 64) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

fn is_repository(name: &str) -> bool {
    let path = match name.split_once('/') {
        Some((registry, path)) if is_registry(registry) => path,
        _ => name,
    };
    let implied = if name.contains('/') { "" } else { "library/" };
    implied.len() + path.len() <= MAX_PATH && path.split('/').all(is_path_part)
}

fn is_registry(registry: &str) -> bool {
    let host = match registry.rsplit_once(':') {
        Some((host, port)) if !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => registry,
    };
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => !address.is_empty() && address.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':'),
        None => host.split('.').all(is_label),
    }
}

/// Lowercase words, joined by `.`, `_`, `__` or any number of `-`.
fn is_path_part(part: &str) -> bool {
    let in_word = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    part.starts_with(in_word)
        && part.ends_with(in_word)
        && part.split(in_word).all(|joint| matches!(joint, "." | "_" | "__") || joint.bytes().all(|byte| byte == b'-'))
}

fn is_digest(digest: &str) -> bool {
    [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)]
        .iter()
        .any(|(algorithm, length)| digest.strip_prefix(algorithm).is_some_and(|sum| is_hex(sum, *length)))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_well_formed_latest_is_always_pulled() {
        let digest = format!("@sha256:{}", "a".repeat(64));
        let check = |policy: &str, images: &[&str]| {
            images.iter().for_each(|image| assert_eq!(super::default_pull_policy(image), policy, "{image}"));
        };
        check("Always", &["app", "a__b/c--d:latest", "Host:5000/app", "[::1]:5/a", &format!("app:latest{digest}")]);
        check("IfNotPresent", &["", "app:1", "App", "a b", "a..b", "a/", "app:latest@x", &format!("app{digest}")]);
    }
}
