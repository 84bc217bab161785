//! When a recording began, by its name or its metadata.

use std::path::Path;
use std::sync::LazyLock;

use chorus_audio::decode::{self, Notes};
use chorus_core::files::display_path;
use chorus_core::{Error, Result, list_some};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use rayon::prelude::*;
use regex::{Captures, Regex};
use serde::Deserialize;

use crate::inputs::Input;

/// A name has whole seconds, and a recorder may take a moment to open the file.
const AGREEMENT: SignedDuration = SignedDuration::from_secs(2);
/// Two times in a name that are further apart are not a start and an end.
const LONGEST_RECORDING: SignedDuration = SignedDuration::from_hours(25);
const MAX_NAMED: usize = 5;

/// Where a recording's start is read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeSource {
    /// Whichever has it. Where both do, they must agree.
    Auto,
    Name,
    Metadata,
}

/// A time on the recorder's own clock.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct StartTime {
    clock: DateTime,
    /// How far that clock is ahead of UTC, where this is stated.
    utc_offset: Option<SignedDuration>,
}

/// Each input's start, and a warning if some have none.
pub(super) fn find_all(
    inputs: &[Input],
    source: TimeSource,
) -> Result<(Vec<Option<StartTime>>, Option<String>)> {
    let find = |input: &Input| StartTime::find(input, source);
    let starts: Vec<Result<_>> = inputs.par_iter().map(find).collect();
    let starts = chorus_core::collect_all(starts)?;
    let lacking = inputs.iter().zip(&starts).filter(|(_, start)| start.is_none());
    let lacking = Vec::from_iter(lacking.map(|(input, _)| display_path(&input.relative)));
    let named = list_some(&lacking, MAX_NAMED);
    if lacking.len() == inputs.len() {
        return Err(Error::input(format!("no recording says when it began: {named}")).help(
            "put the start in each name, as in site_20240528_213000.wav, or leave out --datetime",
        ));
    }
    let warning = (!lacking.is_empty()).then(|| {
        let count = lacking.len();
        format!("{count} of the recordings do not say when they began, and get no time: {named}")
    });
    Ok((starts, warning))
}

impl StartTime {
    /// The clock so many real `seconds` later, as spreadsheets, R and pandas all read it.
    pub fn after(self, seconds: f64) -> String {
        let elapsed = SignedDuration::from_millis((seconds * 1e3).round() as i64);
        self.clock.saturating_add(elapsed).strftime("%Y-%m-%d %H:%M:%S%.3f").to_string()
    }

    pub fn utc_offset_hours(self) -> Option<f64> {
        self.utc_offset.map(|offset| offset.as_secs_f64() / 3600.0)
    }

    fn find(input: &Input, source: TimeSource) -> Result<Option<Self>> {
        let path = &input.path;
        check_has_no_gaps(path)?;
        let named = if source == TimeSource::Metadata { None } else { Self::in_name(path)? };
        // A file that cannot be read is reported when it is scored.
        if source == TimeSource::Name || input.header.is_none() {
            return Ok(named);
        }
        let noted = Self::in_notes(&decode::notes(path)?).map_err(|error| error.in_file(path))?;
        let (Some(named), Some(noted)) = (named, noted) else { return Ok(named.or(noted)) };
        let zones_apart = named.utc_offset.zip(noted.utc_offset).map(|(a, b)| a - b);
        let apart = named.clock.duration_since(noted.clock) - zones_apart.unwrap_or_default();
        if apart.abs() <= AGREEMENT {
            return Ok(Some(Self { utc_offset: noted.utc_offset.or(named.utc_offset), ..noted }));
        }
        let [named, noted] = [named, noted].map(|start| start.after(0.0));
        Err(Error::input(format!("it began at {named} by its name, and at {noted} by its metadata"))
            .in_file(path)
            .help("choose with --datetime=name or --datetime=metadata; a piece of a longer file often keeps the whole file's metadata"))
    }

