//! Turning what the watches see into cues.
//!
//! A key is tracked before it is read, so no change can fall between a read and the watch. A sighting is a cue unless
//! it shows what the owner last verified, which is how becket's own writes cause no further pass.

use std::collections::HashSet;
use std::sync::Arc;

use becket_cluster::Metadata;
use becket_plan::{ObjectKey, Owner};

use super::{Registry, Role, Stamp, State, Task, Topic};

pub(super) struct Tracked {
    owner: Arc<Owner>,
    seen: Option<Stamp>,
    verified: Option<Stamp>,
    /// A Job that was deleted before it finished.
    interrupted: bool,
}

impl Registry {
    pub fn track<'a>(&self, owner: &Owner, role: Role, keys: impl IntoIterator<Item = &'a ObjectKey>) {
        let mut state = self.state();
        keys.into_iter().for_each(|key| state.track(owner, role, key));
    }

    /// Stops tracking the other keys. Whoever else waits for one of those tries again.
    pub fn retain(&self, owner: &Owner, role: Role, keep: impl Fn(&ObjectKey) -> bool) {
        self.state().retain(owner, role, keep);
    }

    /// Notes the state in which the owner has dealt with a key.
    pub fn verify(&self, owner: &Owner, role: Role, key: &ObjectKey, stamp: Stamp) {
        let mut state = self.state();
        let Some(tracked) = state.entry(owner, role, key) else { return };
        tracked.verified = Some(stamp);
        let seen = tracked.seen;
        if let Some(member) = state.members.get_mut(owner)
            && stamp.matches(seen, role == Role::Object && member.profile.follows_health)
        {
            member.cues[role as usize].remove(key);
        }
    }

    /// Whether the owner last dealt with an input in another state than this.
    pub fn is_new_input(&self, owner: &Owner, key: &ObjectKey, stamp: Stamp) -> bool {
        let verified = self.state().entry(owner, Role::Input, key).and_then(|tracked| tracked.verified);
        verified.is_some() && !stamp.matches(verified, false)
    }

    /// For a pass that repairs while it waits.
    pub fn take_cues(&self, owner: &Owner) -> HashSet<ObjectKey> {
        self.state().take_cues(owner, Role::Object)
    }

    pub fn was_interrupted(&self, owner: &Owner, key: &ObjectKey) -> bool {
        self.state().entry(owner, Role::Object, key).is_some_and(|tracked| tracked.interrupted)
    }

    pub fn other_tracker(&self, me: &Owner, key: &ObjectKey) -> Option<Owner> {
        let state = self.state();
        let mut owners = state.tracked[Role::Object as usize].get(key)?.iter().map(|tracked| &*tracked.owner);
        owners.find(|owner| *owner != me).cloned()
    }

    pub fn has_others_in(&self, me: &Owner, namespace: &str) -> bool {
        let state = self.state();
        let inside = state.tracked[Role::Object as usize].iter().filter(|(key, _)| key.namespace == namespace);
        inside.flat_map(|(_, all)| all).any(|tracked| *tracked.owner != *me)
    }

    /// Says that a HelmChart or Addon exists, before it is sighted.
    pub fn enrol(&self, owner: &Owner, metadata: &Metadata) {
        self.state().enrol(owner).is_deleting = metadata.deletion_timestamp.is_some();
    }

    /// Takes what a watch or a list shows, and returns the key if anyone tracks it.
    pub fn sight(&self, role: Role, key: &ObjectKey, stamp: Stamp, interrupted: bool) -> Option<Arc<ObjectKey>> {
        self.state().sight(role, key, stamp, interrupted)
    }

    /// Ends a list, in which the tracked keys that are not `present` were missing.
    pub fn listed(&self, topic: &Topic, present: &HashSet<Arc<ObjectKey>>) {
        let mut state = self.state();
        let missing: Vec<_> = state.keys(topic).filter(|key| !present.contains(*key)).cloned().collect();
        for key in missing {
            state.sight(topic.role, &key, Stamp::ABSENT, false);
        }
        if topic.role == Role::Input {
            state.listed.insert(topic.clone());
        }
    }

    pub fn start_feed(&self, topic: Topic) {
        self.state().start_feed(topic);
    }

    /// Returns true if nobody needs the feed any more, and it must end.
    pub fn stop_feed_if_unused(&self, topic: &Topic) -> bool {
        let mut state = self.state();
        let is_unused = state.keys(topic).next().is_none();
        is_unused && state.feeds.remove(topic)
    }
}

