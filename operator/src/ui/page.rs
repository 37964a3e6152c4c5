//! What all views share: addresses, commands, the filter and the response.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::fleet::site::{Site, State};
use crate::row::{Row, SOURCE};
use crate::terminal::printable;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    pub q: String,
    /// Set to show only what needs attention.
    pub attention: Option<String>,
}

/// What to do next, and the command that does it.
pub(super) struct NextStep {
    pub purpose: String,
    pub command: String,
}

#[derive(Template)]
#[template(path = "notice.html")]
struct Notice<'a> {
    title: &'a str,
    text: &'a str,
}

impl Filter {
    pub fn words(&self) -> Vec<String> {
        self.q.split_whitespace().map(str::to_lowercase).collect()
    }

    /// Whether each word of the search is in the text.
    pub fn finds(&self, text: &str) -> bool {
        self.words().iter().all(|word| text.to_lowercase().contains(word))
    }
}

impl NextStep {
    /// Each word is quoted for a shell, as a name may hold anything.
    pub fn new(purpose: impl Into<String>, site: &Site, words: &[&str]) -> Self {
        let words = words.iter().copied().chain(site.flags.iter().map(String::as_str)).map(printable);
        let quoted: Vec<_> = words.map(|word| shlex::try_quote(&word).unwrap_or_default().into_owned()).collect();
        Self { purpose: purpose.into(), command: quoted.join(" ") }
    }

    /// For a state that is about the site as a whole.
    pub fn for_site(site: &Site) -> Option<Self> {
        let (purpose, words): (_, &[&str]) = match site.state {
            State::Unreachable => ("Check the connection", &["kubectl", "cluster-info"]),
            State::Forbidden => ("See what you may read", &["kubectl", "auth", "can-i", "--list"]),
            State::Stopped => {
                ("Look for becket's pod", &["kubectl", "get", "pods", "-A", "-l", "app.kubernetes.io/name=becket"])
            }
            State::Empty => ("Apply a directory", &["becket", "run", "--once", "--manifests", "manifests"]),
            _ => return None,
        };
        Some(Self::new(purpose, site, words))
    }
}

pub(super) fn site_path(context: &str) -> String {
    format!("/sites/{}", utf8_percent_encode(context, RESERVED))
}

/// A source has no page of its own.
pub(super) fn row_path(context: &str, row: &Row) -> String {
    let parts = [&row.kind.to_lowercase(), &row.namespace, &row.name]
        .map(|part| format!("/{}", utf8_percent_encode(part, RESERVED)));
    site_path(context) + &if row.kind == SOURCE { String::new() } else { parts.concat() }
}

pub(super) fn render(page: &impl Template) -> Response {
    page.render().map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), |html| Html(html).into_response())
}

pub(super) fn notice(status: StatusCode, title: &str, text: &str) -> Response {
    (status, render(&Notice { title, text })).into_response()
}

pub(super) fn not_found(text: &str) -> Response {
    notice(StatusCode::NOT_FOUND, "Not found", text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_in_a_command_and_one_segment_in_an_address() {
        let context = "a/b $(reboot)?";
        let flags = vec!["--context".into(), context.into()];
        let site = Site { flags, ..Site::new(context, Vec::new(), Default::default(), None) };
        assert_eq!(NextStep::new("", &site, &["becket", "status"]).command, "becket status --context 'a/b $(reboot)?'");
        assert_eq!(site_path(context), "/sites/a%2Fb%20%24%28reboot%29%3F");
    }
}
