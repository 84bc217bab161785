use chorus_core::Seed;
use chorus_graph::Architecture::{
    self, Ast, Bilstm, BlockCnn, ConvnextTiny, EcaNfnetL0, EfficientnetB0,
};
use chorus_graph::{AstFolder, Recognised, Weights, build, recognise};

use crate::support::{Case, assert_fails, options, reference, run};

/// The graph gives PyTorch's logits both as built and as simplified, and keeps PyTorch's names.
#[track_caller]
fn matches_pytorch(name: &str, architecture: Architecture, table: &str) {
    let case = Case::named(name);
    let graph = case.build(architecture, table).unwrap();
    assert!(case.tensors.iter().all(|(name, shape)| graph.shape(name) == Some(shape)));
    case.assert_matches(&graph);
    let simple = case.simplify(&graph);
    assert!(simple.nodes.iter().all(|node| !node.is("BatchNormalization")
        && node.reads().iter().any(|name| !simple.constants.contains_key(*name))));
    case.assert_matches(&simple);
}

#[test]
fn block_cnns_match_pytorch() {
    for name in ["insect", "five-blocks", "named"] {
        matches_pytorch(name, BlockCnn, "");
    }
    matches_pytorch("uneven", BlockCnn, "grid = [3, 4]");
    matches_pytorch("uneven-max", BlockCnn, "grid = [3, 4]\npool = 'max'");
    matches_pytorch("time-only", BlockCnn, "grid = [4, 1]");
    matches_pytorch("pairs", BlockCnn, "convolutions = 2\npool = 'attention'");
}

#[test]
fn efficientnet_matches_timm() {
    matches_pytorch("efficientnet_b0", EfficientnetB0, "");
    matches_pytorch("tf_efficientnet_b0", Architecture::TfEfficientnetB0, "");
}

#[test]
fn convnext_inside_a_wrapper_matches_timm() {
    matches_pytorch("convnext_tiny", ConvnextTiny, "");
}

#[test]
fn backbones_saved_with_features_only_match_timm() {
    for architecture in [ConvnextTiny, EcaNfnetL0, EfficientnetB0] {
        let case = Case::named(&format!("{architecture}-features"));
        case.assert_matches(&case.build(architecture, "").unwrap());
    }
}

#[test]
fn nfnet_matches_timm() {
    matches_pytorch("eca_nfnet_l0", EcaNfnetL0, "");
}

#[test]
fn bilstms_match_pytorch_under_every_pooling() {
    for pool in ["average", "max", "last-frame", "final-states", "attention"] {
        matches_pytorch(&format!("bilstm-{pool}"), Bilstm, &format!("pool = '{pool}'"));
    }
}

#[test]
fn ast_matches_transformers_under_both_of_its_namings() {
    matches_pytorch("ast", Ast, "");
    let (case, folder) = (Case::named("ast"), reference("ast"));
    case.assert_matches(
        &build(Ast, &options(""), Weights::Checkpoint(&folder), &case.input, None).unwrap(),
    );
    let labels = ["owl", "bat", "rain"].map(String::from).into();
    let expected = AstFolder {
        labels,
        multi_label: false,
        sample_rate: 16_000,
        mels: 10,
        frames: 14,
        normalization: Some((-3.0, 2.0)),
    };
    assert_eq!(AstFolder::read(&folder).unwrap(), expected);
    assert_fails(
        build(Ast, &options(""), Weights::Checkpoint(&folder), &[10, 14], None),
        &["[14, 10]", "max_length"],
    );
}

