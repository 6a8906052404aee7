//! Validates an engine's settings and constructs it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::budget::MemoryBudget;
use super::instance::Engine;
use crate::runtime::{Pin, Placement, Runtime, ThrottleConfig};
use crate::schedule::{Policy, Speed};
use crate::{Error, Result};

/// A worker that is throttled more than this would sleep for many seconds after its first claim.
const MAX_SLOWDOWN: f64 = 100_000.0;

static GLOBAL_ENGINE: OnceLock<Engine> = OnceLock::new();

impl Engine {
    /// Creates an engine with one unpinned worker for each CPU that the process may use.
    pub fn new() -> Engine {
        Engine::builder().build().expect("the default settings are valid")
    }

    /// Returns the engine behind free functions such as [`map`](crate::map) and [`fold`](crate::fold).
    ///
    /// It has the settings of [`EngineBuilder::build_global`], if that was called first. Otherwise it has the default
    /// settings, with the worker count taken from the environment variable `FORSETI_THREADS` unless that is empty or 0.
    ///
    /// # Panics
    /// If `FORSETI_THREADS` is not a valid worker count.
    pub fn global() -> &'static Engine {
        GLOBAL_ENGINE.get_or_init(|| {
            let runtime = Arc::clone(Runtime::get_global());
            let budget = MemoryBudget::new(None, None, runtime.placement.worker_count);
            Engine::from_parts(runtime, budget, None)
        })
    }

    /// Returns a builder with the default settings.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }
}

impl Default for Engine {
    fn default() -> Engine {
        Engine::new()
    }
}

/// Settings for an [`Engine`]. Each has a default that needs no tuning.
///
/// ```
/// use forseti::schedule::policy;
///
/// let engine = forseti::Engine::builder().workers(3).policy(policy::parse("static")?).build()?;
/// assert_eq!(engine.get_worker_count(), 3);
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct EngineBuilder {
    worker_count: Option<usize>,
    cpus: Option<Vec<usize>>,
    pin: Pin,
    is_inline: bool,
    stack_size: Option<usize>,
    policy: Option<Arc<dyn Policy>>,
    speeds: Vec<Speed>,
    full_speed: Option<f64>,
    link_rates: Vec<f64>,
    grain_size: Option<u64>,
    memory_limit: Option<u64>,
    temp_dir: Option<PathBuf>,
}

impl EngineBuilder {
    /// Sets the number of workers. The default is one for each speed, link, weight or CPU given, or else the number of CPUs
    /// that the process's affinity and quota allow.
    pub fn workers(self, worker_count: usize) -> Self {
        EngineBuilder { worker_count: Some(worker_count), ..self }
    }

    /// Selects which of the [allowed CPUs](crate::get_allowed_cpus) the workers run on.
    pub fn cpus(self, cpus: impl IntoIterator<Item = usize>) -> Self {
        EngineBuilder { cpus: Some(cpus.into_iter().collect()), ..self }
    }

    /// Sets whether to pin the engine's threads. The caller's thread is never pinned.
    pub fn pin(self, pin: Pin) -> Self {
        EngineBuilder { pin, ..self }
    }

    /// Makes the calling thread the only worker, for input so small that starting a thread would take longer.
    /// Rayon calls in a job's merge then use the caller's rayon pool. It overrides `workers`, `cpus` and `pin`.
    pub fn inline(self) -> Self {
        EngineBuilder { is_inline: true, ..self }
    }

    /// Sets the stack size of the engine's threads in bytes. The default is that of [`std::thread`].
    ///
    /// A call over a slice also runs on the calling thread, whose stack this does not change.
    pub fn stack_size(self, bytes: usize) -> Self {
        EngineBuilder { stack_size: Some(bytes), ..self }
    }

    /// Sets the scheduling policy. The default is [`Forseti`](crate::schedule::policy::Forseti).
    pub fn policy(self, policy: Arc<dyn Policy>) -> Self {
        EngineBuilder { policy: Some(policy), ..self }
    }

    /// Throttles each worker to its speed, relative to the others. The policy does not see the speeds.
    pub fn speeds(self, speeds: impl IntoIterator<Item = Speed>) -> Self {
        EngineBuilder { speeds: speeds.into_iter().collect(), ..self }
    }

    /// Sets the speed that represents a whole core, so that two engines can be throttled on one scale. The default is
    /// the highest speed, or more if the workers outnumber the cores.
    pub fn full_speed(self, speed: f64) -> Self {
        EngineBuilder { full_speed: Some(speed), ..self }
    }

