//! What an import has to say about the ways in which it differs from its origin.

use std::fmt::Display;

use roadstead_model::Value;

const MAX_NOTES: usize = 100;
const MAX_NOTE_BYTES: usize = 400;

/// What takes the place of the notes beyond the limit.
const OVERFLOW: &str = "and more that is not listed";

/// Sentences for a person, bounded in number and length. Each is one line, and none is repeated.
#[derive(Clone, Debug, Default)]
pub struct Notes(Vec<String>);

impl Notes {
    /// The notes in a list of strings.
    pub fn from_value(list: &Value) -> Self {
        let mut notes = Self::default();
        list.strs().for_each(|note| notes.add(note));
        notes
    }

    /// The notes, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(super) fn to_value(&self) -> Value {
        self.iter().collect()
    }

    pub(super) fn add(&mut self, note: impl Display) {
        if self.0.len() > MAX_NOTES {
            return;
        }
        let note = one_line(&note.to_string(), MAX_NOTE_BYTES);
        if !self.0.contains(&note) {
            self.0.push(if self.0.len() < MAX_NOTES { note } else { OVERFLOW.into() });
        }
    }

    pub(super) fn append(&mut self, others: &Self) {
        others.iter().for_each(|note| self.add(note));
    }

    /// Says the same of many names, in as few notes as hold them.
    pub(super) fn add_list(&mut self, opening: &str, names: &[String]) {
        let mut note = String::new();
        for name in names {
            if !note.is_empty() && note.len() + ", ".len() + name.len() > MAX_NOTE_BYTES {
                self.add(std::mem::take(&mut note));
            }
            note = if note.is_empty() { format!("{opening}: {name}") } else { format!("{note}, {name}") };
        }
        if !note.is_empty() {
            self.add(note);
        }
    }
}

/// Text from another server as one line of limited length. It ends up in a column of `kubectl get`.
pub(super) fn one_line(text: &str, max_bytes: usize) -> String {
    const ELLIPSIS: char = '…';
    let is_cut = text.len() > max_bytes;
    let kept = if is_cut { &text[..text.floor_char_boundary(max_bytes - ELLIPSIS.len_utf8())] } else { text };
    let characters = kept.chars().map(|character| if character.is_control() { ' ' } else { character });
    characters.chain(is_cut.then_some(ELLIPSIS)).collect()
}
