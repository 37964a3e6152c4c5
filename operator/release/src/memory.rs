//! What a HelmChart keeps in memory between reconciles. Losing it costs only time.

use becket_apply::{Deleted, DriftBackoffs, GraceTimer};

use crate::desired::InputMemory;
use crate::helm_lock::LockTimer;
use crate::hooks::watch::HookWatch;

#[derive(Default)]
pub struct ReleaseMemory {
    /// The objects that the HelmChart wants are known.
    pub(crate) has_rendered: bool,
    pub backoffs: DriftBackoffs,
    pub grace: GraceTimer,
    pub(crate) input: InputMemory,
    pub(crate) lock: LockTimer,
    pub(crate) hook: HookWatch,
    /// What an uninstall has deleted and is not gone yet, and until when it waits for that, in seconds since the epoch.
    pub(crate) deleting: (Vec<Deleted>, i64),
}
