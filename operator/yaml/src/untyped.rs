//! A document as it is written, apart from its aliases, which are expanded.

#[derive(Debug, Clone, PartialEq)]
pub struct Untyped {
    pub content: Content,
    /// Where it starts in the text, its anchor and tag included. For an alias, that is where the anchor stands.
    pub offset: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    /// A scalar whose text decides its type.
    Plain(String),
    /// A scalar that is quoted, a block or tagged.
    Text(String),
    List(Vec<Untyped>),
    /// Every entry in order, with merge keys (`<<`) and repeated keys.
    Map(Vec<(Untyped, Untyped)>),
}
