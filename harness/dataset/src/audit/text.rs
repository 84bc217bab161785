//! An audit as text: the overview, the class balance, the findings, and their counts.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display, Formatter};

use chorus_core::{Task, list_some};
use comfy_table::{CellAlignment, Table, presets};

use super::{Audit, AuditedClip};
use crate::{Clip, Leak};

/// The most cases of a finding, and the most classes, that the short form lists.
const MAX_CASES: usize = 10;
const MAX_CLASSES: usize = 50;

/// One kind of flaw, with a line for each case.
struct Finding {
    headline: String,
    cases: Vec<String>,
}

impl Display for Audit<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (max_cases, max_classes) =
            if out.alternate() { (usize::MAX, usize::MAX) } else { (MAX_CASES, MAX_CLASSES) };
        self.overview(out)?;
        writeln!(out)?;
        self.dataset.inputs.iter().try_for_each(|account| writeln!(out, "{account}"))?;
        let splits = self.columns();
        let counts: Vec<Vec<usize>> =
            splits.iter().map(|&split| self.class_counts(split)).collect();
        writeln!(out, "\n{}", self.balance(&splits, &counts, max_classes).trim_fmt())?;

        let findings =
            [self.absent_classes(&splits, &counts), self.leaks(), self.duplicated(), self.flawed()];
        let findings: Vec<&Finding> =
            findings.iter().flatten().filter(|finding| !finding.cases.is_empty()).collect();
        for finding in &findings {
            writeln!(out, "\n{} ({})", finding.headline, finding.cases.len())?;
            finding.cases.iter().take(max_cases).try_for_each(|case| writeln!(out, "  {case}"))?;
            if finding.cases.len() > max_cases {
                writeln!(out, "  and {} more, which --all lists", finding.cases.len() - max_cases)?;
            }
        }
        if findings.is_empty() {
            return if self.unreadable.is_none() {
                writeln!(out, "\nNo flaws were found.")
            } else {
                Ok(())
            };
        }
        writeln!(out, "\nIn sum")?;
        findings.iter().try_for_each(|finding| {
            writeln!(out, "  {:>5}  {}", finding.cases.len(), finding.headline)
        })
    }
}

