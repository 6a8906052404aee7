//! JSON Lines. Each line is validated to its end, so that a truncated line never passes, and then paths are followed.

mod children;
mod index;
mod path;
mod scalar;
mod shapes;
mod splitter;
mod trie;
mod validate;

pub(super) use path::JsonPath;
pub(super) use splitter::{JsonSplitter, check_first_line, for_each_leaf_path};
pub(crate) use trie::PathTrie;
