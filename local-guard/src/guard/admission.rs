//! Keeps one caller from taking the guard from the others.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::Fault;

/// Texts above this size take turns, since each needs a core and many times its size in memory.
pub const HUGE_BYTES: usize = 256 << 10;
const WAITING_KIBIBYTES: usize = 128 << 10;

/// A caller's requests: the second in the upper half, and their number in the lower.
#[derive(Debug, Default)]
pub struct Rate(AtomicU64);

impl Rate {
    pub fn admit(&self, now: u64, limit: u32) -> Result<(), Fault> {
        let second = (now / 1_000) << 32;
        if self.0.load(Ordering::Relaxed) >> 32 != second >> 32 {
            self.0.store(second, Ordering::Relaxed);
        }
        if (self.0.fetch_add(1, Ordering::Relaxed) as u32) < limit {
            return Ok(());
        }
        Err(Fault::Busy(format!("this caller has made its {limit} requests for this second")))
    }
}

pub struct HugeTexts {
    waiting: Semaphore,
    cores: Semaphore,
}

impl Default for HugeTexts {
    /// One core stays free for calls.
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get).clamp(2, 5) - 1;
        Self { waiting: Semaphore::new(WAITING_KIBIBYTES), cores: Semaphore::new(cores) }
    }
}

impl HugeTexts {
    pub async fn turn(&self, bytes: usize) -> Result<[SemaphorePermit<'_>; 2], Fault> {
        let busy = || Fault::Busy(format!("{} MiB of large texts already wait to be read", WAITING_KIBIBYTES >> 10));
        let place = self.waiting.try_acquire_many((bytes >> 10) as u32).map_err(|_| busy())?;
        Ok([place, self.cores.acquire().await.map_err(|_| busy())?])
    }
}
