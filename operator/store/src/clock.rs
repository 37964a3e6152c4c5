//! The time, in the forms that are stored.

/// Seconds since the epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// RFC 3339, as in Helm's releases.
pub fn timestamp() -> String {
    jiff::Timestamp::now().to_string()
}
