//! Joins the releases into one table, in which a row that is not in all of them says in which it is.

use std::collections::{BTreeMap, BTreeSet};

use super::types::Described;

/// A minor number, and that release's types by name.
type Release = (u64, BTreeMap<String, Described>);

pub fn lines(releases: &[Release]) -> Vec<String> {
    let names: BTreeSet<_> = releases.iter().flat_map(|(_, types)| types.keys()).collect();
    let blocks: BTreeMap<_, _> = names.into_iter().map(|name| (name.as_str(), rows(name, releases))).collect();
    let varying = varying(&blocks, releases);

    let mut lines = Vec::new();
    for (name, rows) in &blocks {
        lines.push(format!("type {name}{}", if varying.contains(name) { " varies" } else { "" }));
        lines.extend(rows.iter().map(|row| format!("  {row}")));
    }
    lines
}

/// A type's rows by name, each once for every run of releases in which it is the same.
fn rows(name: &str, releases: &[Release]) -> Vec<String> {
    let having: Vec<_> = releases.iter().filter_map(|(minor, types)| Some((*minor, types.get(name)?))).collect();
    let keys: BTreeSet<_> = having.iter().flat_map(|(_, described)| described.rows.keys()).collect();

    let mut rows = Vec::new();
    for key in keys {
        // A field is dated against the life of its type. A kind is dated against all releases, since it is looked up.
        let (oldest, newest) = match key.as_str() {
            "@kind" => (releases[0].0, releases[releases.len() - 1].0),
            _ => (having[0].0, having[having.len() - 1].0),
        };
        for run in having.chunk_by(|(_, a), (_, b)| a.rows.get(key) == b.rows.get(key)) {
            let Some(row) = run[0].1.rows.get(key) else { continue };
            let bound = |minor, end| if minor == end { String::new() } else { format!("1.{minor}") };
            rows.push(match (bound(run[0].0, oldest), bound(run[run.len() - 1].0, newest)) {
                (first, last) if first.is_empty() && last.is_empty() => row.clone(),
                (first, last) => format!("[{first}-{last}] {row}"),
            });
        }
    }
    rows
}

/// The types that hold, at any depth, a field that has a gate or is not the same in all releases.
fn varying<'a>(blocks: &BTreeMap<&'a str, Vec<String>>, releases: &[Release]) -> BTreeSet<&'a str> {
    let varies = |row: &String| !row.contains('@') && (row.starts_with('[') || row.contains(" gate="));
    let mut varying: BTreeSet<_> =
        blocks.iter().filter(|(_, rows)| rows.iter().any(varies)).map(|(name, _)| *name).collect();
    loop {
        let holds_one = |name: &&str| {
            let mut parts = releases.iter().filter_map(|(_, types)| types.get(*name)).flat_map(|it| &it.parts);
            !varying.contains(name) && parts.any(|part| varying.contains(part.as_str()))
        };
        let more: Vec<_> = blocks.keys().copied().filter(holds_one).collect();
        if more.is_empty() {
            return varying;
        }
        varying.extend(more);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(minor: u64, rows: &[&str]) -> Release {
        let rows = rows.iter().map(|row| (row[..1].to_owned(), (*row).to_owned())).collect();
        let holder = Described { parts: ["Part".to_owned()].into(), ..Described::default() };
        (minor, [("Holder".into(), holder), ("Part".into(), Described { rows, ..Described::default() })].into())
    }

    #[test]
    fn a_row_names_its_releases_unless_it_is_in_all() {
        let releases = [release(1, &["a x", "b x"]), release(2, &["a x", "b y", "c x"]), release(3, &["a x", "b y"])];
        let expected =
            ["type Holder varies", "type Part varies", "  a x", "  [-1.1] b x", "  [1.2-] b y", "  [1.2-1.2] c x"];
        assert_eq!(lines(&releases), expected);
    }
}
