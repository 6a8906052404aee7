//! The built-in policies, as types and by name.

mod chunks;
mod factoring;
mod flexmap;
mod forseti;
mod guided;
mod hadoop;
mod icmr;
mod one_to_one;
mod rayon;
mod settings;
mod share;
mod skewtune;
mod static_shares;
mod steal_half;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::chunks::Chunks;
pub use self::factoring::Factoring;
pub use self::flexmap::FlexMap;
pub use self::forseti::Forseti;
pub use self::guided::Guided;
pub use self::hadoop::Hadoop;
pub use self::icmr::Icmr;
pub use self::one_to_one::OneToOne;
pub use self::rayon::Rayon;
use self::settings::PolicySettings;
pub use self::skewtune::SkewTune;
pub use self::static_shares::Static;
pub use self::steal_half::StealHalf;
use super::round::Policy;
use crate::{Error, Result};

type PolicyConstructor = fn(&mut PolicySettings<'_>) -> Result<Arc<dyn Policy>>;

/// The built-in policies, with the default first.
const BUILT_IN: &[(&str, PolicyConstructor)] = &[
    ("forseti", Forseti::from_settings),
    ("static", Static::from_settings),
    ("chunks", Chunks::from_settings),
    ("hadoop", Hadoop::from_settings),
    ("one-to-one", OneToOne::from_settings),
    ("skewtune", SkewTune::from_settings),
    ("flexmap", FlexMap::from_settings),
    ("icmr", Icmr::from_settings),
    ("guided", create_default::<Guided>),
    ("factoring", create_default::<Factoring>),
    ("steal-half", create_default::<StealHalf>),
    ("rayon", create_default::<Rayon>),
];

fn create_default<P: Policy + Default + 'static>(_: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
    Ok(Arc::new(P::default()))
}

/// Returns the names of the built-in policies, with the default first.
pub fn list_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|&(name, _)| name)
}

/// Creates a built-in policy from `NAME` or `NAME:KEY=VALUE,...`.
///
/// ```
/// let policy = forseti::schedule::policy::parse("chunks:size=64K")?;
/// assert_eq!(policy.to_string(), "chunks:size=64K");
/// # Ok::<(), forseti::Error>(())
/// ```
pub fn parse(text: &str) -> Result<Arc<dyn Policy>> {
    let (name, pairs) = text.split_once(':').unwrap_or((text, ""));
    let name = name.trim();
    let Some((_, construct)) = BUILT_IN.iter().find(|entry| entry.0.eq_ignore_ascii_case(name)) else {
        let known = list_names().collect::<Vec<_>>().join(", ");
        return Err(Error::setting(format!("there is no policy {name:?}; the policies are {known}")));
    };
    let mut settings = PolicySettings::new(name, pairs);
    let policy = construct(&mut settings)?;
    settings.check_all_taken()?;
    Ok(policy)
}
