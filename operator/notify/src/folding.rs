//! Which notices are worth sending. Everything here is pure.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::notice::{Notice, Topic};

const PERIOD: Duration = Duration::from_secs(300);
/// How many failures and recoveries of one subject are sent in a period. Of the rest, the last is sent at its end.
const MOST_CHANGES: usize = 4;

#[derive(Default)]
pub(crate) struct Folding {
    subjects: HashMap<String, Subject>,
}

#[derive(Default)]
struct Subject {
    /// The reason of the failure that the receivers last heard of, unless they have heard of its end.
    told: Option<String>,
    /// What was sent in the last period.
    sent: Vec<(Instant, Topic, String)>,
    postponed: Option<Notice>,
}

impl Folding {
    /// Returns the notice if it is to be sent now.
    pub fn admit(&mut self, notice: Notice, now: Instant) -> Option<Notice> {
        let subject = self.subjects.entry(notice.subject.clone()).or_default();
        subject.sent.retain(|(time, ..)| now - *time < PERIOD);
        if is_change(notice.topic) {
            subject.postponed = None;
            let failure = (notice.topic == Topic::Failed).then(|| notice.reason.clone());
            if failure == subject.told {
                return None;
            } else if subject.sent.iter().filter(|(_, topic, _)| is_change(*topic)).count() >= MOST_CHANGES {
                subject.postponed = Some(notice);
                return None;
            }
            subject.told = failure;
        } else if subject.sent.iter().any(|(_, topic, message)| (*topic, message) == (notice.topic, &notice.message)) {
            return None;
        }
        subject.sent.push((now, notice.topic, notice.message.clone()));
        Some(notice)
    }

    /// The postponed notices whose time has come. It also forgets the subjects that are well and quiet.
    pub fn take_due(&mut self, now: Instant) -> Vec<Notice> {
        let postponed: Vec<_> = self.subjects.values_mut().filter_map(|subject| subject.postponed.take()).collect();
        let due = postponed.into_iter().filter_map(|notice| self.admit(notice, now)).collect();
        self.subjects.retain(|_, one| one.told.is_some() || one.sent.iter().any(|(time, ..)| now - *time < PERIOD));
        due
    }

    pub fn assume_told(&mut self, subject: &str, reason: &str) {
        self.subjects
            .entry(subject.into())
            .or_insert_with(|| Subject { told: Some(reason.into()), ..Subject::default() });
    }

    pub fn is_failing(&self, subject: &str) -> bool {
        self.subjects.get(subject).is_some_and(|one| one.told.is_some() || one.postponed.is_some())
    }

    pub fn forget(&mut self, subject: &str) {
        self.subjects.remove(subject);
    }
}

fn is_change(topic: Topic) -> bool {
    matches!(topic, Topic::Failed | Topic::Recovered)
}

#[cfg(test)]
mod tests {
    use super::Topic::{Failed, Recovered, Reinstalled};
    use super::*;

    fn notice(topic: Topic, text: &str) -> Notice {
        Notice { topic, subject: "a".into(), reason: text.into(), message: text.into(), commit: None }
    }

    #[test]
    fn only_news_is_sent() {
        let (mut folding, now) = (Folding::default(), Instant::now());
        for (topic, text, is_sent) in [
            (Recovered, "", false),
            (Failed, "x", true),
            (Failed, "x", false),
            (Failed, "y", true),
            (Reinstalled, "x", true),
            (Reinstalled, "x", false),
            (Recovered, "", true),
            (Recovered, "", false),
        ] {
            assert_eq!(folding.admit(notice(topic, text), now).is_some(), is_sent, "{topic:?} {text}");
        }
        assert!(folding.admit(notice(Reinstalled, "x"), now + PERIOD).is_some());
    }

    #[test]
    fn flapping_is_folded_and_the_last_state_is_never_lost() {
        for (count, expected) in [(20, None), (21, Some(Failed))] {
            let (mut folding, now) = (Folding::default(), Instant::now());
            let flaps = [Failed, Recovered].into_iter().cycle().take(count);
            assert_eq!(flaps.filter_map(|topic| folding.admit(notice(topic, ""), now)).count(), MOST_CHANGES);
            assert_eq!(folding.take_due(now + PERIOD / 2), []);
            assert_eq!(folding.take_due(now + PERIOD).pop().map(|notice| notice.topic), expected);
        }
    }
}
