//! The stored form of an object: its body, and beside it all that the store reads, so that it never parses a body.
//!
//! A payload starts with a byte of flags and the end offsets (`u32`, little-endian) of six sections: version, uid,
//! labels, fields, owners and hidden. The body takes the rest. Labels, fields and owners are lists of strings, each
//! behind its length in LEB128.

use std::sync::Arc;
use std::{fmt, iter, str};

const DELETING: u8 = 1;
const SECTIONS: usize = 6;
const HEADER: usize = 1 + 4 * SECTIONS;

#[derive(Clone, Copy)]
enum Section {
    Version,
    Uid,
    Labels,
    Fields,
    Owners,
    Hidden,
}

/// The parts of a [`Payload`], borrowed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Envelope<'a> {
    /// The `apiVersion` that the body is in.
    pub version: &'a str,
    /// The object's uid.
    pub uid: &'a str,
    /// Its labels, sorted by key.
    pub labels: &'a [(&'a str, &'a str)],
    /// Its selectable fields.
    pub fields: &'a [(&'a str, &'a str)],
    /// The uids of its owners.
    pub owners: &'a [&'a str],
    /// Whether its deletion has begun.
    pub deleting: bool,
    /// Data about the object that clients never see, such as the fields that its stored version cannot hold.
    pub hidden: &'a [u8],
    /// The object, without its `resourceVersion`.
    pub body: &'a [u8],
}

impl Envelope<'_> {
    /// Packs the parts into one allocation.
    ///
    /// # Panics
    /// If the parts other than the body exceed 4 GiB.
    pub fn encode(&self) -> Payload {
        let mut size = HEADER;
        let mut header = [0; HEADER];
        header[0] = if self.deleting { DELETING } else { 0 };
        self.sections(|section, bytes| {
            size += bytes.len();
            let end = u32::try_from(size).expect("requests are limited to far less than 4 GiB");
            header[1 + 4 * section as usize..][..4].copy_from_slice(&end.to_le_bytes());
        });

        let mut payload: Arc<[u8]> = iter::repeat_n(0, size + self.body.len()).collect();
        let mut rest = Arc::get_mut(&mut payload).expect("a new Arc is not shared");
        let mut write = |bytes: &[u8]| {
            rest.split_off_mut(..bytes.len()).expect("the size was measured above").copy_from_slice(bytes);
        };
        write(&header);
        self.sections(|_, bytes| write(bytes));
        write(self.body);
        Payload(payload)
    }

    /// Hands over the sections in order, each in at least one piece.
    fn sections(&self, mut piece: impl FnMut(Section, &[u8])) {
        piece(Section::Version, self.version.as_bytes());
        piece(Section::Uid, self.uid.as_bytes());
        for (section, pairs) in [(Section::Labels, self.labels), (Section::Fields, self.fields)] {
            piece(section, &[]);
            for text in pairs.iter().flat_map(|&(key, value)| [key, value]) {
                write_string(text, |bytes| piece(section, bytes));
            }
        }
        piece(Section::Owners, &[]);
        for owner in self.owners {
            write_string(owner, |bytes| piece(Section::Owners, bytes));
        }
        piece(Section::Hidden, self.hidden);
    }
}

/// An encoded [`Envelope`]: the bytes that a back end persists. Clones share them.
#[derive(Clone, PartialEq, Eq)]
pub struct Payload(Arc<[u8]>);

impl Payload {
    /// The `apiVersion` that the body is in.
    pub fn version(&self) -> &str {
        text(self.section(Section::Version))
    }

    /// The object's uid.
    pub fn uid(&self) -> &str {
        text(self.section(Section::Uid))
    }

    /// The labels, sorted by key.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs(Section::Labels).map(|(key, value)| (text(key), text(value)))
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.lookup(Section::Labels, key)
    }

    /// The selectable fields.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs(Section::Fields).map(|(key, value)| (text(key), text(value)))
    }

    /// The value of one selectable field.
    pub fn field(&self, key: &str) -> Option<&str> {
        self.lookup(Section::Fields, key)
    }

    /// The uids of the owners.
    pub fn owners(&self) -> impl Iterator<Item = &str> {
        Strings(self.section(Section::Owners)).map(text)
    }

    /// Whether the object's deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self.0[0] & DELETING != 0
    }

    /// Data about the object that clients never see. See [`Envelope::hidden`].
    pub fn hidden(&self) -> &[u8] {
        self.section(Section::Hidden)
    }

    /// The object, without its `resourceVersion`.
    pub fn body(&self) -> &[u8] {
        &self.0[self.end(SECTIONS - 1)..]
    }

    /// The persisted form.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Reads the persisted form, unless it has an unknown flag or its sections do not lie in order within it.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let payload = Self(bytes.into());
        let bounds = iter::once(HEADER).chain((0..SECTIONS).map(|index| payload.end(index))).chain([bytes.len()]);
        (bytes.len() >= HEADER && bytes[0] & !DELETING == 0 && bounds.is_sorted()).then_some(payload)
    }

    /// A copy in an allocation of its own.
    pub(crate) fn duplicate(&self) -> Self {
        Self(self.as_bytes().into())
    }

    /// Whether the two have the same labels and the same owners.
    pub(crate) fn same_labels_and_owners(&self, other: &Self) -> bool {
        [Section::Labels, Section::Owners].into_iter().all(|section| self.section(section) == other.section(section))
    }

    fn end(&self, index: usize) -> usize {
        let (ends, _) = self.0[1..HEADER].as_chunks();
        u32::from_le_bytes(ends[index]) as usize
    }

    fn section(&self, section: Section) -> &[u8] {
        let index = section as usize;
        let start = index.checked_sub(1).map_or(HEADER, |before| self.end(before));
        &self.0[start..self.end(index)]
    }

    fn pairs(&self, section: Section) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut strings = Strings(self.section(section));
        iter::from_fn(move || Some((strings.next()?, strings.next()?)))
    }

    /// Keys are compared as bytes, so that only the value that is found is checked for UTF-8.
    fn lookup(&self, section: Section, wanted: &str) -> Option<&str> {
        self.pairs(section).find(|&(key, _)| key == wanted.as_bytes()).map(|(_, value)| text(value))
    }
}

/// Leaves out the body and the hidden part, which may be secret.
impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Payload").field("uid", &self.uid()).field("size", &self.0.len()).finish_non_exhaustive()
    }
}

pub(crate) fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

/// Writes a string for [`Strings`] to read.
pub(crate) fn write_string(text: &str, mut write: impl FnMut(&[u8])) {
    let mut length = text.len();
    while length >= 0x80 {
        write(&[length as u8 | 0x80]);
        length >>= 7;
    }
    write(&[length as u8]);
    write(text.as_bytes());
}

/// Reads strings that each follow their length. The field is what remains.
pub(crate) struct Strings<'a>(pub &'a [u8]);

impl<'a> Iterator for Strings<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let mut length = 0;
        for shift in (0..u32::BITS).step_by(7) {
            let byte = *self.0.split_off_first()?;
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return self.0.split_off(..length);
            }
        }
        None
    }
}
