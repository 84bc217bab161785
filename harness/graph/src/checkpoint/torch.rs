//! `torch.save` archives. The pickle is parsed into a tree of plain values, and nothing in it is
//! ever called.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use candle_core::pickle::{Object, Stack};
use chorus_core::{Error, Result};
use zip::ZipArchive;

use super::{SAVE_AGAIN, unreadable_type};
use crate::formats::{self, COPY_AGAIN};
use crate::tensor::{count, positions, strides};
use crate::{Element, Tensor};

/// Where training scripts put the weights, beside the optimiser and the epoch.
const WEIGHT_KEYS: [&str; 6] =
    ["state_dict", "model_state_dict", "model_state", "model", "net", "weights"];

/// Pickle's `BINUNICODE`.
const TEXT_OPCODE: u8 = b'X';

/// A tensor as a view of one of the archive's storages.
struct View<'a> {
    storage: &'a str,
    kind: &'a str,
    first: usize,
    shape: Vec<usize>,
    steps: Vec<isize>,
}

pub(super) fn read(bytes: &[u8]) -> Result<Vec<(String, Tensor)>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|cause| {
        let message =
            truncation(bytes).unwrap_or_else(|| format!("the archive is damaged ({cause})"));
        Error::input(message).help(COPY_AGAIN)
    })?;
    let names: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    if names.iter().any(|name| name.ends_with(".h5")) {
        return Err(formats::keras_archive());
    }
    let folder = names.iter().find_map(|name| name.strip_suffix("data.pkl"));
    let folder = folder.ok_or_else(|| {
        Error::input("this zip archive is not a PyTorch checkpoint")
            .help("unpack it, and name the weights inside")
    })?;
    let mut entry = |name: &str| -> std::io::Result<Vec<u8>> {
        let mut content = Vec::new();
        // PyTorch does not compress, and zipping weights again gains little.
        archive
            .by_name(&format!("{folder}{name}"))?
            .take(16 * bytes.len() as u64)
            .read_to_end(&mut content)?;
        Ok(content)
    };
    let pickle = entry("data.pkl").map_err(|cause| {
        Error::input(format!("the archive is damaged ({cause})")).help(COPY_AGAIN)
    })?;
    let root = parse(&pickle)?;

    let (mut storages, mut tensors) = (HashMap::new(), Vec::new());
    for (name, view) in views(&root) {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::input(format!("tensor `{name}` is damaged ({cause})")).help(COPY_AGAIN)
        };
        let element = element(view.kind).ok_or_else(|| unreadable_type(&name, view.kind))?;
        if !storages.contains_key(view.storage) {
            let content =
                entry(&format!("data/{}", view.storage)).map_err(|cause| damaged(&cause))?;
            let length = content.len() / element.size().unwrap_or(1);
            storages.insert(view.storage, Tensor::from_bytes(element, vec![length], &content));
        }
        let tensor = view
            .of(&storages[view.storage])
            .ok_or_else(|| damaged(&"it reaches past its storage"))?;
        tensors.push((name, tensor));
    }
    Ok(tensors)
}

fn parse(mut pickle: &[u8]) -> Result<Object> {
    let unreadable = |_| {
        Error::input("the checkpoint's pickle is damaged, or is not in PyTorch's default protocol")
            .help(SAVE_AGAIN)
    };
    let mut stack = Stack::empty();
    loop {
        // candle reserves a string's stated length before it reads it.
        if let Some((&[TEXT_OPCODE, ref length @ ..], text)) = pickle.split_first_chunk::<5>() {
            let stated = u32::from_le_bytes(*length) as usize;
            if stated > text.len() {
                let cause = format!(
                    "a name in the checkpoint claims {stated} bytes, but {} follow",
                    text.len()
                );
                return Err(Error::input(cause).help(COPY_AGAIN));
            }
        }
        if stack.read(&mut pickle).map_err(unreadable)? {
            return stack.finalize().map_err(unreadable);
        }
    }
}

fn element(storage_class: &str) -> Option<Element> {
    Some(match storage_class {
        "FloatStorage" => Element::Float,
        "DoubleStorage" => Element::Double,
        "HalfStorage" => Element::Float16,
        "BFloat16Storage" => Element::Bfloat16,
        "LongStorage" => Element::Int64,
        "IntStorage" => Element::Int32,
        "ByteStorage" => Element::Uint8,
        "BoolStorage" => Element::Bool,
        _ => return None,
    })
}