    /// The first time in a name, if any second one can be the recording's end.
    fn in_name(path: &Path) -> Result<Option<Self>> {
        static USUAL: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?:^|\D) (?<year>(?:19|20)\d\d) [-_.]? (?<month>\d\d) [-_.]? (?<day>\d\d) (?<before_hour>[-_T$\x20]?)
                  (?<hour>\d\d) (?<before_minute>[-_.:h]?) (?<minute>\d\d) (?<before_second>[-_.:m]?) (?<second>\d\d)
                  (?: [_.] (?<fraction>\d{3}) $ | [_(]? (?<zone>Z | \+[01]\d[034][05]) (?:$|[^[:alnum:]])
                    | [_(] (?<bracketed>-\d{4}) (?:\)|$) | (?<west>-[01]\d[03]0) (?:$|[^[:alnum:]])
                    | [\s_]? (?<half>(?i)[ap]m) (?:$|[^[:alnum:]]) | $ | \D )",
            )
        });
        static SOUNDTRAP: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^\d+ \. (?<year>\d\d) (?<month>\d\d) (?<day>\d\d)
                  (?<hour>\d\d) (?<minute>\d\d) (?<second>\d\d) $",
            )
        });
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let soundtrap = SOUNDTRAP.captures(&stem).and_then(|parts| Self::of(&parts, false));
        let Some((first, end)) = USUAL
            .captures_iter(&stem)
            .find_map(|parts| Some((Self::of_name(&parts)?, parts.name("second")?.end())))
        else {
            return Ok(soundtrap);
        };
        let second = USUAL.captures_iter(&stem[end..]).find_map(|parts| Self::of_name(&parts));
        let can_end = |end: &Self| {
            (SignedDuration::ZERO..=LONGEST_RECORDING)
                .contains(&end.clock.duration_since(first.clock))
        };
        let Some(second) = second.filter(|second| !can_end(second)) else { return Ok(Some(first)) };
        let [first, second] = [first, second].map(|start| start.after(0.0));
        Err(Error::input(format!("its name holds two times, {first} and {second}"))
            .in_file(path)
            .help("leave only its start in the name, or pass --datetime=metadata"))
    }

    fn of_name(parts: &Captures<'_>) -> Option<Self> {
        // Otherwise a second date, or a recorder's number and a time without seconds, would pass.
        let separators = (&parts["before_minute"], &parts["before_second"]);
        if separators.0 != separators.1 && separators != ("h", "m") {
            return None;
        }
        let mut start = Self::of(parts, false)?;
        // Outside ISO 8601's form, `-1000` may as well be the time at which the recording ends.
        if let Some(west) = parts.name("west").filter(|_| &parts["before_hour"] == "T") {
            start.utc_offset = utc_offset(west.as_str());
        }
        // Recorders write their times without separators, and `AM` after those means AudioMoth.
        let hour = start.clock.hour();
        if let Some(half) = parts.name("half").filter(|_| !separators.0.is_empty() && hour <= 12) {
            let afternoon = if half.as_str().eq_ignore_ascii_case("pm") { 12 } else { 0 };
            start.clock = start.clock.with().hour(hour % 12 + afternoon).build().ok()?;
        }
        Some(start)
    }

    fn in_notes(notes: &Notes) -> Result<Option<Self>> {
        static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^(?<year>\d{4}) - (?<month>\d\d) - (?<day>\d\d) [T\x20]
                  (?<hour>\d\d) : (?<minute>\d\d) : (?<second>\d\d) (?: \. (?<fraction>\d+) )?
                  \x20? (?<zone>Z | [-+][\d:]+)? $",
            )
        });
        static AUDIOMOTH: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^Recorded\x20at\x20 (?<hour>\d\d) : (?<minute>\d\d) : (?<second>\d\d)
                  (?: \. (?<fraction>\d+) )? \x20 (?<day>\d\d) / (?<month>\d\d) / (?<year>\d{4})
                  \x20 \(UTC (?<zone>[-+][\d:]+)? \)",
            )
        });
        let Some(timestamp) = &notes.timestamp else {
            let parts = notes.comment.as_deref().and_then(|comment| AUDIOMOTH.captures(comment));
            return Ok(parts.and_then(|parts| Self::of(&parts, true)));
        };
        let start = TIMESTAMP.captures(timestamp).and_then(|parts| Self::of(&parts, false));
        start.map(Some).ok_or_else(|| {
            Error::input(format!("the timestamp `{timestamp}` in its metadata cannot be read"))
                .help("write it as 2024-05-28T21:30:00+02:00, or pass --datetime=name")
        })
    }

    /// `None` if there is no such day, time or zone.
    fn of(parts: &Captures<'_>, is_utc_by_default: bool) -> Option<Self> {
        let text = |name: &str| parts.name(name).map(|part| part.as_str());
        let [month, day, hour, minute, second] =
            ["month", "day", "hour", "minute", "second"].map(|name| text(name)?.parse().ok());
        let year: i16 = text("year")?.parse().ok()?;
        let year = if year < 100 { 2000 + year } else { year };
        let nanoseconds = format!("{:0<9.9}", text("fraction").unwrap_or("")).parse().ok()?;
        let clock = DateTime::new(year, month?, day?, hour?, minute?, second?, nanoseconds).ok()?;
        let utc_offset = match text("zone").or(text("bracketed")) {
            Some(zone) => Some(utc_offset(zone)?),
            None => is_utc_by_default.then_some(SignedDuration::ZERO),
        };
        Some(Self { clock, utc_offset })
    }
}

