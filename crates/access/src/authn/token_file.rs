//! The static tokens of `--token-auth-file`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use roadstead_model::{SettingsError, Str, User};

use super::{Basis, Verified, authenticated, read_file};
use crate::cache::Fingerprint;

#[derive(Default)]
pub(super) struct TokenFile(HashMap<Fingerprint, Arc<Verified>>);

impl TokenFile {
    pub fn read(path: &Path) -> Result<Self, SettingsError> {
        read_file("token-auth-file", path, Self::parse)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
        let (numbers, lines): (Vec<usize>, Vec<&str>) =
            lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).unzip();
        if let Some(index) = lines.iter().position(|line| line.matches('"').count() % 2 == 1) {
            return Err(format!("line {} has a quote that is never closed", numbers[index]));
        }
        let table = lines.join("\n");
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(table.as_bytes());
        let mut users = HashMap::new();
        for (line, record) in numbers.into_iter().zip(reader.records()) {
            let record = record.map_err(|_| format!("line {line} is not CSV"))?;
            let columns: Vec<&str> = record.iter().collect();
            let [token, name, uid, rest @ ..] = columns.as_slice() else {
                return Err(format!("line {line} needs at least three columns: token,user,uid"));
            };
            if token.is_empty() {
                tracing::warn!(line, "the token file has an empty token, which is left out");
                continue;
            }
            if name.is_empty() {
                return Err(format!("line {line} names no user"));
            }
            let user = User { name: (*name).into(), uid: (*uid).into(), groups: groups(line, rest), ..User::default() };
            let user = authenticated(Arc::new(user));
            let listed = Verified { user, audiences: None, ends: i64::MAX, basis: Basis::Lasting };
            if users.insert(Fingerprint::of(token.as_bytes()), Arc::new(listed)).is_some() {
                tracing::warn!(line, "the token file repeats a token; the later line counts");
            }
        }
        Ok(Self(users))
    }

    pub fn find(&self, token: &Fingerprint) -> Option<&Arc<Verified>> {
        self.0.get(token)
    }
}

/// The groups in the fourth column. After a space, CSV takes an opening quote for text and splits the list.
fn groups(line: usize, columns: &[&str]) -> Vec<Str> {
    let width = match columns {
        [first, ..] if first.starts_with('"') => {
            columns.iter().position(|column| column.ends_with('"')).unwrap_or(0) + 1
        }
        _ => columns.len().min(1),
    };
    let (list, extra) = columns.split_at(width);
    if extra.iter().any(|column| !column.is_empty()) {
        tracing::warn!(line, "the token file has columns after the fourth, which are ignored; quote a list of groups");
    }
    let names = list.iter().flat_map(|column| column.trim_matches('"').split(',')).map(str::trim);
    names.filter(|name| !name.is_empty()).map(Str::from).collect()
}
