//! A network that names its own classes, as scikit-learn's do, decides their order.

use std::collections::{BTreeMap, HashSet};

use chorus_core::{Error, Result, list_some};
use chorus_graph::OwnClasses;

/// Puts the card's `classes`, which `label_map` has renamed, in the order of the network's scores.
/// scikit-learn sorts its classes, whatever order the user's list has.
pub(crate) fn put_in_order(
    classes: &mut Vec<String>,
    own: &OwnClasses,
    label_map: &BTreeMap<String, String>,
) -> Result<()> {
    let names: Vec<String> = match own {
        OwnClasses::Names(names) => names.clone(),
        OwnClasses::Numbers(numbers) => numbers.iter().map(i64::to_string).collect(),
    };
    let renamed = Vec::from_iter(names.iter().map(|name| label_map.get(name).unwrap_or(name)));
    let is_same_set = HashSet::<&String>::from_iter(renamed.iter().copied())
        == HashSet::from_iter(classes.iter());
    if is_same_set && renamed.len() == classes.len() {
        *classes = renamed.into_iter().cloned().collect();
    } else if matches!(own, OwnClasses::Names(_)) {
        let error = Error::input(format!(
            "the network's classes are {}, but the card's labels are {}",
            list_some(&names, 12),
            list_some(classes.iter(), 12)
        ));
        return Err(error
            .help(
                "list the network's own names in the label file, and rename them under [label_map]",
            )
            .at("labels"));
    }
    // Numbers that are not the labels themselves stand for them in the label file's order.
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(classes: &str, own: OwnClasses, map: &[(&str, &str)]) -> Result<String> {
        let mut classes = classes.split(' ').map(str::to_owned).collect();
        let map = map.iter().map(|&(old, new)| (old.to_owned(), new.to_owned())).collect();
        put_in_order(&mut classes, &own, &map).map(|()| classes.join(" "))
    }

    #[test]
    fn classes_are_matched_by_name_wherever_the_names_are_the_labels() {
        let names = || OwnClasses::Names(["bat", "owl"].map(str::to_owned).into());
        assert_eq!(ordered("owl bat", names(), &[]).unwrap(), "bat owl");
        assert_eq!(ordered("bird bat", names(), &[("owl", "bird")]).unwrap(), "bat bird");
        assert!(ordered("bird bat", names(), &[]).unwrap_err().message().contains("bat, owl"));
        let numbers = || OwnClasses::Numbers(vec![2, 10]);
        assert_eq!(ordered("10 2", numbers(), &[]).unwrap(), "2 10");
        assert_eq!(ordered("owl bat", numbers(), &[]).unwrap(), "owl bat");
    }
}
