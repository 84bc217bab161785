//! Columns, sums and names that have two readings.

use crate::saved::{account, clips, figure, left_out, score_system, score_table};

#[test]
fn a_figure_about_a_row_is_no_class() {
    let project = clips();
    for (table, rule) in [
        (
            "file,frog,owl,max_prob\na.wav,.83,.31,.83\nb.wav,.12,.64,.64",
            "repeating the row's highest score",
        ),
        ("file,frog,owl,entropy\na.wav,.6,.4,.97\nb.wav,.3,.7,.88", "beside classes that sum to 1"),
        (
            "file,frog,owl,bat,took\na.wav,.5,.3,.2,.91\nb.wav,.1,.6,.3,.75",
            "beside classes that sum to 1",
        ),
    ] {
        assert_eq!(
            figure(&project, score_table(&project, "p.csv", table, "accuracy")),
            1.0,
            "{table}"
        );
        assert_eq!(left_out(&account(&project, "columns of p.csv")), [(rule, 1)]);
    }
    let table = "file,frog,owl,entropy\na.wav,.83,.41,.97\nb.wav,.12,.64,.88";
    score_table(&project, "p.csv", table, "accuracy").is_refused(&["`entropy`", "`ignore`"]);
    let table = table.replace("entropy", "bat");
    assert_eq!(figure(&project, score_table(&project, "p.csv", &table, "accuracy")), 0.0);
    assert!(project.info()["warnings"].to_string().contains("`bat`"));
}

#[test]
fn a_rounded_softmax_is_pooled_by_its_mean() {
    let project = clips();
    let table = "file,start,end,frog,owl,bat\na.wav,0,4,.05,.89,.05\na.wav,4,8,.70,.15,.14\na.wav,8,12,.70,.15,.14\nb.wav,0,12,.15,.70,.14";
    assert_eq!(figure(&project, score_table(&project, "p.csv", table, "accuracy")), 1.0);
    assert!(project.info().to_string().contains("read as softmax probabilities"));
}

#[test]
fn top_scores_need_an_activation_where_it_decides_the_answer() {
    let project = clips();
    let table = "file,start,end,label,score\na.wav,0,4,owl,.89\na.wav,4,8,frog,.7\na.wav,8,12,frog,.7\nb.wav,0,12,owl,.7";
    score_table(&project, "p.csv", table, "accuracy").is_refused(&["a.wav", "`activation"]);
    for (activation, accuracy) in [("softmax", 1.0), ("sigmoid", 0.5)] {
        project.write(
            "card/model.toml",
            format!("predictions = '../p.csv'\nactivation = '{activation}'"),
        );
        assert_eq!(figure(&project, score_system(&project, "card", "accuracy")), accuracy);
    }
    let agreeing = table.replace(".89", ".6");
    assert_eq!(figure(&project, score_table(&project, "p.csv", &agreeing, "accuracy")), 1.0);
}

#[test]
fn two_spellings_of_a_group_do_not_hide_a_leak() {
    let project = clips();
    project
        .write("data.toml", "task = 'multiclass'\nmanifest = 'labels.csv'\ncolumns.group = 'site'");
    let check = |a: &str, b: &str| {
        project.write(
            "labels.csv",
            format!("file,label,site,split\na.wav,frog,{a},train\nb.wav,owl,{b},test"),
        );
        project.bench(&["check", "data.toml"])
    };
    for (a, b) in [("Site1", "site_1"), ("7", "7.0"), ("8", "08")] {
        check(a, b).is_refused(&[&format!("`{a}` and `{b}`")]);
    }
    for (a, b) in [("1_11", "11_1"), ("1.05", "1.5"), ("7", "70")] {
        check(a, b).succeeds();
    }
}

#[test]
fn remarks_are_no_level_of_a_taxonomy() {
    let project = clips();
    project.write("data.toml", project.read("data.toml") + "taxonomy = 'taxa.csv'");
    let with_taxa = |taxa: &str| {
        project.write("taxa.csv", taxa);
        score_table(&project, "p.csv", "file,frog,owl\na.wav,.6,.4\nb.wav,.3,.7", "accuracy")
    };
    with_taxa("species,group,Remarks\nfrog,animal,check\nowl,animal,\n").is_refused(&["`Remarks`"]);
    with_taxa("species,group,Remarks\nfrog,animal,check\nowl,animal,loud\n")
        .is_refused(&["Remarks"]);
    with_taxa("species,genus,group\nfrog,,animal\nowl,Strix,animal\n").succeeds();
}
