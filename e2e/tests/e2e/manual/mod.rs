//! The manual. A guide that needs the fixtures of one topic is tested with that topic.

mod guides;
mod links;

use becket_e2e::*;

/// The documents of each YAML block under a heading of a page.
#[track_caller]
pub fn examples(page: &str, heading: &str) -> Vec<Vec<Value>> {
    Page::read(page).section(heading).blocks("yaml").iter().map(Document::objects).collect()
}
