/// Why memory was not reserved. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Others have the memory. `needed` is all that the owner would have had.
    #[error("waiting for memory, which other releases are using")]
    Busy { needed: usize },
    #[error(
        "the release needs more than its limit of {} MiB, out of the memory budget of {} MiB; make the chart, its \
         values, its lookups or its output smaller, or raise --memory-budget and the pod's memory limit",
        limit >> 20,
        budget >> 20
    )]
    TooLarge { limit: usize, budget: usize },
}
