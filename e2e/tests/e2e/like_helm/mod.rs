//! Whatever helm 3 or helm 4 upgrades, becket upgrades, and its own repairs do no harm.

mod accepted;
mod false_drift;
mod own_way;
mod pairs;
mod roles;