    /// Has each worker transmit what its job [emits](crate::Job::emitted) over an artificial link, in bytes per second.
    pub fn links(self, link_rates: impl IntoIterator<Item = f64>) -> Self {
        EngineBuilder { link_rates: link_rates.into_iter().collect(), ..self }
    }

    /// Sets the smallest number of bytes that can move between workers. Small grains are for tests and experiments.
    pub fn grain(self, bytes: u64) -> Self {
        EngineBuilder { grain_size: Some(bytes), ..self }
    }

    /// Sets the number of bytes above which tables spill to disk. The default is half of what the machine or container
    /// allows. A run that starts while others are in progress gets a third of it or less.
    pub fn memory(self, bytes: u64) -> Self {
        EngineBuilder { memory_limit: Some(bytes), ..self }
    }

    /// Sets the directory for spill files. The default is a temporary directory of the system.
    pub fn temp_dir(self, path: impl Into<PathBuf>) -> Self {
        EngineBuilder { temp_dir: Some(path.into()), ..self }
    }

    /// Validates the settings and creates the engine.
    pub fn build(self) -> Result<Engine> {
        let placement = self.resolve_placement()?;
        let throttles = self.resolve_throttles(&placement)?;
        for (setting_name, value) in [("grain", self.grain_size), ("memory", self.memory_limit)] {
            if value == Some(0) {
                return Err(Error::setting(format!("{setting_name} must be at least 1 byte, got 0")));
            }
        }
        let budget = MemoryBudget::new(self.memory_limit, self.temp_dir, placement.worker_count);
        let engine = Engine::from_parts(Runtime::new(placement, throttles, self.stack_size), budget, self.grain_size);
        Ok(match self.policy {
            Some(policy) => engine.with_policy(policy),
            None => engine,
        })
    }

    /// Makes these the settings of the [global engine](Engine::global), which the free functions use.
    ///
    /// ```
    /// forseti::Engine::builder().workers(3).build_global()?;
    /// assert_eq!(forseti::Engine::global().get_worker_count(), 3);
    /// assert!(forseti::Engine::builder().build_global().is_err());
    /// # Ok::<(), forseti::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the settings are invalid, or if the global engine has already been used or built.
    pub fn build_global(self) -> Result<()> {
        let engine = self.build()?;
        if engine.get_runtime().set_global() && GLOBAL_ENGINE.set(engine).is_ok() {
            Ok(())
        } else {
            Err(Error::setting("the global engine already exists; call build_global before its first use"))
        }
    }

    /// Returns the name and length of each setting that has one entry per worker. The length is 0 if it is not set.
    fn list_entry_counts(&self) -> [(&'static str, usize); 3] {
        let weight_count = self.policy.as_ref().and_then(|policy| policy.get_required_worker_count());
        [("speeds", self.speeds.len()), ("links", self.link_rates.len()), ("the policy", weight_count.unwrap_or(0))]
    }

    fn resolve_placement(&self) -> Result<Placement> {
        if self.is_inline {
            return Ok(Placement::new_inline());
        }
        let entry_count = self.list_entry_counts().into_iter().map(|(_, count)| count).find(|&count| count > 0);
        Placement::new(self.worker_count.or(entry_count), self.cpus.clone(), self.pin)
    }

    fn resolve_throttles(&self, placement: &Placement) -> Result<ThrottleConfig> {
        let worker_count = placement.worker_count;
        for (setting_name, entry_count) in self.list_entry_counts() {
            if entry_count != 0 && entry_count != worker_count {
                let message =
                    format!("{setting_name} has {entry_count} entries, expected {worker_count} (one per worker)");
                return Err(Error::setting(message));
            }
        }
        for (setting_name, values) in [("links", &self.link_rates[..]), ("full_speed", self.full_speed.as_slice())] {
            if let Some(value) = values.iter().find(|value| value.is_nan() || **value <= 0.0) {
                return Err(Error::setting(format!("{setting_name} must be above zero, got {value}")));
            }
        }
        let full_speed = match self.full_speed {
            _ if self.speeds.is_empty() => 0.0,
            Some(speed) => speed,
            None => ThrottleConfig::compute_full_speed(&self.speeds, placement.count_cores()),
        };
        let slowdown = self.speeds.iter().map(|speed| full_speed / speed.get_peak()).fold(0.0, f64::max);
        if slowdown > MAX_SLOWDOWN {
            let message = format!("a worker cannot be slowed more than {MAX_SLOWDOWN} times, got {slowdown:.0}");
            return Err(Error::setting(message));
        }
        Ok(ThrottleConfig { speeds: self.speeds.clone(), full_speed, link_rates: self.link_rates.clone() })
    }
}
