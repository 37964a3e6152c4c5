//! becket against a real API server and the real helm, a module per topic.

#[macro_use]
mod table;

mod chaos;
mod commands;
mod data;
mod directory;
mod harness;
mod incidents;
mod install;
mod like_helm;
mod main_job;
mod manual;
mod operating;
mod options;
mod releases;
mod repair;
mod resilience;
mod sources;
mod upgrade;
