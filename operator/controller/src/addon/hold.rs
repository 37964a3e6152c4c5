//! `becket hold` for an Addon.

use std::path::Path;

use becket_api::Addon;
use becket_apply::inputs::is_held;
use becket_apply::{Retry, Step};
use becket_directory::State;
use becket_store::Record;

use super::context::AddonContext;
use crate::k3s_server;

/// Done unless the Addon is held, and its file is no longer as the record has it.
pub(super) fn held_change(cx: &AddonContext<'_>, addon: Option<&Addon>, record: &Record) -> Step {
    let known =
        record.file.as_ref().filter(|_| !record.is_disowned && addon.is_some_and(|addon| is_held(&addon.metadata)));
    // k3s applies its own files whatever becket does, and a repair would then undo that.
    let Some(known) = known.filter(|known| k3s_server::addon_of(cx.controller, Path::new(&known.source)).is_none())
    else {
        return Step::DONE;
    };
    let change = match cx.file.as_ref().map(|file| &file.state) {
        Some(State::Present { checksum }) if *checksum != known.checksum => "has changed",
        Some(State::Disabled) => "is disabled",
        None => "is gone",
        Some(_) => return Step::DONE,
    };
    cx.hold(format!("the file {change}, and that is held until `becket resume`"), Retry::OnChange)
}
