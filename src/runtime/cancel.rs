//! Cooperative cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

/// Requests that runs stop. Clones share one flag, which cannot be reset.
///
/// A run over files stops by itself on an engine [with the token](crate::Engine::with_cancel). Over a slice, where the
/// error type is yours, call [`check`](CancelToken::check) in a `try_` closure:
///
/// ```
/// let token = forseti::CancelToken::new();
/// token.cancel();
/// let squares = forseti::try_map(0..1_000_000_u64, |n| token.check().map(|()| n * n));
/// assert_eq!(squares.unwrap_err().kind(), forseti::ErrorKind::Cancelled);
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    /// Creates a token that is not cancelled.
    pub fn new() -> CancelToken {
        CancelToken::default()
    }

    /// Sets the flag. This is safe in a signal handler.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Fails with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) once the flag is set.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }
}
