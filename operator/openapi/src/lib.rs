//! Checks a Kubernetes object's field names and types against its OpenAPI schema, as the API server's strict decoding
//! does. Rules that the server has as code or as CEL are not checked. The crate does no I/O.

mod definitions;
mod schema;
mod validate;

pub use becket_schema::nearest;
pub use definitions::Definitions;
pub use schema::Schema;
pub use validate::Fault;
