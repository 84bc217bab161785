//! Answers at the most specific level of a taxonomy that the scores support.

use std::collections::HashMap;

use chorus_core::{Activation, Error, Probabilities, Result, Score, list_some};

use crate::ClassNames;

/// Classes and the coarser taxa above them.
#[derive(Debug, Clone)]
pub struct Taxonomy {
    levels: Vec<String>,
    /// Each class's name at each level, itself first; empty where it has none.
    lineages: HashMap<String, Vec<String>>,
}

/// A taxonomy laid over one system's columns.
#[derive(Debug, Clone)]
pub struct Hierarchy {
    /// For each level, its taxa with their columns.
    levels: Vec<Vec<(String, Vec<usize>)>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TaxonAnswer<'a> {
    /// An index into [`Taxonomy::levels`]; 0 is the class itself.
    pub level: usize,
    pub name: &'a str,
    pub probability: f32,
}

impl Taxonomy {
    /// `levels` is a table's header, most specific first, and each row a class and then its taxa.
    /// A blank or missing cell means that the class has no taxon at that level.
    pub fn new(levels: &[String], rows: &[Vec<String>]) -> Result<Self> {
        if levels.len() < 2 {
            return Err(Error::input("a taxonomy needs at least two columns")
                .help("put the class first, then coarser levels, as in `species,genus,group`"));
        }
        let mut taxonomy = Self {
            levels: levels.iter().map(|level| level.trim().to_owned()).collect(),
            lineages: HashMap::new(),
        };
        let mut parents: HashMap<(usize, usize, &str), &str> = HashMap::new();
        for row in rows {
            let cell = |level: usize| row.get(level).map_or("", |cell| cell.trim());
            let named: Vec<usize> =
                (0..levels.len()).filter(|level| !cell(*level).is_empty()).collect();
            for (place, &level) in named.iter().enumerate() {
                for &above in &named[place + 1..] {
                    let earlier =
                        *parents.entry((level, above, cell(level))).or_insert(cell(above));
                    if earlier != cell(above) {
                        let (name, kind) = (cell(level), &taxonomy.levels[above]);
                        let error = Error::input(format!(
                            "`{name}` is in both the {kind} `{earlier}` and the {kind} `{}`",
                            cell(above)
                        ));
                        return Err(error.help("give each taxon one parent, and order the columns from the class to the coarsest level"));
                    }
                }
            }
            if !cell(0).is_empty() {
                let lineage = taxonomy
                    .lineages
                    .entry(cell(0).to_owned())
                    .or_insert_with(|| vec![String::new(); levels.len()]);
                named.into_iter().for_each(|level| lineage[level] = cell(level).to_owned());
            }
        }
        Ok(taxonomy)
    }

    /// The levels' names, most specific first.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// Whether the true class `label` is, or lies within, the answer's taxon.
    pub fn is_right(&self, answer: TaxonAnswer<'_>, label: &str) -> bool {
        self.lineages.get(label).is_some_and(|lineage| lineage[answer.level] == answer.name)
    }

    /// Lays the taxonomy over a system's `classes`, each of which needs a row.
    pub fn over(&self, classes: &[String]) -> Result<Hierarchy> {
        let mut known: Vec<String> = self.lineages.keys().cloned().collect();
        known.sort_unstable();
        let names = ClassNames::new(&known);
        let row_of = |class: &String| Some(&self.lineages[&known[names.find(class)?]]);
        let missing: Vec<&String> =
            classes.iter().filter(|class| row_of(class).is_none()).collect();
        if let Some(first) = missing.first() {
            let hint = names
                .suggest(first)
                .map(|near| format!("; is `{near}` meant for `{first}`?"))
                .unwrap_or_default();
            let error = Error::input(format!(
                "the taxonomy has no row for {}",
                list_some(missing.iter().map(|class| format!("`{class}`")), 8)
            ));
            return Err(error.help(format!(
                "give each class a row, with blank cells if it has no taxon{hint}"
            )));
        }
        let lineages: Vec<_> = classes.iter().filter_map(row_of).collect();
        let taxa_at = |level: usize| {
            let (mut taxa, mut places) = (Vec::<(String, Vec<usize>)>::new(), HashMap::new());
            let names = lineages.iter().map(|lineage| &lineage[level]);
            for (column, name) in names.enumerate().filter(|(_, name)| !name.is_empty()) {
                let place = *places.entry(name).or_insert_with(|| {
                    taxa.push((name.clone(), Vec::new()));
                    taxa.len() - 1
                });
                taxa[place].1.push(column);
            }
            taxa
        };
        Ok(Hierarchy { levels: (0..self.levels.len()).map(taxa_at).collect() })
    }
}

impl Hierarchy {
    /// The probability that an answer needs unless the user says otherwise.
    pub const DEFAULT_THRESHOLD: f32 = 0.6;

    /// The likeliest taxon at the most specific level where one reaches `threshold`; `None` is
    /// `unknown`. Where the likeliest tie, a coarser level answers.
    ///
    /// Softmax probabilities add up. Sigmoid ones are independent, so a taxon gets
    /// the probability that at least one of its classes is present.
    pub fn answer(
        &self,
        probabilities: &[Score],
        activation: Activation,
        threshold: f32,
    ) -> Option<TaxonAnswer<'_>> {
        // Pooling by the maximum can make softmax scores sum to more than 1, so they are
        // normalised.
        let total = probabilities.iter().map(|score| score.value()).sum::<f64>();
        let whole = if total > 1.001 { total } else { 1.0 };
        let probability_of = |columns: &[usize]| {
            let scores = columns.iter().map(|column| probabilities[*column]);
            match activation {
                Activation::Softmax => Score::new(scores.map(Score::value).sum::<f64>() / whole),
                Activation::Sigmoid => {
                    let (any, none) =
                        scores.map(Score::sides).fold((0.0, 1.0), |(any, none), sides| {
                            (any + none * sides.0, none * sides.1)
                        });
                    Score::from_sides(any, none)
                }
            }
        };
        self.levels.iter().enumerate().filter(|(_, taxa)| !taxa.is_empty()).find_map(
            |(level, taxa)| {
                let scores = taxa.iter().map(|(_, columns)| probability_of(columns)).collect();
                let (best, score) = Probabilities::new(taxa.len(), scores).winner(0);
                let name = &taxa[best.filter(|_| score >= Score::lowest_reaching(threshold))?].0;
                Some(TaxonAnswer { level, name, probability: score.to_f32() })
            },
        )
    }
}
