//! The set of named templates that all files share.

use std::cell::Cell;
use std::rc::Rc;

use foldhash::HashMap;

use crate::syntax::Origin;
use crate::syntax::tree::{Node, Tree, is_blank};
use crate::{Budget, Error, Result, Str, format};

/// A file's body, or one of its definitions.
pub(crate) struct Template {
    /// `None` for text that was evaluated at run time.
    file: Option<Rc<str>>,
    tree: Rc<Tree>,
    define: Option<usize>,
    /// How many calls of `include` are inside it now.
    pub(crate) includes: Cell<usize>,
}

impl Template {
    pub(crate) fn new(file: Option<Rc<str>>, tree: Rc<Tree>, define: Option<usize>) -> Self {
        Template { file, tree, define, includes: Cell::new(0) }
    }

    pub(crate) fn origin(&self) -> Origin<'_> {
        self.file.as_deref().map_or(Origin::Value, Origin::File)
    }

    /// The name and the source of its file.
    pub(crate) fn file(&self) -> Option<(Rc<str>, Str)> {
        self.file.clone().map(|name| (name, self.tree.source.clone()))
    }

    pub(crate) fn source(&self) -> &[u8] {
        &self.tree.source
    }

    pub(crate) fn body(&self) -> &[Node] {
        self.define.and_then(|index| self.tree.defines.get(index)).map_or(&self.tree.body, |(_, body)| body)
    }

    pub(crate) fn is_blank(&self) -> bool {
        is_blank(self.body(), &self.tree.source)
    }
}

/// A name, and what it stood for before it was defined anew.
pub(crate) type Shadowed = (Str, Option<Rc<Template>>);

#[derive(Default)]
pub(crate) struct Templates(HashMap<Str, Rc<Template>>);

impl Templates {
    pub(crate) fn get(&self, name: &[u8], budget: &Budget) -> Result<Rc<Template>> {
        budget.scan(name.len())?;
        self.0.get(name).cloned().ok_or_else(|| Error::new(format!("no template {} is defined", format::excerpt(name))))
    }

    /// The last definition wins, unless it is blank.
    pub(crate) fn define(&mut self, name: &Str, template: Template) -> Option<Shadowed> {
        if template.is_blank() && self.0.contains_key(name) {
            return None;
        }
        Some((name.clone(), self.0.insert(name.clone(), Rc::new(template))))
    }

    /// Adds each definition in a tree.
    pub(crate) fn define_all(&mut self, file: Option<&Rc<str>>, tree: &Rc<Tree>) -> Vec<Shadowed> {
        let template = |index| Template::new(file.cloned(), tree.clone(), Some(index));
        tree.defines.iter().enumerate().filter_map(|(index, (name, _))| self.define(name, template(index))).collect()
    }

    pub(crate) fn restore(&mut self, shadowed: Vec<Shadowed>) {
        for (name, earlier) in shadowed {
            match earlier {
                Some(template) => self.0.insert(name, template),
                None => self.0.remove(&name),
            };
        }
    }
}

/// Trees by their source. Subcharts repeat the same library, and charts evaluate the same value many times.
#[derive(Default)]
pub(crate) struct ParseCache {
    trees: HashMap<Str, Rc<Tree>>,
    size: usize,
}

impl ParseCache {
    const CAPACITY: usize = 32 << 20;

    pub(crate) fn get(&self, source: &[u8]) -> Option<Rc<Tree>> {
        self.trees.get(source).cloned()
    }

    pub(crate) fn insert(&mut self, tree: Rc<Tree>) {
        if self.size > Self::CAPACITY {
            *self = Self::default();
        }
        self.size += tree.size();
        self.trees.insert(tree.source.clone(), tree);
    }
}
