//! Engines in every configuration, and values that count their drops.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use forseti::schedule::{Round, policy};
use forseti::{Engine, Policy};

/// Chooses each share at random: none, unchanged, small, or more than exists.
struct RandomSharePolicy(Mutex<fastrand::Rng>);

impl Policy for RandomSharePolicy {
    fn plan(&self, _: &Round<'_>, shares: &mut [u64]) {
        let mut rng = self.0.lock().unwrap();
        for share in shares {
            *share = [0, *share, rng.u64(..200), u64::MAX][rng.usize(..4)];
        }
    }
}

impl fmt::Display for RandomSharePolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("random")
    }
}

/// Returns every built-in policy, and a random one.
pub fn list_policies() -> Vec<Arc<dyn Policy>> {
    let built_in = policy::list_names().chain(["chunks:size=7"]).map(|name| policy::parse(name).unwrap());
    built_in.chain([Arc::new(RandomSharePolicy(Mutex::new(fastrand::Rng::with_seed(7)))) as _]).collect()
}

pub fn build_engine(worker_count: usize) -> Engine {
    Engine::builder().workers(worker_count).build().unwrap()
}

/// Returns an inline engine and engines of 1, 2 and 5 workers, each under every policy.
pub fn list_engines() -> Vec<Engine> {
    let engines = [1, 2, 5].map(build_engine).into_iter().chain([Engine::builder().inline().build().unwrap()]);
    engines.flat_map(|engine| list_policies().into_iter().map(move |policy| engine.with_policy(policy))).collect()
}

/// Increments the counter at its index when it is dropped.
pub struct DropCounter<'a>(pub usize, pub &'a [AtomicUsize]);

impl Drop for DropCounter<'_> {
    fn drop(&mut self) {
        self.1[self.0].fetch_add(1, Relaxed);
    }
}

pub fn create_counters(len: usize) -> Vec<AtomicUsize> {
    (0..len).map(|_| AtomicUsize::new(0)).collect()
}

pub fn load_counters(counters: &[AtomicUsize]) -> Vec<usize> {
    counters.iter().map(|counter| counter.load(Relaxed)).collect()
}

pub fn concat_vectors<T>(mut left: Vec<T>, right: Vec<T>) -> Vec<T> {
    left.extend(right);
    left
}

pub fn push_item<T>(mut items: Vec<T>, item: T) -> Vec<T> {
    items.push(item);
    items
}
