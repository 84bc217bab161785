//! What holds whatever the network's format.

use std::path::Path;
use std::sync::Arc;
use std::{fs, thread};

use chorus_core::backend::{Device, Precision};

use crate::Case;
use crate::case::F32_ROUNDING;

pub fn every_batch_size_gives_pytorchs_outputs(case: &Case) {
    for batch in [1, 3, 12] {
        assert_eq!(case.batch(batch).assert_outputs("cnn"), batch);
    }
    let mut session = case.load().session().unwrap();
    assert!(session.run(&[0.0; 95], &mut Vec::new()).is_err());
}

pub fn a_built_network_replaces_the_file(case: &Case) {
    let mut built = case.named("no-such-file");
    built.network.built = Some(Arc::new(fs::read(&case.network.path).unwrap()));
    built.assert_outputs("cnn");
}

pub fn several_heads_need_a_name(case: &Case) {
    let head = |name: &str| case.named("heads").with(|options| options.output = Some(name.into()));
    case.named("heads").assert_refused(&["species", "genus", "`output`"]);
    head("species").assert_outputs("cnn");
    head("genus").batch(2).assert_outputs("genus");
    head("specis").assert_refused(&["did you mean `species`"]);
}

pub fn sessions_run_side_by_side(case: &Case) {
    let model = case.batch(2).load();
    // Holding the first session makes the model build others.
    let _held = model.session().unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..20)
                    .for_each(|_| assert!(case.difference(model.as_ref(), "cnn") <= F32_ROUNDING))
            });
        }
    });
}

pub fn threads_within_a_call_change_nothing(case: &Case) {
    let case = case.batch(4).with(|options| options.threads = 2);
    assert!(case.difference(case.try_load().unwrap().as_ref(), "cnn") <= F32_ROUNDING);
}

pub fn any_file_name_works(case: &Case) {
    let folder = tempfile::tempdir().unwrap();
    let mut copy = case.clone();
    copy.network.path = folder.path().join("grillon d'été 蟋蟀 %20.BIN");
    fs::copy(&case.network.path, &copy.network.path).unwrap();
    copy.assert_outputs("cnn");
}

pub fn a_wrong_shape_is_shown_beside_the_right_one(case: &Case) {
    case.with(|options| options.input_shape = vec![2, 7, 13]).assert_refused(&[
        "plain.",
        "8, 12",
        "[batch, 2, 7, 13]",
    ]);
    case.with(|options| options.input_shape = vec![96]).assert_refused(&["8, 12", "[batch, 96]"]);
}

pub fn a_damaged_file_is_named(case: &Case) {
    let folder = tempfile::tempdir().unwrap();
    let damaged = case.at(folder.path().join("damaged"));
    damaged.assert_refused(&["damaged."]);
    let whole = fs::read(&case.network.path).unwrap();
    let pointer = b"version https://git-lfs.github.com/spec/v1\n";
    for bytes in [&whole[..0], &whole[..whole.len() / 2], &whole[..whole.len() * 9 / 10], pointer] {
        fs::write(&damaged.network.path, bytes).unwrap();
        damaged.assert_refused(&["damaged."]);
    }
}

pub fn an_unknown_operator_is_named(case: &Case) {
    case.named("unknown").assert_refused(&["unknown.", "Stridulate"]);
}

pub fn a_precision_is_honoured_or_refused(case: &Case) {
    let case = case.with(|options| options.precision = Precision::Bf16);
    match case.try_load() {
        // No difference would mean a silent fallback to f32.
        Ok(model) => {
            assert!((F32_ROUNDING..0.03).contains(&case.difference(model.as_ref(), "cnn")))
        }
        Err(_) => case.assert_refused(&["bf16"]),
    }
}

pub fn a_missing_gpu_is_an_error(case: &Case) {
    let case = case.with(|options| options.device = Device::Cuda);
    if Path::new("/dev/nvidiactl").exists() && case.try_load().is_ok() {
        case.assert_outputs("cnn");
    } else {
        case.assert_refused(&["cuda"]);
    }
}