impl State {
    fn keys<'a>(&'a self, topic: &'a Topic) -> impl Iterator<Item = &'a Arc<ObjectKey>> {
        let first = ObjectKey::new(&topic.group, &topic.kind, "", "");
        let onwards = self.tracked[topic.role as usize].range(first..).map(|(key, _)| key);
        onwards.take_while(|key| key.is(&topic.group, &topic.kind))
    }

    fn entry(&mut self, owner: &Owner, role: Role, key: &ObjectKey) -> Option<&mut Tracked> {
        self.tracked[role as usize].get_mut(key)?.iter_mut().find(|tracked| *tracked.owner == *owner)
    }

    fn start_feed(&mut self, topic: Topic) {
        if self.feeds.insert(topic.clone()) {
            let _ = self.tasks.send(Task::Feed(topic));
        }
    }

    pub(super) fn track(&mut self, owner: &Owner, role: Role, key: &ObjectKey) {
        let is_new = |(_, member): &(_, &super::Member)| !member.keys[role as usize].contains(key);
        let Some(owner) = self.members.get_key_value(owner).filter(is_new).map(|(owner, _)| owner.clone()) else {
            return;
        };
        let key = Arc::new(key.clone());
        self.members.entry(owner.clone()).or_default().keys[role as usize].insert(key.clone());
        self.start_feed(Topic::new(role, &key.group, &key.kind));
        let all = self.tracked[role as usize].entry(key).or_insert_with(|| Vec::with_capacity(1));
        all.push(Tracked { owner, seen: None, verified: None, interrupted: false });
    }

    pub(super) fn retain(&mut self, owner: &Owner, role: Role, keep: impl Fn(&ObjectKey) -> bool) {
        let Some(member) = self.members.get_mut(owner) else { return };
        member.cues[role as usize].retain(|key| keep(key));
        let dropped: Vec<_> = member.keys[role as usize].extract_if(|key| !keep(key)).collect();
        for key in dropped {
            let Some(all) = self.tracked[role as usize].get_mut(&key) else { continue };
            all.retain(|tracked| *tracked.owner != *owner);
            for other in all.iter().filter(|_| role == Role::Object) {
                self.members.get_mut(&other.owner).map(super::Member::nudge);
            }
            if all.is_empty() {
                self.tracked[role as usize].remove(&key);
            }
        }
    }

    fn sight(&mut self, role: Role, key: &ObjectKey, stamp: Stamp, interrupted: bool) -> Option<Arc<ObjectKey>> {
        let key = self.tracked[role as usize].get_key_value(key)?.0.clone();
        let mut readers = Vec::new();
        for tracked in self.tracked[role as usize].get_mut(&key)? {
            tracked.seen = Some(stamp);
            tracked.interrupted = interrupted || (tracked.interrupted && stamp == Stamp::ABSENT);
            if interrupted && stamp == Stamp::ABSENT {
                // A pass may have found it gone before the watch told how it went.
                tracked.verified = None;
            }
            let Some(member) = self.members.get_mut(&tracked.owner) else { continue };
            if stamp.matches(tracked.verified, role == Role::Object && member.profile.follows_health) {
                member.cues[role as usize].remove(&key);
            } else if role == Role::Object {
                member.note_drift(key.clone());
            } else {
                readers.push(tracked.owner.clone());
            }
        }
        readers.into_iter().for_each(|owner| self.note_change(owner, Some(key.clone())));
        Some(key)
    }

    /// Each cue is given once, whether or not the pass gets as far as verifying the key.
    pub(super) fn take_cues(&mut self, owner: &Owner, role: Role) -> HashSet<ObjectKey> {
        let cues = self.members.get_mut(owner).map(|member| std::mem::take(&mut member.cues[role as usize]));
        let keys: HashSet<_> = cues.into_iter().flatten().map(Arc::unwrap_or_clone).collect();
        for key in &keys {
            if let Some(tracked) = self.entry(owner, role, key) {
                tracked.verified = tracked.seen;
            }
        }
        keys
    }
}

#[cfg(test)]
mod tests {
    use becket_api::Reason;
    use serde_json::json;

    use super::*;
    use crate::registry::Demand;

