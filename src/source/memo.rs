//! Work that is done once a run, however many threads ask for it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::locked;

type Slot<V> = Arc<Mutex<Option<Arc<V>>>>;

pub struct OncePerKey<K, V>(Mutex<HashMap<K, Slot<V>>>);

impl<K, V> Default for OncePerKey<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> OncePerKey<K, V> {
    /// Different keys are made in parallel. A failure is not kept.
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let slot = locked(&self.0).entry(key).or_default().clone();
        let mut slot = locked(&slot);
        match &*slot {
            Some(made) => Ok(made.clone()),
            None => Ok(slot.insert(Arc::new(make()?)).clone()),
        }
    }
}
