//! System calls, each wrapped once, through `rustix` where it has the call.
//!
//! The module is public only because the command uses it. It is not part of the library's API.

pub mod affinity;
pub(crate) mod clock;
pub(crate) mod cpu;
pub mod file;
pub mod limits;
pub(crate) mod mapping;
pub(crate) mod pages;
pub mod pipe;
pub(crate) mod priority;
pub mod process;
pub(crate) mod read;
