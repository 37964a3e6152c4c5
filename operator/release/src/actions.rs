//! What `next_action` can choose, a file for each kind of action.

pub(crate) mod adopt;
pub(crate) mod deploy;
pub(crate) mod drift;
pub(crate) mod fail;
mod generated;
pub(crate) mod operation;
mod preflight;
mod prune;
pub(crate) mod remediate;
pub(crate) mod restore;
pub(crate) mod rollback;
pub(crate) mod uninstall;
