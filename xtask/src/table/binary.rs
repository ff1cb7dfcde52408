//! A position-independent ELF executable for x86-64, laid out as the loader would lay it out.

use anyhow::{Context, Result, ensure};

const LOADED_SEGMENT: usize = 1;

/// Bytes that are read by address.
#[derive(Clone, Copy)]
pub struct Memory<'a>(&'a [u8]);

impl<'a> Memory<'a> {
    /// `length` bytes from `at` on.
    pub fn bytes(self, at: usize, length: usize) -> Result<&'a [u8]> {
        self.0.get(at..).and_then(|rest| rest.get(..length)).context("kube-apiserver has an unexpected layout")
    }

    /// A little-endian number of `width` bytes.
    pub fn number(self, at: usize, width: usize) -> Result<usize> {
        Ok(self.bytes(at, width)?.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }
}

/// The loaded image of a Go program.
pub struct Binary {
    image: Vec<u8>,
    /// The address that offsets in type records count from.
    pub types_start: usize,
    /// The addresses of the type records that the runtime lists; all others are reached from them.
    pub listed_types: Vec<usize>,
}

impl Binary {
    /// Lays out the segments and applies the relocations.
    pub fn load(file: &[u8]) -> Result<Self> {
        ensure!(
            file.starts_with(b"\x7fELF\x02\x01"),
            "the table can only be made from the linux-64 build of kube-apiserver"
        );
        let file = Memory(file);
        let mut image = Vec::new();
        for index in 0..file.number(56, 2)? {
            let header = file.number(32, 8)? + 56 * index;
            if file.number(header, 4)? == LOADED_SEGMENT {
                let content = file.bytes(file.number(header + 8, 8)?, file.number(header + 32, 8)?)?;
                image.resize(file.number(header + 16, 8)?, 0);
                image.extend_from_slice(content);
            }
        }
        for relocation in section(file, ".rela")?.1.chunks_exact(24) {
            let at = Memory(relocation).number(0, 8)?;
            if let Some(place) = image.get_mut(at..).and_then(|rest| rest.get_mut(..8)) {
                place.copy_from_slice(&relocation[16..]);
            }
        }
        let types_start = section(file, ".data.rel.ro")?.0;
        let offsets = section(file, ".data.rel.ro.typelink")?.1.as_chunks().0;
        let listed_types = offsets.iter().map(|offset| types_start + u32::from_le_bytes(*offset) as usize).collect();
        Ok(Self { image, types_start, listed_types })
    }

    /// The image.
    pub fn memory(&self) -> Memory<'_> {
        Memory(&self.image)
    }
}

/// The address and the content of a section.
fn section<'a>(file: Memory<'a>, name: &str) -> Result<(usize, &'a [u8])> {
    let first = file.number(40, 8)?;
    let names = file.number(first + 64 * file.number(62, 2)? + 24, 8)?;
    let wanted = format!("{name}\0");
    let header = (0..file.number(60, 2)?).map(|index| first + 64 * index).find(|header| {
        let found = file.number(*header, 4).and_then(|offset| file.bytes(names + offset, wanted.len()));
        found.is_ok_and(|found| found == wanted.as_bytes())
    });
    let header = header.with_context(|| format!("kube-apiserver has no section {name}"))?;
    Ok((file.number(header + 16, 8)?, file.bytes(file.number(header + 24, 8)?, file.number(header + 32, 8)?)?))
}