    fn version(number: u32) -> Stamp {
        Stamp::of(Some(&json!({"metadata": {"resourceVersion": number.to_string()}})))
    }

    fn settled() -> (Registry, Owner, ObjectKey) {
        let (registry, owner, key) = (Registry::new().0, Owner::addon("a"), ObjectKey::new("", "Service", "n", "s"));
        registry.announce(&owner);
        registry.begin(&owner);
        registry.track(&owner, Role::Object, [&key]);
        registry.verify(&owner, Role::Object, &key, version(1));
        registry.end(&owner, Some(Reason::InSync));
        (registry, owner, key)
    }

    #[test]
    fn an_own_write_is_no_cue_whichever_of_answer_and_event_comes_first() {
        let (registry, owner, key) = settled();
        registry.sight(Role::Object, &key, version(1), false);
        assert_eq!(registry.demand(&owner), Demand::Nothing);
        registry.sight(Role::Object, &key, version(2), false);
        registry.verify(&owner, Role::Object, &key, version(2));
        assert_eq!(registry.demand(&owner), Demand::Nothing);
    }

    #[test]
    fn an_edit_after_the_read_stays_a_cue() {
        let (registry, owner, key) = settled();
        registry.sight(Role::Object, &key, version(3), false);
        registry.verify(&owner, Role::Object, &key, version(2));
        assert_eq!(registry.begin(&owner).suspects, Some(HashSet::from([key])));
    }

    #[test]
    fn a_job_that_was_found_gone_is_a_cue_if_it_proves_unfinished() {
        let (registry, owner, key) = settled();
        registry.verify(&owner, Role::Object, &key, Stamp::ABSENT);
        registry.sight(Role::Object, &key, Stamp::ABSENT, true);
        assert_eq!(registry.demand(&owner), Demand::Repair);
    }

    #[test]
    fn an_owner_is_arriving_from_any_change_of_its_input_to_the_end_of_its_pass() {
        let changes: [fn(&Registry, &Owner); 3] = [
            |registry, owner| registry.announce(owner),
            |registry, _| registry.announce_all(|_| true),
            |registry, owner| drop(registry.sight(Role::Input, &owner.key(), version(7), false)),
        ];
        for change in changes {
            let (registry, owner, _) = settled();
            let arrivals = || registry.arrivals(&Owner::addon("b"), tokio::time::Instant::now(), None, 9);
            assert_eq!(arrivals(), 0);
            change(&registry, &owner);
            assert_eq!(arrivals(), 1);
            registry.begin(&owner);
            assert_eq!(arrivals(), 1);
            registry.end(&owner, Some(Reason::ApiError));
            assert_eq!(arrivals(), 1);
            registry.end(&owner, Some(Reason::InSync));
            assert_eq!(arrivals(), 0);
        }
    }

    #[test]
    fn a_change_in_a_crowd_takes_no_list_from_before_its_last_edit() {
        let (registry, owner, key) = settled();
        let since = || {
            let work = registry.begin(&owner);
            registry.end(&owner, Some(Reason::InSync));
            work.in_crowd_since
        };
        registry.announce(&owner);
        assert_eq!(since(), None);
        (0..crate::registry::CROWD).for_each(|number| registry.announce(&Owner::addon(&number.to_string())));
        registry.announce(&owner);
        let between = tokio::time::Instant::now();
        registry.announce(&owner);
        assert!(since().unwrap() >= between);

        // An edit during a pass: the list must have that pass's writes too.
        registry.begin(&owner);
        registry.announce(&owner);
        let between = tokio::time::Instant::now();
        registry.end(&owner, Some(Reason::InSync));
        assert!(since().unwrap() >= between);

        registry.call(&owner);
        assert_eq!(since(), None);
        // What drifted may be the history itself.
        registry.announce(&owner);
        registry.sight(Role::Object, &key, version(2), false);
        assert_eq!(since(), None);
    }

    #[test]
    fn a_key_that_a_list_lacks_is_a_cue() {
        let (registry, owner, _) = settled();
        registry.listed(&Topic::new(Role::Object, "", "Secret"), &HashSet::new());
        assert_eq!(registry.demand(&owner), Demand::Nothing);
        registry.listed(&Topic::new(Role::Object, "", "Service"), &HashSet::new());
        assert_eq!(registry.demand(&owner), Demand::Repair);
    }
}
