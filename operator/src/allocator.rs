//! The allocator, tuned for a short command or for an operator that mostly rests.

use std::time::Duration;

use mimalloc::sys::{mi_option_allow_thp, mi_option_purge_delay};

/// The C library's allocator would keep what the largest chart took.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Huge pages save a short command a tenth of its time in page faults, but one live byte keeps 2 MiB resident. The
/// allocator takes its first ones before `main`, so the process starts again, with a setting that it inherits.
pub fn use_small_pages() {
    mimalloc::option_set(mi_option_allow_thp, 0);
    #[cfg(target_os = "linux")]
    {
        use std::env;
        use std::os::unix::process::CommandExt;

        use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

        let mut words = env::args_os();
        if transparent_huge_pages_are_disabled() == Ok(false)
            && disable_transparent_huge_pages(true).is_ok()
            && transparent_huge_pages_are_disabled() == Ok(true)
            && let (Ok(program), Some(name)) = (env::current_exe(), words.next())
        {
            // If this fails, the operator only holds a few MiB more.
            let _ = std::process::Command::new(program).arg0(name).args(words).exec();
        }
    }
}

/// Once a chart is loaded, the huge pages that are there hold a usual render, and one more would stay mostly empty.
pub fn take_no_more_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// The allocator does so by itself only while it is in use, and an operator at rest hardly uses it.
pub async fn hand_memory_back() {
    loop {
        tokio::time::sleep(Duration::from_secs(3)).await;
        mimalloc::collect(true);
    }
}

/// The allocator would hand memory back piece by piece, just before the kernel takes all of it.
pub fn prepare_exit() {
    mimalloc::option_set(mi_option_purge_delay, -1);
}
