//! Systems that score near chance only because their labels are in the wrong order.

use chorus_record::{Metric, WrongLabelOrder};

use crate::document::{Block, Entry, Section, Table};
use crate::text::{in_sentence, score};
use crate::view::View;

/// A longer order is left to the table.
const MAX_IN_SENTENCE: usize = 40;

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Labels in the wrong order");
    for found in &view.run.info.wrong_label_orders {
        let metric = Metric::from_name(&found.metric).map_or(found.metric.clone(), Metric::title);
        section.alarm(format!(
            "{}'s labels seem to be in the wrong order. Its {} is {}, where chance is {}, but {} \
             with the labels reordered (on {}s that had no part in choosing the order). {}",
            found.system,
            in_sentence(&metric),
            score(found.as_listed),
            score(found.chance),
            score(found.reordered),
            view.unit(),
            order(found),
        ));
        let rows = found.outputs.iter().map(|output| {
            vec![
                Entry::count(output.position),
                Entry::text(&output.listed),
                Entry::text(&output.fits),
            ]
        });
        let title = format!("The outputs of {}", found.system);
        let table = Table::new(title, ["Output", "Listed as", "Responds to"], rows, "run.json");
        section.add(table.headline(!fits_a_sentence(found)));
    }
    if !section.blocks.is_empty() {
        section.add(Block::Note(
            "This order was fitted to the scored labels, and may be wrong for a rare class. Take the \
             true one from the code that trained the model, and check that the dataset's labels are right."
                .into(),
        ));
    }
    section
}

fn fits_a_sentence(found: &WrongLabelOrder) -> bool {
    found.outputs.len() == found.output_count && found.output_count <= MAX_IN_SENTENCE
}

fn order(found: &WrongLabelOrder) -> String {
    if !fits_a_sentence(found) {
        return "The table of its outputs gives the class that each responds to.".into();
    }
    let labels: Vec<&str> = found.outputs.iter().map(|output| output.fits.as_str()).collect();
    format!("The order that fits is: {}.", labels.join(", "))
}
