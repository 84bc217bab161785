use std::fs;
use std::path::Path;

use chorus_core::backend::{Format, Network};
use chorus_graph::{Graph, Node, Tensor, inspect};
use prost::Message;
use tract_onnx::pb::ModelProto;

use crate::support::{Case, assert_fails, reference};

#[test]
fn both_exporters_files_simplify_to_static_compute_nodes() {
    let case = Case::named("busy");
    for file in ["legacy.onnx", "current.onnx"] {
        let graph = Graph::read(&reference(file)).unwrap();
        assert!(graph.nodes.iter().any(|node| node.is("Shape")));
        let simple = case.simplify(&graph);
        for node in &simple.nodes {
            assert!(
                !["Shape", "BatchNormalization", "If", "Range", "Squeeze", "Cast"]
                    .contains(&node.op.as_str()),
                "{file}: {node}"
            );
            assert!(node.outputs.iter().all(|name| simple.shape(name).is_some()), "{file}: {node}");
        }
        assert_eq!(simple.outputs[0].to_string(), "`logits` [2, 3]");
        case.assert_matches(&simple);
    }
}

#[test]
fn a_graph_survives_writing_with_operators_that_nobody_knows() {
    for file in ["legacy.onnx", "current.onnx"] {
        let mut graph = Graph::read(&reference(file)).unwrap();
        let unknown = Node::new("Chirp", &["logits"], "scores").with("zero", 0).with("mode", "up");
        graph.nodes.push(Node { domain: "lab".into(), ..unknown });
        graph.other_opsets.insert("lab".into(), 1);
        graph.outputs[0].name = "scores".into();
        assert!(Graph::from_bytes(&graph.to_bytes()).unwrap() == graph);
        let simple = Case::named("busy").simplify(&graph);
        assert_eq!(simple.nodes.last().unwrap().to_string(), "lab.Chirp node `scores`");
        assert_eq!(simple.shape("scores"), None);
    }
}

#[test]
fn nodes_out_of_order_are_sorted() {
    let mut graph = Graph::read(&reference("current.onnx")).unwrap();
    graph.nodes.reverse();
    let case = Case::named("busy");
    case.assert_matches(&case.simplify(&Graph::from_bytes(&graph.to_bytes()).unwrap()));
}

#[test]
fn the_signature_lists_ports_and_external_files() {
    let signature = inspect(&reference("current.onnx")).unwrap();
    assert_eq!(signature.inputs[0].to_string(), "`input` [batch, 1, 9, 12]");
    assert_eq!(signature.outputs[0].to_string(), "`logits` [batch, 3]");
    assert_eq!(signature.external_files, [reference("current.onnx.data")]);
    assert!(inspect(&reference("legacy.onnx")).unwrap().external_files.is_empty());
}

/// Copies the model with its weights said to lie at `location`; both readers must refuse it.
#[track_caller]
fn assert_refused(folder: &Path, location: &str, parts: &[&str]) {
    let mut model = ModelProto::decode(&fs::read(reference("current.onnx")).unwrap()[..]).unwrap();
    let entries = model
        .graph
        .iter_mut()
        .flat_map(|graph| &mut graph.initializer)
        .flat_map(|tensor| &mut tensor.external_data);
    entries.filter(|entry| entry.key == "location").for_each(|entry| entry.value = location.into());
    let path = folder.join("owl.onnx");
    fs::write(&path, model.encode_to_vec()).unwrap();
    assert_fails(inspect(&path), parts);
    assert_fails(Graph::read(&path), parts);
}

#[test]
fn external_weights_must_be_whole_and_inside_the_model_s_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("weights"));
    fs::create_dir(&folder).unwrap();
    let weights = fs::read(reference("current.onnx.data")).unwrap();
    fs::write(&outside, &weights).unwrap();
    fs::write(folder.join("cut"), &weights[..weights.len() - 1]).unwrap();

    assert_refused(&folder, "cut", &["owl.onnx", "tensor `", "cut, which has only"]);
    assert_refused(&folder, "gone", &["tensor `", "gone, which is missing"]);
    assert_refused(&folder, "../weights", &["outside the model's folder"]);
    assert_refused(&folder, outside.to_str().unwrap(), &["outside the model's folder"]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link")).unwrap();
        assert_refused(&folder, "link", &["outside the model's folder"]);
    }
}

#[test]
fn a_truncated_file_names_the_tensor() {
    let bytes = fs::read(reference("legacy.onnx")).unwrap();
    let weight = bytes.windows(11).rposition(|name| name == b"head.weight").unwrap();
    assert_fails(Graph::from_bytes(&bytes[..weight + 40]), &["early", "`head.weight`"]);
    assert!(
        (0..bytes.len()).step_by(29).all(|length| Graph::from_bytes(&bytes[..length]).is_err())
    );
}

#[test]
fn no_damaged_byte_panics() {
    let bytes = fs::read(reference("legacy.onnx")).unwrap();
    for at in (0..bytes.len()).step_by(3) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        _ = Graph::from_bytes(&damaged).and_then(|graph| graph.simplify(&[2, 1, 9, 12]));
    }
}

#[test]
fn a_file_read_without_its_weights_keeps_all_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    let mut whole = Graph::read(&reference("current.onnx")).unwrap();
    whole.constants.insert("large".into(), Tensor::f32(vec![3, 5000], vec![0.5; 15_000]));
    let bytes = whole.to_bytes();
    let network = Network { format: Format::Onnx, path: path.clone(), built: None };
    fs::write(&path, &bytes).unwrap();
    let light = Graph::without_weights(&network).unwrap();
    assert!(light.nodes == whole.nodes);
    assert_eq!((&light.inputs, &light.outputs), (&whole.inputs, &whole.outputs));
    assert!(!light.constants.contains_key("large") && !light.constants.is_empty());
    for (name, tensor) in &whole.constants {
        assert_eq!(light.shape(name), Some(&tensor.shape[..]));
        assert_eq!(light.element(name), Some(tensor.element()));
        assert!(light.constants.get(name).is_none_or(|kept| kept == tensor));
    }
    for length in (0..bytes.len() - 20).step_by(997) {
        fs::write(&path, &bytes[..length]).unwrap();
        assert!(Graph::without_weights(&network).is_err() && inspect(&path).is_err(), "{length}");
    }
}
