//! The two versions of go-yaml that Helm writes with.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// `toYaml` and kubectl.
    V2,
    /// `toYamlPretty`: lists are indented, and nothing is folded.
    V3,
}
