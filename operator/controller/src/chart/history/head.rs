//! A gzip stream whose start is compressed apart from its end, so that the end alone can be replaced.
//!
//! Any gzip reader takes it as one text. An extra field of the header, which they skip, says where the start ends.

use std::io::{Read, Write};

use crc32fast::Hasher;
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

/// A gzip header with no time or name, up to the twelve bytes of its one extra field, `bk`. Those are the start's
/// compressed length, its CRC and its length.
const HEADER: [u8; 16] = [0x1f, 0x8b, 8, 4, 0, 0, 0, 0, 0, 0xff, 16, 0, b'b', b'k', 12, 0];

/// The start of a text, compressed.
pub(super) struct Head {
    deflated: Vec<u8>,
    crc: u32,
    length: u32,
}

impl Head {
    pub fn new(text: &[u8]) -> Self {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        // Writing to memory cannot fail. The flush ends on a whole byte, but does not end the stream.
        let deflated = encoder.write_all(text).and_then(|()| encoder.flush_finish()).unwrap_or_default();
        Self { deflated, crc: crc32fast::hash(text), length: text.len() as u32 }
    }

    /// The gzip stream of this start followed by `tail`.
    pub fn join(&self, tail: &[u8]) -> Vec<u8> {
        let field = [self.deflated.len() as u32, self.crc, self.length].map(u32::to_le_bytes);
        let start = [&HEADER, field.as_flattened(), &self.deflated].concat();
        let mut encoder = DeflateEncoder::new(start, Compression::new(2));
        let mut packed = encoder.write_all(tail).and_then(|()| encoder.finish()).unwrap_or_default();
        packed.extend(self.trailer(tail).as_flattened());
        packed
    }

    /// Undoes `join` without reading the start. `None` for any other stream, and for a tail longer than `most`.
    pub fn split(packed: &[u8], most: u64) -> Option<(Self, Vec<u8>)> {
        let (field, rest) = packed.strip_prefix(&HEADER)?.split_first_chunk::<12>()?;
        let [packed_length, crc, length] = <[_; 3]>::try_from(field.as_chunks().0).ok()?.map(u32::from_le_bytes);
        let (deflated, rest) = rest.split_at_checked(packed_length as usize)?;
        let (packed_tail, trailer) = rest.split_last_chunk::<8>()?;
        let (head, mut tail) = (Self { deflated: deflated.to_vec(), crc, length }, Vec::new());
        DeflateDecoder::new(packed_tail).take(most).read_to_end(&mut tail).ok()?;
        (head.trailer(&tail).as_flattened() == trailer).then_some((head, tail))
    }

    /// The CRC and the length of the whole, which gzip counts modulo 2³².
    fn trailer(&self, tail: &[u8]) -> [[u8; 4]; 2] {
        let mut crc = Hasher::new_with_initial(self.crc);
        crc.update(tail);
        [crc.finalize(), self.length.wrapping_add(tail.len() as u32)].map(u32::to_le_bytes)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use flate2::read::GzDecoder;

    use super::*;
    use crate::record::pack;

    fn unpacked(packed: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        GzDecoder::new(packed).read_to_end(&mut text).unwrap();
        text
    }

    fn text(rng: &mut Rng) -> Vec<u8> {
        let (length, alphabet) = (rng.usize(..1 << rng.clone().usize(..18)), rng.u8(..));
        (0..length).map(|_| rng.u8(..=alphabet)).collect()
    }

    #[test]
    fn any_start_and_end_read_as_one_text_however_often_the_end_is_replaced() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..100 {
            let start = text(&mut rng);
            let mut head = Head::new(&start);
            for _ in 0..3 {
                let end = text(&mut rng);
                let packed = head.join(&end);
                assert_eq!(unpacked(&packed), [&*start, &*end].concat());
                let found;
                (head, found) = Head::split(&packed, u64::MAX).unwrap();
                assert_eq!(found, end);
            }
        }
    }

    #[test]
    fn a_damaged_or_foreign_stream_gives_no_other_end() {
        let packed = Head::new(b"the start, ").join(b"and the end");
        for index in 0..packed.len() {
            assert!(Head::split(&packed[..index], 99).is_none(), "cut at {index}");
            for bit in 0..8 {
                let mut damaged = packed.clone();
                damaged[index] ^= 1 << bit;
                assert!(Head::split(&damaged, 99).is_none_or(|(_, end)| end == b"and the end"), "{index}, {bit}");
            }
        }
        assert!(Head::split(&packed, 10).is_none());
        assert!(Head::split(&pack(b"the start, and the end", Compression::fast()), 99).is_none());
    }
}
