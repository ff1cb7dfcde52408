//! The PEM blocks in a text, as Go finds them. Kubelets read these texts with Go, so the server must see the same blocks.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use roadstead_model::effort;
use x509_parser::prelude::{FromDer, X509Certificate};

pub(super) const CERTIFICATE: &str = "CERTIFICATE";

/// Go ignores the bits that are left over at the end.
const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// What reading a byte as PEM, and then as X.509, counts for.
const STEPS_PER_BYTE: usize = 4;

pub(super) struct Block<'a> {
    pub label: &'a str,
    pub has_headers: bool,
    pub contents: Vec<u8>,
}

impl Block<'_> {
    /// The contents, if they are one X.509 certificate.
    pub fn certificate(&self) -> Option<X509Certificate<'_>> {
        match X509Certificate::from_der(&self.contents) {
            Ok(([], certificate)) => Some(certificate),
            _ => None,
        }
    }
}

/// A block whose last line has yet to come.
struct OpenBlock<'a> {
    label: &'a str,
    has_headers: bool,
    body: String,
}

impl<'a> OpenBlock<'a> {
    fn add(&mut self, line: &str) {
        if self.body.is_empty() && line.contains(':') {
            self.has_headers = true;
        } else {
            self.body.extend(line.split([' ', '\t', '\r']));
        }
    }

    fn close(self, label: &str) -> Option<Block<'a>> {
        let contents = BASE64.decode(self.body).ok().filter(|_| label == self.label)?;
        Some(Block { label: self.label, has_headers: self.has_headers, contents })
    }
}

/// The blocks of a text. A malformed one is passed over, like the text between blocks.
pub(super) fn read(text: &str) -> Vec<Block<'_>> {
    effort::spend(text.len() * STEPS_PER_BYTE);

    let mut blocks = Vec::new();
    let mut open: Option<OpenBlock<'_>> = None;
    for line in text.lines() {
        if let Some(label) = boundary(line, "-----BEGIN ") {
            open = Some(OpenBlock { label, has_headers: false, body: String::new() });
        } else if let Some(label) = boundary(line, "-----END ") {
            blocks.extend(open.take().and_then(|block| block.close(label)));
        } else if let Some(block) = &mut open {
            block.add(line);
        }
    }
    blocks
}

/// The label of a line that begins or ends a block.
fn boundary<'a>(line: &'a str, start: &str) -> Option<&'a str> {
    line.trim_end_matches([' ', '\t']).strip_prefix(start)?.strip_suffix("-----")
}

/// A certificate as a block.
pub(super) fn write_certificate(der: &[u8]) -> String {
    /// These many bytes make a line of 64 characters.
    const BYTES_PER_LINE: usize = 48;

    let lines: Vec<_> = der.chunks(BYTES_PER_LINE).map(|bytes| BASE64.encode(bytes)).collect();
    format!("-----BEGIN {CERTIFICATE}-----\n{}\n-----END {CERTIFICATE}-----\n", lines.join("\n"))
}
