//! The protobuf wire format: numbered varints, fixed-width numbers and length-prefixed bytes.

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const BYTES: u32 = 2;
const FIXED_32: u32 = 5;

/// Appends an integer or boolean field.
pub fn write_int(number: u32, value: i64, out: &mut Vec<u8>) {
    write_tag(number, VARINT, out);
    write_varint(value.cast_unsigned(), out);
}

/// Appends a `double` field.
pub fn write_double(number: u32, value: f64, out: &mut Vec<u8>) {
    write_tag(number, FIXED_64, out);
    out.extend_from_slice(&value.to_le_bytes());
}

/// Appends a string or bytes field.
pub fn write_bytes(number: u32, content: impl AsRef<[u8]>, out: &mut Vec<u8>) {
    write_header(number, content.as_ref().len(), out);
    out.extend_from_slice(content.as_ref());
}

/// Appends a length-prefixed field with whatever `content` appends.
pub fn write_nested(number: u32, out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    // Most lengths fit one byte; for the others the content is moved along.
    write_header(number, 0, out);
    let start = out.len();
    content(out);
    let end = out.len();
    match u8::try_from(end - start) {
        Ok(length @ ..0x80) => out[start - 1] = length,
        _ => {
            write_varint((end - start) as u64, out);
            let width = out.len() - end;
            let mut length = [0; 10];
            length[..width].copy_from_slice(&out[end..]);
            out.pop();
            out.copy_within(start..end, start + width - 1);
            out[start - 1..][..width].copy_from_slice(&length[..width]);
        }
    }
}

/// Appends the start of a length-prefixed field.
pub(super) fn write_header(number: u32, length: usize, out: &mut Vec<u8>) {
    write_tag(number, BYTES, out);
    write_varint(length as u64, out);
}

fn write_tag(number: u32, wire_type: u32, out: &mut Vec<u8>) {
    write_varint(u64::from(number << 3 | wire_type), out);
}

fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Why bytes are not the message that they should be.
pub type Malformed = &'static str;

const TRUNCATED: Malformed = "the message ends in the middle of a field";
const WRONG_TYPE: Malformed = "the field has the wrong wire type";

/// The content of one field.
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    /// An integer or a boolean.
    Varint(u64),
    /// A number of 32 or 64 bits.
    Fixed(&'a [u8]),
    /// A string, bytes, a message or packed numbers.
    Bytes(&'a [u8]),
}

impl<'a> Payload<'a> {
    /// The content of an integer or boolean field.
    pub fn int(self) -> Result<i64, Malformed> {
        if let Self::Varint(value) = self { Ok(value.cast_signed()) } else { Err(WRONG_TYPE) }
    }

    /// The content of a `double` field.
    pub fn double(self) -> Result<f64, Malformed> {
        let Self::Fixed(bytes) = self else { return Err(WRONG_TYPE) };
        bytes.try_into().map(f64::from_le_bytes).map_err(|_| WRONG_TYPE)
    }

    /// The content of a length-prefixed field.
    pub fn bytes(self) -> Result<&'a [u8], Malformed> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(WRONG_TYPE) }
    }

    /// The last value of each of a message's fields 1 to `N`.
    pub fn first_fields<const N: usize>(self) -> Result<[Option<Payload<'a>>; N], Malformed> {
        let mut fields = Fields(self.bytes()?);
        let mut found = [None; N];
        while let Some((number, payload)) = fields.read()? {
            if let Some(slot) = found.get_mut(number as usize - 1) {
                *slot = Some(payload);
            }
        }
        Ok(found)
    }
}

/// What is still to be read of a message.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field and its number.
    pub fn read(&mut self) -> Result<Option<(u32, Payload<'a>)>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let tag = u32::try_from(self.varint()?).ok().filter(|tag| tag >> 3 > 0).ok_or("a field number is invalid")?;
        let payload = match tag & 7 {
            VARINT => Payload::Varint(self.varint()?),
            FIXED_64 => Payload::Fixed(self.take(8)?),
            FIXED_32 => Payload::Fixed(self.take(4)?),
            BYTES => Payload::Bytes(self.varint().and_then(|length| self.take(length))?),
            _ => return Err("a wire type is invalid"),
        };
        Ok(Some((tag >> 3, payload)))
    }

    pub(super) fn varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.0.split_off_first().ok_or(TRUNCATED)?;
            value |= u64::from(byte & 0x7f) << shift;
            if *byte < 0x80 {
                return Ok(value);
            }
        }
        Err("an integer is longer than 64 bits")
    }

    fn take(&mut self, length: u64) -> Result<&'a [u8], Malformed> {
        usize::try_from(length).ok().and_then(|length| self.0.split_off(..length)).ok_or(TRUNCATED)
    }
}
