//! Merges layers into one ordered list of rules, as pi-permission-system does.

use std::collections::{HashMap, HashSet};

use crate::file::{Entry, Surface};
use crate::{Action, Condition, Layer};

/// An entry, and where it was written.
#[derive(Clone, Copy)]
pub(super) struct Sourced<'a> {
    pub entry: &'a Entry,
    pub surface: &'a str,
    pub layer: &'a Layer,
}

pub(super) struct MergedSurface<'a> {
    pub name: String,
    pub entries: Vec<Sourced<'a>>,
    bare: bool,
}

/// Two maps merge by key, and any other pairing replaces. A repeated key keeps its old place.
pub(super) fn merge(layers: &[Layer]) -> Vec<MergedSurface<'_>> {
    let mut merged: Vec<MergedSurface> = Vec::new();
    let mut places = HashMap::new();
    for surface in layers.iter().flat_map(with_directions) {
        let place = *places.entry(surface.name.clone()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(weaker) if weaker.bare || surface.bare => *weaker = surface,
            Some(weaker) => overlay(&mut weaker.entries, surface.entries),
            None => merged.push(surface),
        }
    }
    merged
}

fn overlay<'a>(weaker: &mut Vec<Sourced<'a>>, stronger: Vec<Sourced<'a>>) {
    let places: HashMap<&str, usize> =
        weaker.iter().enumerate().map(|(place, old)| (old.entry.pattern.as_str(), place)).collect();
    for new in stronger {
        match places.get(new.entry.pattern.as_str()).and_then(|&place| weaker.get_mut(place)) {
            Some(old) => *old = new,
            None => weaker.push(new),
        }
    }
}

/// A layer's surfaces, with `path` and `external_directory` spelled out per direction.
fn with_directions(layer: &Layer) -> Vec<MergedSurface<'_>> {
    let is_family =
        |surface: &&Surface| matches!(surface.name.as_str(), "path" | "external_directory");
    let (families, others): (Vec<_>, Vec<_>) = layer.file.surfaces.iter().partition(is_family);
    let mut surfaces: Vec<_> =
        others.into_iter().map(|surface| sourced(surface.name.clone(), surface, layer)).collect();
    for family in families {
        for direction in ["read", "write"] {
            let mut expanded = sourced(format!("{}_{direction}", family.name), family, layer);
            match surfaces.iter_mut().find(|surface| surface.name == expanded.name) {
                Some(explicit) => {
                    let first = take_undoable_catch_all(explicit, &expanded);
                    let restated: HashSet<_> =
                        explicit.entries.iter().map(|new| &new.entry.pattern).collect();
                    expanded.entries.retain(|old| !restated.contains(&old.entry.pattern));
                    if let Some(first) = first {
                        expanded.entries.retain(|old| old.entry.pattern != first.entry.pattern);
                        expanded.entries.insert(0, first);
                    }
                    expanded.entries.append(&mut explicit.entries);
                    *explicit = MergedSurface { bare: false, ..expanded };
                }
                None => surfaces.push(expanded),
            }
        }
    }
    surfaces
}

/// "Edits that can be undone need no approval" lifts no deny or ask under `path`, so it goes before
/// that surface's rules. A stricter catch-all there replaces it.
fn take_undoable_catch_all<'a>(
    direction: &mut MergedSurface<'a>,
    family: &MergedSurface,
) -> Option<Sourced<'a>> {
    let is_it = |rule: &mut Sourced| {
        rule.entry.pattern == "*" && rule.entry.condition == Some(Condition::Undoable)
    };
    let taken = direction.entries.extract_if(.., is_it).last()?;
    let is_stricter = |it: &Sourced| it.entry.pattern == "*" && it.entry.action != Action::Allow;
    (!family.entries.iter().any(is_stricter)).then_some(taken)
}

fn sourced<'a>(name: String, surface: &'a Surface, layer: &'a Layer) -> MergedSurface<'a> {
    let source = |entry| Sourced { entry, surface: &surface.name, layer };
    MergedSurface {
        name,
        bare: surface.bare,
        entries: surface.entries.iter().map(source).collect(),
    }
}
