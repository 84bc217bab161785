//! The files that name classes: a list of species for `allow`, and a table for `label_map`.

use std::collections::BTreeMap;
use std::path::Path;

use chorus_core::files::{display_path, has_extension, read_text};
use chorus_core::{Error, Result, TomlSource, list_some};
use chorus_ensemble::{
    Allowed, ClassNames, EnsembleSpec, LabelMap, LabelTable, Member, Rule, columns_of,
};
use chorus_table::{Table, read_lines, tidy};

const MAX_NAMED: usize = 5;

/// Puts what the files say in place of their paths. `members` are those of `spec`.
pub(crate) fn read_into(
    spec: &mut EnsembleSpec,
    members: &[Member<'_>],
    source: &TomlSource,
) -> Result<()> {
    let mut classes = Vec::new();
    for (index, (member, described)) in spec.members.iter_mut().zip(members).enumerate() {
        let Member { name, classes: own, .. } = *described;
        settle_label_map(&mut member.label_map, own, name, source)
            .map_err(|error| error.at(index).at("members"))?;
        classes
            .extend(own.iter().map(|class| member.label_map.get(class).unwrap_or(class).clone()));
    }
    for (index, rule) in spec.rules.iter_mut().enumerate() {
        if let Rule::Allow(Allowed::File(written)) = rule {
            let names = read_species(&source.resolve(written), &classes)
                .map_err(|error| error.at("allow").at(index).at("rule"))?;
            *rule = Rule::Allow(Allowed::Names(names));
        }
    }
    Ok(())
}

/// A name on each line, or the column of a table that names the most of `classes`.
fn read_species(path: &Path, classes: &[String]) -> Result<Vec<String>> {
    let text = read_lines(path)?;
    let is_table = has_extension(path, &["csv", "tsv"]) || text.trim().contains('\t');
    if !is_table {
        let lines = text.lines().map(tidy);
        return Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect());
    }
    let (table, names) = (Table::parse(path, &text, &[])?, ClassNames::new(classes));
    let column = column_of_classes(&table, &names, None).unwrap_or(0);
    let cells = rows(&table, column, &names).map(|cells| cells[column].clone());
    Ok(cells.filter(|cell| !cell.is_empty()).collect())
}

/// Leaves `map` with names alone, each exactly as `owner`'s `classes` spell it.
pub(crate) fn settle_label_map(
    map: &mut LabelMap,
    classes: &[String],
    owner: &str,
    source: &TomlSource,
) -> Result<()> {
    let settled = match &map.table {
        Some(table) => read_label_table(&source.resolve(&table.file), table, classes),
        None => columns_of(map.keys(), classes, owner).map(|columns| {
            let names = columns.iter().map(|column| classes[*column].clone());
            LabelMap { names: names.zip(map.values().cloned()).collect(), ..map.clone() }
        }),
    };
    *map = settled.map_err(|error| error.at("label_map"))?;
    Ok(())
}

fn read_label_table(path: &Path, written: &LabelTable, classes: &[String]) -> Result<LabelMap> {
    let names = ClassNames::new(classes);
    let pairs = match json_pairs(path)? {
        Some(pairs) => pairs,
        None => table_pairs(&Table::read(path, &[])?, written.column.as_deref(), &names)?,
    };
    // A row that agrees with a class in one half only gives way to one that names it exactly.
    let (exact, loose): (Vec<_>, Vec<_>) =
        pairs.iter().partition(|(name, _)| names.find(name).is_some());
    let (mut map, mut unknown) = (BTreeMap::<String, String>::new(), Vec::new());
    for (name, renamed) in exact.into_iter().filter(|(_, renamed)| !renamed.is_empty()) {
        let class = &classes[names.find(name).expect("it was found above")];
        if let Some(other) = map.insert(class.clone(), renamed.clone()).filter(|o| o != renamed) {
            let cause = format!("`{class}` is given two names, `{other}` and `{renamed}`");
            return Err(Error::input(cause).in_file(path).help("keep one row for each class"));
        }
    }
    for (name, renamed) in loose {
        match names.find_species(name)[..] {
            [class] if !renamed.is_empty() => {
                map.entry(classes[class].clone()).or_insert_with(|| renamed.clone());
            }
            _ => unknown.push(name),
        }
    }
    if map.is_empty() {
        let cause = format!("no row names one of the classes {}", list_some(classes, MAX_NAMED));
        return Err(Error::input(cause)
            .in_file(path)
            .help("give one column the model's names, and another the names to use"));
    }
    // A dictionary may hold each pair in both directions, as BirdNET-Analyzer's codes do.
    let new_names: std::collections::HashSet<&String> = map.values().collect();
    unknown.retain(|name| !new_names.contains(name));
    let warning = (!unknown.is_empty()).then(|| {
        let described = unknown.iter().take(MAX_NAMED).map(|name| names.describe_unknown(name));
        format!(
            "{} renames {} of its {} classes; {} of its rows name no class, such as {}",
            display_path(path),
            map.len(),
            classes.len(),
            unknown.len(),
            list_some(described, MAX_NAMED)
        )
    });
    Ok(LabelMap { names: map, table: None, warning })
}

/// The entries of a JSON dictionary of text; `None` for any other file.
fn json_pairs(path: &Path) -> Result<Option<Vec<(String, String)>>> {
    if !has_extension(path, &["json"]) {
        return Ok(None);
    }
    let pairs = serde_json::from_str::<BTreeMap<String, String>>(&read_text(path)?).ok();
    Ok(pairs.map(|pairs| pairs.iter().map(|(from, to)| (tidy(from), tidy(to))).collect()))
}

/// Each row's name for a class, and the name to use.
fn table_pairs(
    table: &Table,
    heading: Option<&str>,
    names: &ClassNames<'_>,
) -> Result<Vec<(String, String)>> {
    let named = heading.map(|heading| table.column(heading)).transpose()?;
    let Some(from) = column_of_classes(table, names, named) else { return Ok(Vec::new()) };
    let to = match (named, table.headings.len()) {
        (Some(column), _) => column,
        (None, 2) => 1 - from,
        (None, _) => {
            let cause = format!("which of {} has the names to use?", table.listed_headings());
            return Err(Error::input(cause)
                .in_file(&table.path)
                .help("write `label_map = { file = \"...\", column = \"...\" }`"));
        }
    };
    let pair = |cells: &[String]| (cells[from].clone(), cells[to].clone());
    Ok(rows(table, from, names).map(pair).filter(|(name, _)| !name.is_empty()).collect())
}

/// The first of the columns that name the most classes, if one names any.
fn column_of_classes(
    table: &Table,
    names: &ClassNames<'_>,
    except: Option<usize>,
) -> Option<usize> {
    let found = |column: usize| {
        let cells = rows(table, column, names).map(|cells| &cells[column]);
        cells.filter(|cell| !names.find_species(cell).is_empty()).count()
    };
    let columns = (0..table.headings.len()).rev().filter(|column| Some(*column) != except);
    let best = columns.map(|column| (found(column), column)).max_by_key(|(found, _)| *found)?;
    (best.0 > 0).then_some(best.1)
}

/// The table's rows. Its first line is one of them if that names a class in `column`.
fn rows<'a>(
    table: &'a Table,
    column: usize,
    names: &ClassNames<'_>,
) -> impl Iterator<Item = &'a [String]> + use<'a> {
    let has_no_header = !names.find_species(&table.headings[column]).is_empty();
    let first = has_no_header.then_some(&table.headings[..]);
    first.into_iter().chain(table.rows.iter().map(|row| &row.cells[..]))
}
