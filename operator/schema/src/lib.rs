//! JSON Schema, drafts 4 to 2020-12, as Helm applies a `values.schema.json`.
//!
//! The text of a schema, template values and a [`Budget`] go in. Out come warnings, and an [`Error`] if the schema is
//! invalid or the values do not meet it. The crate does no I/O, and must not depend on charts or Kubernetes.
//!
//! becket has its own validator because a schema is as untrusted as a template. This one stops when the budget runs
//! out, fetches no reference, reads patterns as Go does, and quotes no value in a message.

mod compile;
mod error;
mod formats;
mod keywords;
mod spelling;
mod validate;

use becket_gotemplate::{Budget, Value};

use self::compile::Schema;
pub use self::error::Error;
pub use self::formats::is_date_time;
pub use self::spelling::nearest;
use self::validate::MAX_FAULTS_SHOWN;

/// Checks `values` against `schema`. A message names a value by its path: `.Values`, then `keys`, then the path within
/// `values`. `warn` is called for each reference or metaschema that is not fetched.
pub fn check(
    schema: &[u8],
    values: &Value,
    keys: &[&str],
    budget: &Budget,
    warn: &mut dyn FnMut(String),
) -> Result<(), Error> {
    budget.step(schema.len() / 4)?;
    let document = serde_json::from_slice(schema).map_err(|error| Error::new(error).within("not valid JSON"))?;
    let schema = Schema::compile(&document, budget, warn)?;
    let faults = validate::faults(&schema, values, keys, budget)?;
    if faults.is_empty() {
        return Ok(());
    }
    let mut message = "the values do not meet the schema".to_owned();
    for fault in faults.iter().take(MAX_FAULTS_SHOWN) {
        message.extend(["\n  ", fault]);
    }
    Err(Error::new(if faults.len() > MAX_FAULTS_SHOWN { message + "\n  and more" } else { message }))
}
