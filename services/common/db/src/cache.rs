//! Values that stay good until a commit wakes their topic, or at most for a set time.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use foldhash::HashMap;
use tokio::time::Instant;

use super::Subscription;

/// Past this many entries a cache starts afresh.
const CAPACITY: usize = 16_384;

/// A cheaply cloned cache, which readers share without waiting for each other.
#[derive(Clone)]
pub struct Cache<V> {
    life: Duration,
    entries: Arc<RwLock<HashMap<String, Entry<V>>>>,
}

struct Entry<V> {
    value: V,
    until: Instant,
    changes: Subscription,
}

impl<V: Clone> Cache<V> {
    /// `life` bounds how stale a value gets when a wake-up from another replica is lost.
    pub fn new(life: Duration) -> Self {
        Self { life, entries: Arc::default() }
    }

    /// The value, if it is still good.
    pub fn get(&self, key: &str) -> Option<V> {
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        let entry = entries
            .get(key)
            .filter(|entry| !entry.changes.has_woken() && Instant::now() < entry.until);
        entry.map(|entry| entry.value.clone())
    }

    /// Keeps a value that was read after `changes` was subscribed to.
    pub fn put(&self, key: &str, changes: Subscription, value: V) {
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= CAPACITY {
            entries.clear();
        }
        entries.insert(key.to_owned(), Entry { value, until: Instant::now() + self.life, changes });
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{REPLICA_LAG, signals::Signals},
        *,
    };

    #[tokio::test(start_paused = true)]
    async fn a_value_goes_with_a_wake_up_or_within_a_second_without_one() {
        let (signals, cache) = (Signals::default(), Cache::new(REPLICA_LAG));
        cache.put("heard", signals.subscribe("a"), 1);
        cache.put("unheard", signals.subscribe("b"), 2);
        signals.wake("a");
        assert_eq!((cache.get("heard"), cache.get("unheard")), (None, Some(2)));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(cache.get("unheard"), None);
    }
}
