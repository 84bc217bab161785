//! Species are named by either half of `Scientific name_Common name`, in lists, tables and labels.

use std::collections::BTreeSet;

use crate::support::{Project, read_csv, value};

/// As [`Project::new`], with a copy of `small` called `birds`, whose classes are named as BirdNET's
/// are. The dataset's labels are their common names, which are also returned.
fn project() -> (Project, Vec<String>) {
    let project = Project::new();
    let common: Vec<String> = project.read("small/labels.txt").lines().map(str::to_owned).collect();
    project.add_folder("models/synth-small", "birds");
    let labels = common.iter().zip('a'..).map(|(name, letter)| format!("Avis {letter}us_{name}\n"));
    project.write("birds/labels.txt", labels.collect::<String>());
    (project, common)
}

/// The classes that get a score above 0, and the warnings.
fn listed(project: &Project, system: &str) -> (BTreeSet<String>, String) {
    let arguments = ["predict", system, "audio/test-0.wav", "--top", "99", "--overwrite"];
    let finished = project.bench(&[&arguments[..], &["--out", "found.csv"]].concat()).succeeds();
    let rows = read_csv(&project.path("found.csv"));
    (rows.iter().map(|row| row["label"].clone()).collect(), finished.stderr)
}

#[test]
fn a_model_with_both_names_scores_as_one_with_the_datasets() {
    let (project, _) = project();
    project.edit("suite.toml", "['small']", "['small', 'birds']\nmetrics = ['log_loss']");
    project.run(&[]).succeeds();
    let results = project.table("results");
    let loss = |system| value(&results, &[("system", system), ("metric", "log_loss")]);
    assert_eq!(loss("birds"), loss("small"));
}

#[test]
fn a_species_list_allows_what_the_model_has_and_names_what_it_lacks() {
    let (project, common) = project();
    project.write(
        "site.toml",
        "average = 'logits'\nmembers = [{ model = 'birds' }]\n[[rule]]\nallow = 'species.txt'\n",
    );
    let list =
        format!("\u{feff}Avis aus_Vogel\r\n\r\n{}\r\nAvis cus\r\nPica pica_Magpie\r\n", common[1]);
    project.write("species.txt", list);
    let (classes, warnings) = listed(&project, "site.toml");
    let expected =
        common.iter().zip('a'..='c').map(|(name, letter)| format!("Avis {letter}us_{name}"));
    assert_eq!(classes, expected.collect());
    assert!(warnings.contains("1 of the 4 names") && warnings.contains("Magpie`\n"), "{warnings}");

    project.write("species.txt", "Pica pica_Magpie\n");
    project
        .bench(&["predict", "site.toml", "audio/test-0.wav"])
        .is_refused(&["Magpie", "site.toml"]);
}

#[test]
fn a_table_gives_codes_in_place_of_names() {
    let (project, common) = project();
    project.write(
        "birds/codes.csv",
        "code,sci_name,family\navia,Avis aus,x\navib,Avis bus,x\nmag,Pica pica,y\n",
    );
    let card = project.read("birds/model.toml");
    let with = |map: &str| project.write("birds/model.toml", format!("label_map = {map}\n{card}"));
    with("{ file = 'codes.csv', column = 'code' }");
    let (classes, warnings) = listed(&project, "birds");
    assert!(classes.contains("avia") && classes.contains("avib"), "{classes:?}");
    assert!(classes.contains(&format!("Avis cus_{}", common[2])) && warnings.contains("Pica pica"));

    with("'codes.csv'");
    project.bench(&["predict", "birds", "audio/test-0.wav"]).is_refused(&["which of", "column ="]);
}
