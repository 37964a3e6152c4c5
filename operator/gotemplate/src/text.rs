//! Go's strings, which are bytes and need not be UTF-8.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use crate::budget::live;

const INLINE: usize = 22;
const HEAP_OVERHEAD: usize = 32;

/// An immutable byte string that is cheap to clone.
#[derive(Clone)]
pub struct Str(Storage);

#[derive(Clone)]
enum Storage {
    Inline(u8, [u8; INLINE]),
    Heap(Counted),
    /// The host's own bytes, which count against its limits and not a render's.
    Shared(Arc<Vec<u8>>),
}

#[derive(Clone)]
struct Counted(Rc<[u8]>);

impl Drop for Counted {
    #[inline]
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            live::release(self.0.len() + HEAP_OVERHEAD);
        }
    }
}

impl Str {
    /// The empty string.
    pub const EMPTY: Str = Str(Storage::Inline(0, [0; INLINE]));

    /// A string that refers to the host's bytes instead of copying them.
    pub fn shared(bytes: &Arc<Vec<u8>>) -> Self {
        Str(Storage::Shared(Arc::clone(bytes)))
    }

    /// The text, with U+FFFD for whatever is not UTF-8.
    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }
}

impl Default for Str {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Storage::Heap(bytes) => &bytes.0,
            Storage::Shared(bytes) => bytes,
        }
    }
}

impl From<&[u8]> for Str {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        if bytes.len() <= INLINE {
            let mut inline = [0; INLINE];
            inline[..bytes.len()].copy_from_slice(bytes);
            return Str(Storage::Inline(bytes.len() as u8, inline));
        }
        live::hold(bytes.len() + HEAP_OVERHEAD);
        Str(Storage::Heap(Counted(bytes.into())))
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        bytes.as_slice().into()
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.as_bytes().into()
    }
}

impl From<&Str> for Str {
    fn from(text: &Str) -> Self {
        text.clone()
    }
}

impl AsRef<[u8]> for Str {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Str {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lossy().fmt(f)
    }
}
