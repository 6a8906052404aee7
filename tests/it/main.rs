//! The command and the library, tested from outside.

#![allow(clippy::unit_arg, reason = "it keeps a consumer that only collects on one line")]

mod codecs;
mod command;
mod count;
mod dedup;
#[cfg(unix)]
mod docs;
mod formats;
mod grep;
mod input;
mod lab;
mod layers;
mod merge;
#[cfg(unix)]
mod output_file;
mod paper;
#[cfg(unix)]
mod pipe;
mod public_api;
mod scheduler;
mod select;
#[cfg(unix)]
mod signals;
mod slices;
mod soak;
mod sources;
mod stats;
mod steps;
mod stored_formats;
mod support;
mod wordcount;
