//! The HelmChart, HelmChartConfig and Addon resources: their Rust types, their CRDs, and the names that becket puts on
//! objects. No client and no I/O.

mod addon;
mod advice;
mod crd;
mod custom_resource;
mod duration;
mod helm_chart;
pub mod names;
mod options;
mod reason;
mod status;

pub use addon::AddonSpec;
pub use crd::crds;
pub use custom_resource::{Addon, CustomResource, HelmChart, HelmChartConfig, decode_fields};
pub use duration::parse_duration;
pub use helm_chart::{Driver, HelmChartConfigSpec, HelmChartSpec, LocalReference, SetValue, ValuesLayer};
pub use options::{
    CrdPolicy, DeletionPolicy, Dependency, Drift, DriftMode, FailurePolicy, Ignore, Options, Patch, PatchTarget,
    ValuesSource, Verify, Window,
};
pub use reason::Reason;
pub use status::{Condition, Resource, Status};
