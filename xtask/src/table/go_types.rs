//! What OpenAPI does not say about a type, read from the records that Go keeps for reflection: protobuf numbers,
//! pointers, inlining and `omitempty`.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::binary::Binary;

/// The fields of each Kubernetes struct, by its OpenAPI name.
pub type GoTypes = HashMap<String, Vec<GoField>>;

/// One field that has a JSON tag.
pub struct GoField {
    /// A scalar or an OpenAPI name, behind any of `*`, `[]` and `{}` (a map).
    pub type_name: String,
    /// The JSON tag, such as `name,omitempty`.
    pub json: String,
    /// The number in the protobuf tag. The wire type there is wrong for about a hundred fields.
    pub number: Option<u16>,
}

// Go's `reflect.Kind`.
const MAP: usize = 21;
const POINTER: usize = 22;
const SLICE: usize = 23;
const STRUCT: usize = 25;
const SCALARS: [(usize, &str); 6] =
    [(1, "bool"), (5, "int32"), (6, "int64"), (8, "uint8"), (14, "float64"), (24, "string")];

/// Finds every Kubernetes struct that the program's listed types lead to.
pub fn read(binary: &Binary) -> Result<GoTypes> {
    let (mut found, mut seen, mut pending) = (GoTypes::new(), HashSet::new(), binary.listed_types.clone());
    while let Some(at) = pending.pop() {
        let record = Record { binary, at };
        match record.kind()? {
            _ if !seen.insert(at) => {}
            MAP | POINTER | SLICE => pending.push(record.element()?.at),
            STRUCT => {
                let (name, fields) = (record.name()?, record.fields()?);
                pending.extend(fields.iter().map(|(of_type, _)| of_type.at));
                if name.starts_with("io.k8s.") {
                    let described = fields.iter().filter_map(|(of_type, tags)| describe(*of_type, tags).transpose());
                    found.insert(name, described.collect::<Result<_>>()?);
                }
            }
            _ => {}
        }
    }
    Ok(found)
}

fn describe(of_type: Record<'_>, tags: &str) -> Result<Option<GoField>> {
    let tag = |key: &str| tags.split_once(&format!("{key}:\""))?.1.split('"').next();
    let Some(json) = tag("json") else { return Ok(None) };
    let number = tag("protobuf").and_then(|tag| tag.split(',').nth(1)?.parse().ok());
    Ok(Some(GoField { type_name: of_type.name()?, json: json.into(), number }))
}

/// Go's record of one type. The offsets are those of its `internal/abi` on a 64-bit machine.
#[derive(Clone, Copy)]
struct Record<'a> {
    binary: &'a Binary,
    at: usize,
}

impl<'a> Record<'a> {
    fn number(self, offset: usize, width: usize) -> Result<usize> {
        self.binary.memory().number(self.at + offset, width)
    }

    fn kind(self) -> Result<usize> {
        Ok(self.number(23, 1)? & 31)
    }

    fn element(self) -> Result<Self> {
        Ok(Self { at: self.number(if self.kind()? == MAP { 56 } else { 48 }, 8)?, ..self })
    }

    fn name(self) -> Result<String> {
        let is_named = self.number(20, 1)? & 1 == 1;
        let prefix = match self.kind()? {
            POINTER => "*",
            SLICE => "[]",
            MAP => "{}",
            STRUCT if is_named => return Ok(openapi_name(self.name_at(80)?, self.name_at(40)?)),
            kind => return Ok(SCALARS.iter().find(|(known, _)| *known == kind).map_or("any", |(_, name)| name).into()),
        };
        Ok(format!("{prefix}{}", self.element()?.name()?))
    }

    fn name_at(self, offset: usize) -> Result<&'a str> {
        Ok(self.text(self.binary.types_start + self.number(offset, 4)? + 1)?.0)
    }

    /// The type and the tags of each field of a struct.
    fn fields(self) -> Result<Vec<(Self, &'a str)>> {
        let (memory, first) = (self.binary.memory(), self.number(56, 8)?);
        let field = |index| {
            let name = memory.number(first + 24 * index, 8)?;
            let has_tags = memory.number(name, 1)? & 2 != 0;
            let tags = if has_tags { self.text(self.text(name + 1)?.1)?.0 } else { "" };
            Ok((Self { at: memory.number(first + 24 * index + 8, 8)?, ..self }, tags))
        };
        (0..self.number(64, 8)?).map(field).collect()
    }

    /// A string behind a varint length, and the address after it.
    fn text(self, mut at: usize) -> Result<(&'a str, usize)> {
        let (memory, mut length) = (self.binary.memory(), 0);
        for shift in (0..32).step_by(7) {
            let byte = memory.number(at, 1)?;
            (length, at) = (length | (byte & 0x7f) << shift, at + 1);
            if byte < 0x80 {
                break;
            }
        }
        Ok((std::str::from_utf8(memory.bytes(at, length)?)?, at + length))
    }
}

/// `k8s.io/api/core/v1` and `*v1.Pod` make `io.k8s.api.core.v1.Pod`.
fn openapi_name(package: &str, name: &str) -> String {
    let (host, path) = package.split_once('/').unwrap_or((package, ""));
    host.rsplit('.').chain(path.split('/')).chain(name.rsplit('.').next()).collect::<Vec<_>>().join(".")
}
