//! Which rows of a manifest count.

use std::collections::{BTreeMap, BTreeSet};

use chorus_core::{Error, Result, list_some};
use chorus_table::{Row, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::choices;
use crate::text::Texts;

/// Conditions by column. A row must meet them all. Values match in any letter case, since a
/// spreadsheet turns `True` into `TRUE`.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Filter {
    keep: BTreeMap<String, Texts>,
    drop: BTreeMap<String, Texts>,
    min: BTreeMap<String, f64>,
    max: BTreeMap<String, f64>,
}

impl Filter {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let listed = self.keep.keys().chain(self.drop.keys());
        listed.chain(self.min.keys()).chain(self.max.keys()).map(String::as_str)
    }

    /// Removes the rows that fail. A value that no row has is taken for a typing mistake.
    pub fn apply(
        &self,
        tables: &mut [Table],
        mut leave_out: impl FnMut(&Table, &Row),
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let lists = [("keep", &self.keep, true), ("drop", &self.drop, false)];
        for (key, list, _) in lists {
            list.iter().try_for_each(|(name, values)| {
                check_values(tables, name, values).map_err(|error| error.at(name).at(key))
            })?;
        }
        for table in tables.iter_mut() {
            let mut failed = Vec::new();
            for (_, list, wanted) in lists {
                for (name, values) in list {
                    let column = table.column(name)?;
                    let values =
                        BTreeSet::from_iter(values.iter().map(|value| value.to_lowercase()));
                    failed.extend(table.rows.extract_if(.., |row| {
                        values.contains(&row.cells[column].to_lowercase()) != wanted
                    }));
                }
            }
            for (key, bounds, sign) in [("min", &self.min, 1.0), ("max", &self.max, -1.0)] {
                for (name, bound) in bounds {
                    let mut numbers = table
                        .column(name)
                        .and_then(|column| table.numbers(column))
                        .map_err(|error| error.at(name).at(key))?
                        .into_iter();
                    let lacking: Vec<String> = table
                        .rows
                        .iter()
                        .zip(numbers.as_slice())
                        .filter(|(_, number)| number.is_none())
                        .map(|(row, _)| table.place(row))
                        .collect();
                    if !lacking.is_empty() {
                        warnings.push(format!(
                            "rows without a number under `{name}` fail the filter: {}",
                            list_some(lacking, 5)
                        ));
                    }
                    failed.extend(table.rows.extract_if(.., |_| {
                        !numbers
                            .next()
                            .flatten()
                            .is_some_and(|number| sign * number >= sign * bound)
                    }));
                }
            }
            failed.iter().for_each(|row| leave_out(table, row));
        }
        if self.columns().next().is_some() && tables.iter().all(|table| table.rows.is_empty()) {
            return Err(Error::input("no row passes the filter")
                .help("a row must meet every condition; loosen one"));
        }
        Ok(())
    }
}

fn check_values(tables: &[Table], name: &str, values: &[String]) -> Result<()> {
    let mut present = BTreeSet::new();
    for table in tables {
        let column = table.column(name)?;
        present.extend(table.rows.iter().map(|row| row.cells[column].as_str()));
    }
    let lowered: BTreeSet<String> = present.iter().map(|cell| cell.to_lowercase()).collect();
    match values.iter().find(|value| !value.is_empty() && !lowered.contains(&value.to_lowercase()))
    {
        Some(value) => Err(Error::input(format!("no row has `{value}` in the column `{name}`"))
            .help(choices(value, "values", &Vec::from_iter(present)))),
        None => Ok(()),
    }
}
