//! A state as the page shows it: with a sign and a word, so that nothing rests on colour alone.

use askama::Template;

use crate::fleet::site::State;
use crate::row::Row;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tone {
    Bad,
    Busy,
    Paused,
    Unknown,
    Good,
}

#[derive(Clone, Template)]
#[template(
    ext = "html",
    source = r#"<span class="badge {{ tone.class() }}"><i aria-hidden="true">{{ tone.sign() }}</i>{{ word }}</span>"#
)]
pub(super) struct Badge {
    pub tone: Tone,
    pub word: String,
}

impl askama::filters::HtmlSafe for Badge {}

impl Tone {
    pub fn class(self) -> &'static str {
        ["bad", "busy", "paused", "unknown", "good"][self as usize]
    }

    pub fn sign(self) -> &'static str {
        ["✕", "◔", "‖", "?", "✓"][self as usize]
    }

    pub fn needs_attention(self) -> bool {
        self < Self::Unknown
    }
}

impl Badge {
    pub fn of_site(state: State) -> Self {
        let tone = match state {
            State::Ready => Tone::Good,
            State::Progressing => Tone::Busy,
            State::Paused => Tone::Paused,
            State::Empty | State::Loading => Tone::Unknown,
            State::Failing | State::Stopped | State::Forbidden | State::Unreachable => Tone::Bad,
        };
        Self { tone, word: format!("{state:?}") }
    }

    pub fn of_row(row: &Row) -> Self {
        let (tone, word) = match row {
            Row { failed: true, .. } => (Tone::Bad, row.reason.as_str()),
            _ if row.is_unhealthy() => (Tone::Bad, "Unhealthy"),
            Row { ready: true, healthy: Some(false), .. } => (Tone::Busy, "Progressing"),
            Row { ready: true, held: true, .. } => (Tone::Paused, "Held"),
            Row { ready: true, .. } => (Tone::Good, "Ready"),
            _ if row.is_done() => (Tone::Unknown, row.reason.as_str()),
            _ if row.is_under_way() => (Tone::Busy, row.reason.as_str()),
            _ => (Tone::Paused, row.reason.as_str()),
        };
        Self { tone, word: word.into() }
    }

    /// For an object's state or health, or a revision's status.
    pub fn of_word(word: &str) -> Self {
        let tone = match word {
            "InSync" | "Healthy" | "deployed" => Tone::Good,
            "Failed" | "Conflict" | "Drifted" | "Missing" | "failed" => Tone::Bad,
            "Unknown" | "Absent" => Tone::Unknown,
            _ => Tone::Busy,
        };
        Self { tone, word: word.into() }
    }
}
