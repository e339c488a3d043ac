//! A cache whose entries expire when a commit signals their topic, or after a set time.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::Subscription;

/// Past this many entries, the least used are evicted.
const CAPACITY: usize = 16_384;

/// A cheaply cloned cache.
#[derive(Clone)]
pub struct Cache<V> {
    time_to_live: Duration,
    entries: Arc<quick_cache::sync::Cache<String, Arc<Entry<V>>>>,
}

struct Entry<V> {
    value: V,
    expires: Instant,
    changes: Subscription,
}

impl<V: Clone> Cache<V> {
    /// `time_to_live` bounds how stale a value gets when another replica's signal is lost.
    pub fn new(time_to_live: Duration) -> Self {
        Self { time_to_live, entries: Arc::new(quick_cache::sync::Cache::new(CAPACITY)) }
    }

    /// The value, if it has not expired.
    pub fn get(&self, key: &str) -> Option<V> {
        let entry = self.entries.get(key)?;
        let is_fresh = !entry.changes.has_woken() && Instant::now() < entry.expires;
        is_fresh.then(|| entry.value.clone())
    }

    /// Stores a value that was read after `changes` was subscribed to.
    pub fn put(&self, key: &str, changes: Subscription, value: V) {
        let expires = Instant::now() + self.time_to_live;
        self.entries.insert(key.to_owned(), Arc::new(Entry { value, expires, changes }));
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
        cache.put("changed", signals.subscribe("a"), 1);
        cache.put("quiet", signals.subscribe("b"), 2);
        signals.wake("a");
        assert_eq!((cache.get("changed"), cache.get("quiet")), (None, Some(2)));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(cache.get("quiet"), None);
    }
}
