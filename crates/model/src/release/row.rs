//! The condition in front of a row of a text table, such as `[1.35-]`.

use super::Release;

/// The releases from one to another, both included. It is written `1.35-1.36`, and either end may be left open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    first: Release,
    last: Release,
}

impl Span {
    const ALL: Self = Self { first: Release::OLDEST, last: Release::NEWEST };

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-')?;
        let end = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
        Some(Self { first: end(first, Release::OLDEST)?, last: end(last, Release::NEWEST)? })
    }

    /// The releases that a row is for, and the rest of it.
    pub fn of_row(row: &str) -> (Self, &str) {
        match split_condition(row) {
            (Some(condition), rest) => (Self::parse(condition).expect("a table names known releases"), rest),
            (None, rest) => (Self::ALL, rest),
        }
    }

    pub fn contains(self, release: Release) -> bool {
        (self.first..=self.last).contains(&release)
    }

    pub fn first(self) -> Release {
        self.first
    }
}

/// The text in brackets with which a row begins, if any, and the rest. Indentation is dropped.
pub(super) fn split_condition(row: &str) -> (Option<&str>, &str) {
    let row = row.trim_start();
    match row.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        Some((condition, rest)) => (Some(condition), rest),
        None => (None, row),
    }
}
