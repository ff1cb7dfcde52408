//! `continue`: where a list goes on. It holds no secret and no server's state, so any replica can read it.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::{Status, Str, json, value};

/// The content of a continue token.
#[derive(Debug, PartialEq)]
pub struct PageToken {
    /// The snapshot that the pages come from; `None` goes on at the present.
    pub revision: Option<u64>,
    /// The namespace of the last object of the page before.
    pub namespace: Str,
    /// That object's name.
    pub name: Str,
    /// How many objects follow, if known: counting them for each page would make paging quadratic.
    pub remaining: Option<usize>,
}

impl PageToken {
    /// The text that a client sends back.
    pub fn encode(&self) -> String {
        let fields = value!({"rv": self.revision, "ns": &self.namespace, "after": &self.name, "left": self.remaining});
        BASE64_URL_SAFE_NO_PAD.encode(json::to_vec(&fields))
    }

    /// Reads that text, or refuses it with 400.
    pub fn decode(text: &str) -> Result<Self, Status> {
        let read = || {
            let fields = json::parse(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()?.value;
            Some(Self {
                revision: fields["rv"].as_int().map(u64::try_from).transpose().ok()?,
                namespace: fields["ns"].as_str()?.into(),
                name: fields["after"].as_str()?.into(),
                remaining: fields["left"].as_int().and_then(|count| count.try_into().ok()),
            })
        };
        read().ok_or_else(|| Status::bad_request("invalid continue token: continue key is not valid"))
    }
}