#[test]
fn checkpoints_are_recognised_by_their_tensors() {
    let cases = [
        ("named", BlockCnn, 1),
        ("efficientnet_b0", EfficientnetB0, 1),
        ("convnext_tiny", ConvnextTiny, 3),
        ("eca_nfnet_l0", EcaNfnetL0, 1),
        ("convnext_tiny-features", ConvnextTiny, 1),
        ("eca_nfnet_l0-features", EcaNfnetL0, 1),
        ("ast", Ast, 1),
        ("bilstm-attention", Bilstm, 5),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (name, architecture, inputs) in cases {
        let mut case = Case::named(name);
        case.tensors.retain(|_, shape| shape.iter().product::<usize>() < 60_000);
        case.save(&folder.path().join(name));
        assert_eq!(
            recognise(&folder.path().join(name)).unwrap(),
            Recognised { architecture, inputs, has_attention_head: name.ends_with("attention") }
        );
    }
}

#[test]
fn what_a_checkpoint_leaves_open_is_asked_for() {
    assert_fails(
        Case::named("time-only").build(BlockCnn, ""),
        &["`6.weight` takes 16 features", "grid"],
    );
    assert_fails(
        Case::named("pairs").build(BlockCnn, "pool = 'attention'"),
        &["[4, 4, 6, 6]", "`convolutions`"],
    );
    assert_fails(Case::named("bilstm-attention").build(Bilstm, ""), &["pool = \"attention\""]);
}

#[test]
fn a_checkpoint_that_does_not_fit_names_the_tensor() {
    let changed = |name: &str, shape: Option<&[usize]>| {
        let mut case = Case::named("bilstm-average");
        case.tensors.remove(name);
        case.tensors.extend(shape.map(|shape| (name.into(), shape.into())));
        case
    };
    assert_fails(
        changed("rnn.bias_hh_l0_reverse", None).build(Bilstm, ""),
        &["model.safetensors", "`rnn.bias_hh_l0_reverse` is missing"],
    );
    assert_fails(
        changed("rnn.weight_ih_l0", Some(&[24, 9])).build(Bilstm, ""),
        &["`rnn.weight_ih_l0`", "[24, 9]", "[24, 5]"],
    );
    assert_fails(
        changed("out.weight", Some(&[4, 12])).build(Bilstm, ""),
        &["`out.weight` has 4 classes", "3 labels"],
    );
    let with_front_end = changed("mel.filters", Some(&[4]));
    assert_fails(with_front_end.build(Bilstm, ""), &["no place for `mel.filters`"]);
    with_front_end.assert_matches(&with_front_end.build(Bilstm, "ignore = ['mel.']").unwrap());
    assert_fails(
        Case::named("small").build(EfficientnetB0, ""),
        &["`conv_stem.weight` is missing", "`0.bias`"],
    );
}

#[test]
fn inputs_and_options_that_do_not_fit_are_refused() {
    let small = |input: &[usize]| Case { input: input.into(), ..Case::named("small") };
    assert_fails(
        small(&[1, 8, 8]).build(BlockCnn, ""),
        &["`0.weight` takes 2 input channels", "channels = 2"],
    );
    assert_fails(small(&[2, 1, 8]).build(BlockCnn, ""), &["[2, 1, 8] is too small for block-cnn"]);
    assert_fails(small(&[8, 8]).build(BlockCnn, ""), &["[channels, mels, frames]", "layout"]);
    let cases = [
        ("hidden = 4", "no `hidden`"),
        ("grid = [0, 1]", "from 1"),
        ("channels = [8]", "channels = [3]"),
        ("pool = 'last-frame'", "pool"),
    ];
    for (table, expected) in cases {
        assert_fails(small(&[2, 8, 8]).build(BlockCnn, table), &[expected]);
    }
    assert_fails(
        build(Bilstm, &options("hidden = 60000"), Weights::Random(Seed(0)), &[4, 4], Some(2)),
        &["parameters"],
    );
}

#[test]
fn random_block_cnns_have_the_tensors_of_pytorch_s() {
    for (name, table) in [
        ("insect", ""),
        ("five-blocks", "channels = [16, 32, 64, 128, 256]\ngrid = [1, 1]\ndense = []"),
    ] {
        let case = Case::named(name);
        let random = |seed| {
            build(BlockCnn, &options(table), Weights::Random(Seed(seed)), &case.input, Some(3))
                .unwrap()
        };
        let graph = random(1);
        assert!(
            graph.constants.iter().map(|(name, tensor)| (name, &tensor.shape)).eq(&case.tensors)
        );
        assert!(graph == random(1) && graph != random(2));
    }
}

/// A signal that faded into denormals or overflowed on the way would make timings worthless.
#[test]
fn random_networks_carry_their_input_to_logits_of_ordinary_size() {
    for architecture in [BlockCnn, EfficientnetB0, ConvnextTiny, EcaNfnetL0, Ast, Bilstm] {
        let shape: &[usize] = if architecture.takes_sequence() { &[36, 26] } else { &[1, 32, 64] };
        let table = if architecture == Ast { "hidden = 128" } else { "" };
        let logits = run(
            &build(architecture, &options(table), Weights::Random(Seed(0)), shape, Some(4))
                .unwrap(),
            shape,
        );
        let change = logits
            .iter()
            .zip(&logits[4..])
            .map(|(quiet, loud)| (quiet - loud).abs())
            .fold(0.0, f32::max);
        assert!(
            change > 0.01 && logits.iter().all(|logit| logit.abs() < 30.0),
            "{architecture}: {logits:?}"
        );
    }
}
