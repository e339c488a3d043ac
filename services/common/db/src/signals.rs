//! Wakes waiters after a commit, so that nobody polls and no waiter holds a connection.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::{sync::watch, time::Instant};

#[derive(Clone, Default)]
pub(super) struct Signals(Arc<Mutex<HashMap<String, Topic>>>);

#[derive(Default)]
struct Topic {
    sender: watch::Sender<()>,
    subscribers: usize,
}

impl Signals {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Topic>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn subscribe(&self, name: &str) -> Subscription {
        let mut topics = self.lock();
        let topic = topics.entry(name.to_owned()).or_default();
        topic.subscribers += 1;
        let receiver = topic.sender.subscribe();
        Subscription { signals: self.clone(), name: name.to_owned(), receiver }
    }

    pub(super) fn wake(&self, name: &str) {
        if let Some(topic) = self.lock().get(name) {
            topic.sender.send_replace(());
        }
    }

    pub(super) fn wake_all(&self) {
        self.lock().values().for_each(|topic| topic.sender.send_replace(()));
    }

    pub(super) fn topics(&self) -> Vec<String> {
        self.lock().keys().cloned().collect()
    }
}

/// Interest in one topic. A wake says only "read again"; several may arrive as one.
pub struct Subscription {
    signals: Signals,
    name: String,
    receiver: watch::Receiver<()>,
}

impl Subscription {
    /// Returns at the first wake since the last call.
    pub async fn woken(&mut self) {
        // The sender lives for as long as this subscription is counted.
        let _ = self.receiver.changed().await;
    }

    /// Whether a wake has come since the last call of [`Self::woken`].
    pub fn has_woken(&self) -> bool {
        self.receiver.has_changed().unwrap_or(true)
    }

    /// Whether a wake came before `deadline`.
    pub async fn woken_before(&mut self, deadline: Instant) -> bool {
        Instant::now() < deadline && tokio::time::timeout_at(deadline, self.woken()).await.is_ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut topics = self.signals.lock();
        if let Some(topic) = topics.get_mut(&self.name) {
            topic.subscribers -= 1;
            if topic.subscribers == 0 {
                topics.remove(&self.name);
            }
        }
    }
}