/// The items of a dictionary, or the attributes of a pickled module, that have names.
fn items(object: &Object) -> Vec<(&str, &Object)> {
    match object {
        Object::Build { args, .. } => items(args),
        Object::Dict(pairs) => pairs
            .iter()
            .filter_map(|(key, value)| {
                if let Object::Unicode(key) = key { Some((key.as_str(), value)) } else { None }
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// Every tensor of the network, under the name that `state_dict()` gives it.
fn views(root: &Object) -> Vec<(String, View<'_>)> {
    let top = items(root);
    let mut nested = WEIGHT_KEYS
        .iter()
        .filter_map(|key| top.iter().find(|(name, value)| name == key && !items(value).is_empty()));
    let mut pending = vec![(String::new(), nested.next().map_or(root, |(_, value)| value))];
    let mut found = Vec::new();
    while let Some((prefix, object)) = pending.pop() {
        for (key, value) in items(object) {
            match View::parse(value) {
                Some(view) => found.push((format!("{prefix}{key}"), view)),
                None if matches!(key, "_modules" | "_parameters" | "_buffers") => {
                    pending.push((prefix.clone(), value))
                }
                None => pending.push((format!("{prefix}{key}."), value)),
            }
        }
    }
    found
}

impl<'a> View<'a> {
    fn parse(object: &'a Object) -> Option<Self> {
        let Object::Reduce { callable, args } = object else { return None };
        let (Object::Class { class_name, .. }, Object::Tuple(args)) = (&**callable, &**args) else {
            return None;
        };
        let size = |object: &Object| {
            usize::try_from(object.clone().int_or_long().ok()?).ok().filter(|&size| size < 1 << 40)
        };
        match (class_name.as_str(), &args[..]) {
            ("_rebuild_parameter" | "_rebuild_parameter_with_state", [tensor, ..]) => {
                Self::parse(tensor)
            }
            (
                "_rebuild_tensor_v2",
                [Object::PersistentLoad(id), first, Object::Tuple(shape), Object::Tuple(steps), ..],
            ) => {
                let Object::Tuple(id) = &**id else { return None };
                let [_, Object::Class { class_name: kind, .. }, Object::Unicode(storage), ..] =
                    &id[..]
                else {
                    return None;
                };
                let steps =
                    steps.iter().map(|step| Some(size(step)? as isize)).collect::<Option<_>>()?;
                Some(Self {
                    storage,
                    kind,
                    first: size(first)?,
                    shape: shape.iter().map(size).collect::<Option<_>>()?,
                    steps,
                })
            }
            _ => None,
        }
    }

    fn of(&self, storage: &Tensor) -> Option<Tensor> {
        let (wanted, stored) = (count(&self.shape), count(&storage.shape));
        if self.first == 0 && wanted == stored && self.steps == strides(&self.shape) {
            return Some(storage.reshaped(self.shape.clone()));
        }
        // A view with a step of 0 repeats elements, so it could ask for any amount of memory.
        (wanted <= stored.max(1 << 20))
            .then(|| storage.pick(&self.shape, positions(&self.shape, self.first, &self.steps)))?
    }
}

/// Names the tensor in which an archive was cut. The zip's index, at its end, is lost, but the
/// pickle comes first and each storage follows its own name.
fn truncation(bytes: &[u8]) -> Option<String> {
    let entry_at = |at: usize| {
        let header = bytes[at..].strip_prefix(b"PK\x03\x04")?;
        let length = |at| Some(usize::from(u16::from_le_bytes(*header.get(at..)?.first_chunk()?)));
        let (name, rest) = header.get(26..)?.split_at_checked(length(22)?)?;
        Some((str::from_utf8(name).ok()?, rest.get(length(24)?..)?))
    };
    let root = parse(entry_at(0)?.1).ok()?;
    let storage =
        (0..bytes.len()).rev().find_map(|at| Some(entry_at(at)?.0.rsplit_once("/data/")?.1))?;
    let (name, _) = views(&root).into_iter().find(|(_, view)| view.storage == storage)?;
    Some(format!("the file ends early, at tensor `{name}`"))
}
