//! Crashes and failing servers. Each run must converge with no help, lose nothing, and leave one deployed revision.

mod isolation;
mod leftovers;
mod scenarios;
mod surroundings;
mod tenants;
mod writes;
