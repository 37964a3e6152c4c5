//! bcrypt, at the cost that Sprig uses.
//!
//! One hash takes longer than all the rest of a render, and is 17 million Blowfish rounds that each wait for the last.
//! Here a round takes ten cycles; in the `bcrypt` crate, which the tests compare with, it takes thirteen.

use std::hint::black_box;

use base64::Engine;
use base64::alphabet::BCRYPT;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};

const COST: u32 = 10;
const SUBKEYS: usize = 18;
const WORDS: usize = SUBKEYS + 4 * 256;
const PI: &[u8; 4 * WORDS] = include_bytes!(concat!(env!("OUT_DIR"), "/pi"));
const PLAIN_TEXT: &[u8; 24] = b"OrpheanBeholderScryDoubt";
const BASE64: GeneralPurpose = GeneralPurpose::new(&BCRYPT, NO_PAD);

/// A 32-bit word, with its low 24 bits again at the top, where one shift gets at the second byte.
type Word = u64;
/// The gap between the two copies, which catches the carries of the lower.
const GAP: Word = 0xff << 32;

/// The bytes as big-endian words, starting over as often as it takes.
fn words<const COUNT: usize>(bytes: &[u8]) -> [Word; COUNT] {
    let mut endless = bytes.iter().cycle();
    std::array::from_fn(|_| {
        let word = endless.by_ref().take(4).fold(0, |word, byte| word << 8 | Word::from(*byte));
        word | word << 40
    })
}

/// The subkeys, then the four boxes.
struct Blowfish([Word; WORDS]);

impl Blowfish {
    #[inline(always)]
    fn scramble(&self, half: Word) -> Word {
        let look_up = |box_number: usize, byte: u64| self.0[SUBKEYS + 256 * box_number + usize::from(byte as u8)];
        let sum = look_up(0, u64::from(half as u32) >> 24).wrapping_add(look_up(1, half >> 56));
        (sum ^ look_up(2, half >> 8)).wrapping_add(look_up(3, half))
    }

    /// Adding to `tally` keeps the compiler from putting a subkey off until after the lookups, which costs a cycle.
    #[inline(always)]
    fn encrypt(&self, [mut left, mut right]: [Word; 2], tally: &mut Word) -> [Word; 2] {
        left ^= self.0[0];
        for subkey in &self.0[1..17] {
            let keyed = right ^ subkey;
            *tally = tally.wrapping_add(keyed);
            (left, right) = (keyed ^ self.scramble(left), left);
        }
        [right ^ self.0[17], left]
    }

    #[inline(always)]
    fn expand(&mut self, key: &[Word; SUBKEYS], salt: [[Word; 2]; 2]) {
        self.0.iter_mut().zip(key).for_each(|(subkey, word)| *subkey ^= word);
        let (mut block, mut tally) = ([0; 2], 0);
        for pair in 0..WORDS / 2 {
            block = self.encrypt([block[0] ^ salt[pair % 2][0], block[1] ^ salt[pair % 2][1]], &mut tally);
            (self.0[2 * pair], self.0[2 * pair + 1]) = (block[0] & !GAP, block[1] & !GAP);
        }
        black_box(tally);
    }

    #[inline(never)]
    fn expand_unsalted(&mut self, key: &[Word; SUBKEYS]) {
        self.expand(key, [[0; 2]; 2]);
    }
}

/// The hash in its `$2a$` form. Only the first 72 bytes of the password count.
pub(super) fn hash(password: &[u8], salt: [u8; 16]) -> String {
    let (key, salt_key) = (words(&[password, &[0]].concat()), words(&salt));
    let mut cipher = Blowfish(words(PI));
    cipher.expand(&key, [words(&salt[..8]), words(&salt[8..])]);
    for _ in 0..1 << COST {
        cipher.expand_unsalted(&key);
        cipher.expand_unsalted(&salt_key);
    }
    let blocks = PLAIN_TEXT.chunks(8).map(|text| (0..64).fold(words(text), |block, _| cipher.encrypt(block, &mut 0)));
    let digest: Vec<u8> = blocks.flatten().flat_map(|word| (word as u32).to_be_bytes()).take(23).collect();
    format!("$2a${COST}${}{}", BASE64.encode(salt), BASE64.encode(digest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_equal_those_of_the_bcrypt_crate() {
        let mut chance = fastrand::Rng::with_seed(1);
        for length in [0, 1, 7, 55, 71, 72] {
            let password: Vec<u8> = (0..length).map(|_| chance.u8(..)).collect();
            let salt = chance.u128(..).to_be_bytes();
            let expected = ::bcrypt::hash_with_salt(&password, COST, salt).unwrap();
            assert_eq!(hash(&password, salt), expected.format_for_version(::bcrypt::Version::TwoA), "{length} bytes");
        }
    }
}