/// Of `Z`, `+2`, `-4:00`, `+05:30` or `+0530`.
fn utc_offset(zone: &str) -> Option<SignedDuration> {
    let Some(digits) = zone.strip_prefix(['+', '-']) else { return Some(SignedDuration::ZERO) };
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at(digits.len() - 2),
        None => (digits, "0"),
    };
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    let offset = SignedDuration::from_mins(60 * i64::from(hours) + i64::from(minutes));
    (hours <= 14 && minutes < 60).then_some(if zone.starts_with('-') { -offset } else { offset })
}

/// An AudioMoth on a trigger leaves out the quiet stretches, and marks the file with a `T`.
fn check_has_no_gaps(path: &Path) -> Result<()> {
    static TRIGGERED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|_) \d{8} _ \d{6} T $"));
    if !TRIGGERED.is_match(&path.file_stem().unwrap_or_default().to_string_lossy()) {
        return Ok(());
    }
    Err(Error::input("a triggered AudioMoth recording lacks its quiet stretches, so its times are not the clock's")
        .in_file(path)
        .help("expand it with the AudioMoth Configuration App, or leave out --datetime"))
}

/// Spaces in `pattern` are only for reading it, and its digits are ASCII's.
fn regex(pattern: &str) -> Regex {
    let pattern = pattern.replace(r"[\d:]", "[0-9:]").replace(r"\d", "[0-9]");
    Regex::new(&format!("(?x){pattern}")).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(start: StartTime) -> (String, Option<f64>) {
        (start.after(0.0), start.utc_offset_hours())
    }

    #[test]
    fn recorders_names_give_their_start() {
        for (name, milliseconds, offset) in [
            ("20240528_213005.WAV", "000", None),
            ("24526B065D325963_20240528_213005.WAV", "000", None),
            ("S4A01234_20240528_213005.wav", "000", None),
            ("POND_0+1_20240528$213005.wav", "000", None),
            ("SMU01234_20240528_213005_250.wav", "250", None),
            ("20240528T213005+1000_REC [-27.5 153.0].flac", "000", Some(10.0)),
            ("Swift1_20240528_213005Z.wav", "000", Some(0.0)),
            ("Swift1_20240528_213005(-0330).wav", "000", Some(-3.5)),
            ("SwiftOne_20240528_213005_-0400.wav", "000", Some(-4.0)),
            ("2024-05-28 21-30-05 marsh.mp3", "000", None),
            ("20240528_213005-20240528_223005.wav", "000", None),
            ("20240528_213005-2230.wav", "000", None),
            ("20240528T213005-0400_REC.flac", "000", Some(-4.0)),
            ("2024-05-28 09.30.05 PM.wav", "000", None),
            ("2024-05-28_21h30m05s.wav", "000", None),
            ("5678.240528213005.wav", "000", None),
        ] {
            let expected = (format!("2024-05-28 21:30:05.{milliseconds}"), offset);
            assert_eq!(
                StartTime::in_name(Path::new(name)).unwrap().map(shown),
                Some(expected),
                "{name}"
            );
        }
        for name in [
            "XC123456.ogg",
            "20240528.wav",
            "20240231_120000.wav",
            "1202405282130059.wav",
            "site_2024-05-28_2024-05-29.wav",
            "20240528_01_0600.wav",
        ] {
            assert_eq!(StartTime::in_name(Path::new(name)).unwrap(), None, "{name}");
        }
        assert!(StartTime::in_name(Path::new("dep20240401_000000_20240528_213000.wav")).is_err());
    }

    #[test]
    fn timestamps_and_comments_give_the_clock_and_its_zone() {
        let of = |timestamp: Option<&str>, comment: &str| {
            let (timestamp, comment) = (timestamp.map(str::to_owned), Some(comment.to_owned()));
            StartTime::in_notes(&Notes { timestamp, comment }).map(|start| start.map(shown))
        };
        let at = |offset| Some(("2024-05-08 21:30:05.000".to_owned(), offset));
        for (zone, offset) in [("", None), ("Z", Some(0.0)), ("-4:00", Some(-4.0))] {
            assert_eq!(of(Some(&format!("2024-05-08 21:30:05{zone}")), "").unwrap(), at(offset));
        }
        assert_eq!(of(Some("2024-05-08T21:30:05.0000001+0545"), "").unwrap(), at(Some(5.75)));
        for (zone, offset) in [("", 0.0), ("+10", 10.0), ("-0:30", -0.5)] {
            let comment = format!("Recorded at 21:30:05 08/05/2024 (UTC{zone}) by AudioMoth 24");
            assert_eq!(of(None, &comment).unwrap(), at(Some(offset)));
        }
        assert_eq!(of(None, "Recorded at the pond").unwrap(), None);
        assert!(of(Some("08/05/2024 21:30"), "").is_err());
    }

    #[test]
    fn a_detection_may_fall_on_the_next_day() {
        let start = StartTime::in_name(Path::new("20231231_235958.wav")).unwrap().unwrap();
        assert_eq!(start.after(3.2504), "2024-01-01 00:00:01.250");
    }
}
