//! The commands that have no cluster: `render`, `check`, `diff --base` and `values`.

#![cfg(test)]

mod check;
mod diff;
mod render;
mod site;
mod values;
