//! Things by a key that several may share, so that a check need not search the whole release for each object.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

use super::Object;

/// Enough for a chart that has a hook of one name for every event.
const MOST_COPIES: usize = 10;

/// Each key's values stand in the order in which they were given.
pub struct Index<K, V>(HashMap<K, Vec<V>>);

impl<K: Eq + Hash, V> Index<K, V> {
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> &[V]
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// In no particular order.
    pub fn groups(&self) -> impl Iterator<Item = &[V]> {
        self.0.values().map(Vec::as_slice)
    }
}

impl<K: Eq + Hash, V> FromIterator<(K, V)> for Index<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut map: HashMap<K, Vec<V>> = HashMap::new();
        for (key, value) in pairs {
            map.entry(key).or_default().push(value);
        }
        Self(map)
    }
}

/// Without the later copies of an object that is there very many times. A cluster holds only one of them, and to
/// follow each copy to every copy of what it names would take minutes.
pub fn without_excess_copies<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    default_namespace: &str,
) -> Vec<&'a Object> {
    let mut copies: HashMap<_, usize> = HashMap::new();
    let mut kept = Vec::new();
    for object in objects {
        let namespace = object.namespace().unwrap_or(default_namespace);
        let count = copies.entry((object.group(), object.kind(), namespace, object.name())).or_default();
        *count += 1;
        if *count <= MOST_COPIES || object.name().is_empty() {
            kept.push(object);
        }
    }
    kept
}
