//! The memory allocator, and when it returns free memory to the kernel.

use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay;

/// The C library's allocator would keep the memory that the largest chart needed. mimalloc is built with `no_thp`,
/// because one live byte would keep a huge page of 2 MiB resident.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Returns free memory to the kernel on a timer. mimalloc does so by itself only during allocations, and an idle
/// operator makes hardly any.
pub async fn hand_memory_back() {
    loop {
        tokio::time::sleep(Duration::from_secs(3)).await;
        mimalloc::collect(true);
    }
}

/// Stops mimalloc from returning memory piece by piece, just before the process exits and the kernel takes all of it.
pub fn prepare_exit() {
    mimalloc::option_set(mi_option_purge_delay, -1);
}