impl Audit<'_> {
    fn overview(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let dataset = self.dataset;
        let task = match (dataset.task, dataset.positive) {
            (_, Some(positive)) => {
                format!("binary, with {} as the positive class", dataset.classes[positive])
            }
            (Task::Multilabel, _) => "multi-label".to_owned(),
            _ => "multi-class".to_owned(),
        };
        let note = if dataset.synthetic { " (synthetic)" } else { "" };
        writeln!(out, "{}{note}: {task}", dataset.name)?;
        let groups: HashSet<&str> = dataset.clips.iter().map(|clip| clip.group.as_str()).collect();
        writeln!(out, "  clips      {}\n  groups     {}", dataset.clips.len(), groups.len())?;
        writeln!(out, "  classes    {}", dataset.classes.len())?;
        let events = dataset.clips.iter().flat_map(|clip| &clip.events);
        let events = events.filter(|event| event.label.is_some()).count();
        if events > 0 {
            writeln!(out, "  events     {events}")?;
        }
        let (mut seconds, mut rates) = (Vec::new(), BTreeMap::<u32, usize>::new());
        for sound in self.clips.iter().filter_map(|clip| clip.sound.as_ref()) {
            seconds.push(sound.seconds);
            *rates.entry(sound.rate).or_default() += 1;
        }
        seconds.sort_by(f64::total_cmp);
        if let (Some(shortest), Some(longest)) = (seconds.first(), seconds.last()) {
            let median = seconds[seconds.len() / 2].midpoint(seconds[(seconds.len() - 1) / 2]);
            let minutes = seconds.iter().sum::<f64>() / 60.0;
            writeln!(
                out,
                "  durations  {shortest:.2} s to {longest:.2} s, median {median:.2} s, {minutes:.1} min in all"
            )?;
            let rates = rates.iter().map(|(rate, clips)| format!("{rate} Hz ({clips})"));
            writeln!(out, "  rates      {}", list_some(rates, 12))?;
        }
        Ok(())
    }

    /// The splits, then `None` if any clip is in no split.
    fn columns(&self) -> Vec<Option<&str>> {
        let unsplit = self.dataset.clips.iter().any(|clip| clip.split.is_none());
        self.dataset.splits().into_iter().map(Some).chain(unsplit.then_some(None)).collect()
    }

    fn in_split<'s>(&'s self, split: Option<&'s str>) -> impl Iterator<Item = &'s AuditedClip<'s>> {
        self.clips.iter().filter(move |audited| audited.clip.split.as_deref() == split)
    }

    /// The clips or windows of each class, and last their total.
    fn class_counts(&self, split: Option<&str>) -> Vec<usize> {
        let total = self.dataset.classes.len();
        let mut counts = vec![0; total + 1];
        for audited in self.in_split(split) {
            let windows = audited.sound.as_ref().and_then(|sound| sound.windows.as_deref());
            let units = if self.dataset.has_windows() {
                windows.unwrap_or_default()
            } else {
                std::slice::from_ref(&audited.clip.labels)
            };
            units.iter().flatten().for_each(|&label| counts[label] += 1);
            counts[total] += units.len();
        }
        counts
    }

    fn balance(&self, splits: &[Option<&str>], counts: &[Vec<usize>], max_classes: usize) -> Table {
        let unit = if self.dataset.has_windows() { "windows" } else { "clips" };
        let mut table = Table::new();
        let headings = splits
            .iter()
            .map(|split| split.unwrap_or(if splits.len() == 1 { unit } else { "no split" }));
        table.load_style(presets::NOTHING).set_header(["class"].into_iter().chain(headings));
        let classes = &self.dataset.classes;
        let cells = |name: String, rows: &[usize]| {
            let sums =
                counts.iter().map(|counts| rows.iter().map(|&row| counts[row]).sum::<usize>());
            Vec::from_iter([name].into_iter().chain(sums.map(|sum| sum.to_string())))
        };
        // The rarest classes are those whose figures are least sure.
        let mut shown = Vec::from_iter(0..classes.len());
        shown.sort_by_key(|&class| counts.iter().map(|counts| counts[class]).sum::<usize>());
        let others = shown.split_off(max_classes.min(classes.len()));
        shown.sort_unstable();
        table.add_rows(shown.iter().map(|&class| cells(classes[class].clone(), &[class])));
        if !others.is_empty() {
            table.add_row(cells(format!("{} commoner classes (see --all)", others.len()), &others));
        }
        table.add_row(cells(format!("all {unit}"), &[classes.len()]));
        table
            .column_iter_mut()
            .skip(1)
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        table
    }

    fn absent_classes(&self, splits: &[Option<&str>], counts: &[Vec<usize>]) -> Vec<Finding> {
        let absent = |(split, counts): (&Option<&str>, &Vec<usize>)| Finding {
            headline: split.map_or_else(
                || "Classes that nothing scored has".to_owned(),
                |split| format!("Classes missing from split {split}"),
            ),
            cases: self
                .dataset
                .classes
                .iter()
                .zip(counts)
                .filter(|(_, count)| **count == 0)
                .map(|(class, _)| class.clone())
                .collect(),
        };
        // Where nothing could be read, every class would be named.
        splits
            .iter()
            .zip(counts)
            .filter(|(split, counts)| {
                (split.is_some() || splits.len() == 1) && counts.last() != Some(&0)
            })
            .map(absent)
            .collect()
    }

    fn leaks(&self) -> Vec<Finding> {
        type Kind = for<'c> fn(&'c AuditedClip<'_>) -> &'c Option<Leak>;
        let kinds: [(&str, Kind); 2] = [
            ("a group", |audited| &audited.group_leak),
            ("their audio", |audited| &audited.audio_leak),
        ];
        // A leak has two sides, and is listed under the split whose scores it inflates.
        let splits = self
            .dataset
            .splits()
            .into_iter()
            .filter(|split| !["train", "training"].contains(&split.to_lowercase().as_str()));
        let finding = |split: &str, (shared, leak): (&str, Kind)| Finding {
            headline: format!("Clips of split {split} that share {shared} with another split"),
            cases: self
                .in_split(Some(split))
                .filter_map(|audited| {
                    Some(format!("{}: {}", audited.clip.name, leak(audited).as_ref()?))
                })
                .collect(),
        };
        splits.flat_map(|split| kinds.map(|kind| finding(split, kind))).collect()
    }

    fn duplicated(&self) -> Vec<Finding> {
        let labels = |clip: &Clip| {
            let names = clip.labels.iter().map(|&label| self.dataset.classes[label].as_str());
            Vec::from_iter(names).join("; ")
        };
        let (agreeing, conflicting): (Vec<_>, Vec<_>) = self
            .duplicates
            .iter()
            .partition(|set| set.iter().all(|clip| clip.labels == set[0].labels));
        let cases = |sets: Vec<&Vec<&Clip>>, name: &dyn Fn(&Clip) -> String| {
            sets.iter()
                .map(|set| set.iter().map(|clip| name(clip)).collect::<Vec<_>>().join(" = "))
                .collect()
        };
        vec![
            Finding {
                headline: "Sets of duplicates: identical audio".into(),
                cases: cases(agreeing, &|clip| clip.name.clone()),
            },
            Finding {
                headline: "Sets of duplicates with conflicting labels".into(),
                cases: cases(conflicting, &|clip| format!("{} ({})", clip.name, labels(clip))),
            },
            Finding {
                headline: "Near copies: one sound at another gain or rate, or through a codec"
                    .into(),
                cases: (self.near_copies.iter())
                    .map(|pair| {
                        pair.map(|clip| format!("{} ({})", clip.name, labels(clip))).join(" ~ ")
                    })
                    .collect(),
            },
        ]
    }

    fn flawed(&self) -> Vec<Finding> {
        let sounds = || {
            self.clips
                .iter()
                .filter_map(|audited| Some((&audited.clip.name, audited.sound.as_ref()?)))
        };
        let flags = sounds().flat_map(|(name, sound)| {
            sound.flags.iter().map(move |flag| format!("{name}: {flag}"))
        });
        vec![
            Finding { headline: "Quality flags".into(), cases: flags.collect() },
            Finding {
                headline: "Faults in files, and events past the end".into(),
                cases: sounds().flat_map(|(_, sound)| sound.warnings.clone()).collect(),
            },
        ]
    }
}
