//! The times at which upgrades and reinstalls may start. Everything here is pure.

use std::time::Duration;

use becket_api::{Window, decode_fields, parse_duration};
use becket_yaml::{Duplicates, read_documents};
use cronexpr::{Crontab, MakeTimestamp, parse_crontab};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

const SHORTEST: Duration = Duration::from_secs(1);

/// A `window` that has been checked. The default is always open.
#[derive(Clone, Debug, Default)]
pub struct Schedule(Option<(Crontab, Duration)>);

impl Schedule {
    /// For `--window`, which has the same fields in YAML.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut documents = read_documents(text, Duplicates::Refuse).unwrap_or_default();
        let fields = documents.pop().map(|document| document.value).filter(|fields| fields.is_object());
        let example = "write it like {schedule: '0 2 * * SAT', duration: 3h, timeZone: Europe/Berlin}";
        Self::new(&decode_fields(&fields.ok_or(example)?)?)
    }

    /// The error begins with the field's name.
    pub(crate) fn new(window: &Window) -> Result<Self, String> {
        if *window == Window::default() {
            return Ok(Self(None));
        }
        let Window { schedule, duration, time_zone } = window;
        let zone = if time_zone.is_empty() { "UTC" } else { time_zone };
        TimeZone::get(zone).map_err(|_| format!("timeZone: {zone:?} is no time zone; write it like Europe/Berlin"))?;
        let duration = parse_duration(duration).map_err(|cause| format!("duration: {cause}"))?;
        let duration = Some(duration).filter(|duration| *duration >= SHORTEST).ok_or("duration: the least is 1s")?;
        let crontab =
            parse_crontab(&format!("{schedule} {zone}")).ok().filter(|_| schedule.split_whitespace().count() == 5);
        let crontab = crontab
            .ok_or_else(|| format!("schedule: {schedule:?} is not five fields of cron, like \"0 2 * * SAT\""))?;
        crontab
            .find_next(MakeTimestamp(Timestamp::now()))
            .map_err(|_| format!("schedule: {schedule:?} never comes"))?;
        Ok(Self(Some((crontab, duration))))
    }

    /// When it next opens. `None` while it is open.
    pub(crate) fn closed_until(&self, now: Timestamp) -> Option<Zoned> {
        let (crontab, duration) = self.0.as_ref()?;
        let next_after = |time| crontab.find_next(MakeTimestamp(time)).ok();
        let opening = next_after(now.checked_sub(*duration).ok()?).or_else(|| next_after(now));
        // A date that is years away counts as closed too.
        Some(opening.unwrap_or_else(|| Timestamp::MAX.to_zoned(TimeZone::UTC))).filter(|one| one.timestamp() > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_open_from_each_start_for_its_duration_in_its_zone() {
        let nightly = Schedule::parse("{schedule: '0 23 * * SAT', duration: 3h, timeZone: Europe/Berlin}").unwrap();
        for (now, expected) in [
            ("2027-01-02T21:59:59Z", Some("2027-01-02T22:00:00Z")),
            ("2027-01-02T22:00:00Z", None),
            ("2027-01-03T00:59:59Z", None),
            ("2027-01-03T01:00:00Z", Some("2027-01-09T22:00:00Z")),
            ("2027-07-03T20:00:00Z", Some("2027-07-03T21:00:00Z")),
        ] {
            let opening = nightly.closed_until(now.parse().unwrap()).map(|one| one.timestamp().to_string());
            assert_eq!(opening.as_deref(), expected, "{now}");
        }
        assert_eq!(Schedule::parse("{}").unwrap().closed_until(Timestamp::now()), None);
    }

    #[test]
    fn a_faulty_field_is_named() {
        for (text, expected) in [
            ("0 2 * * *", "write it like"),
            ("{schedule: '0 2 * * *'}", "duration"),
            ("{schedule: '0 2 * * *', duration: 0s}", "duration"),
            ("{duration: 1h}", "schedule"),
            ("{schedule: '0 0 2 * * *', duration: 1h}", "five fields"),
            ("{schedule: '0 25 * * *', duration: 1h}", "five fields"),
            ("{schedule: '0 0 30 2 *', duration: 1h}", "never comes"),
            ("{schedule: '0 2 * * *', duration: 1h, timeZone: Mars}", "timeZone"),
            ("{schedule: '0 2 * * *', duration: 1h, zone: UTC}", "zone"),
        ] {
            let error = Schedule::parse(text).unwrap_err();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn no_schedule_panics() {
        let (mut random, atoms) =
            (fastrand::Rng::with_seed(1), ["*", "0", "1", "31", "60", "-", "/", ",", "L", "W", "#", "H", "é", "SAT"]);
        for _ in 0..3000 {
            let mut field = || (0..random.usize(1..4)).map(|_| atoms[random.usize(..atoms.len())]).collect::<String>();
            let mut fields = ["*"; 5].map(String::from);
            [fields[2], fields[4]] = [field(), field()];
            fields.rotate_left(random.usize(..2));
            let window = Window { schedule: fields.join(" "), duration: "2562047h".into(), ..Window::default() };
            match Schedule::new(&window) {
                Ok(schedule) => assert_eq!(schedule.closed_until(Timestamp::now()), None, "{fields:?}"),
                Err(error) => assert!(error.starts_with("schedule: "), "{error}"),
            }
        }
    }
}
