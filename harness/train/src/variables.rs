//! A network's parameters and running statistics, with the optimiser's state.

use chorus_candle::training::Role;
use chorus_core::learn::{Array, Arrays};
use chorus_core::{Error, Result, list_some};
use chorus_graph::Graph;

/// The suffixes of Adam's moments in a saved state, as PyTorch names them.
const MOMENTS: [&str; 2] = [":exp_avg", ":exp_avg_sq"];

pub struct Variable {
    pub name: String,
    pub shape: Vec<usize>,
    pub role: Role,
    pub values: Vec<f32>,
    /// Empty unless it is trainable.
    pub moments: [Vec<f32>; 2],
}

impl Variable {
    /// Each of a built graph's PyTorch tensors, in the order of their names.
    pub fn all(graph: &Graph, frozen: &[String]) -> Result<Vec<Self>> {
        // Only the builder's own constants have a colon in their names.
        let tensors = graph.constants.iter().filter(|(name, _)| !name.contains(':'));
        let variables = tensors.filter_map(|(name, tensor)| {
            let role = if frozen.iter().any(|start| name.starts_with(start)) {
                Role::Frozen
            } else if name.ends_with(".running_mean") || name.ends_with(".running_var") {
                Role::Statistic
            } else {
                Role::Trainable
            };
            let values = tensor.to_f32()?.into_owned();
            let moments =
                [(); 2].map(|()| vec![0.0; if role == Role::Trainable { values.len() } else { 0 }]);
            Some(Self { name: name.clone(), shape: tensor.shape.clone(), role, values, moments })
        });
        let variables: Vec<Self> = variables.collect();
        check_frozen(&variables, frozen)?;
        Ok(variables)
    }

    /// The names under which its values and, if `with_moments`, its moments are saved.
    fn names(&self, with_moments: bool) -> impl Iterator<Item = String> + use<> {
        let count = if with_moments && self.role == Role::Trainable { 3 } else { 1 };
        ["", MOMENTS[0], MOMENTS[1]]
            .map(|end| format!("{}{end}", self.name))
            .into_iter()
            .take(count)
    }
}

fn check_frozen(variables: &[Variable], frozen: &[String]) -> Result<()> {
    let names = || variables.iter().map(|variable| &variable.name);
    if let Some(start) = frozen.iter().find(|start| !names().any(|name| name.starts_with(*start))) {
        let mut modules: Vec<_> =
            names().map(|name| name.split_inclusive('.').next().unwrap_or(name)).collect();
        modules.dedup();
        let known = list_some(modules.iter().map(|module| format!("`{module}`")), 12);
        return Err(Error::input(format!(
            "`{start}` is to be frozen, but no parameter's name starts with it"
        ))
        .help(format!("the names start with {known}")));
    }
    if variables.iter().all(|variable| variable.role != Role::Trainable) {
        return Err(Error::input("every parameter is frozen, so nothing can be learned")
            .help("freeze fewer"));
    }
    Ok(())
}

pub fn save(variables: &[Variable], with_moments: bool) -> Arrays {
    let arrays = variables.iter().flat_map(|variable| {
        let lists = [&variable.values, &variable.moments[0], &variable.moments[1]].into_iter();
        let array = |(name, values): (String, &Vec<f32>)| {
            (name, Array { shape: variable.shape.clone(), values: values.clone() })
        };
        variable.names(with_moments).zip(lists).map(array)
    });
    arrays.collect()
}

/// Fails without changing anything unless `arrays` holds exactly what [`save`] gives, plus `others`
/// further entries.
pub fn load(
    variables: &mut [Variable],
    arrays: &Arrays,
    with_moments: bool,
    others: usize,
) -> Result<()> {
    let mut count = others;
    for variable in variables.iter() {
        for name in variable.names(with_moments) {
            let fits = |array: &Array| {
                array.shape == variable.shape && array.values.len() == variable.values.len()
            };
            if !arrays.get(&name).is_some_and(fits) {
                return Err(mismatch(format!(
                    "there is no tensor `{name}` of the shape {:?}",
                    variable.shape
                )));
            }
            count += 1;
        }
    }
    if count != arrays.len() {
        return Err(mismatch(format!(
            "there are {} tensors, but the network has {count}",
            arrays.len()
        )));
    }
    for variable in variables {
        let names = variable.names(with_moments);
        let [first, second] = &mut variable.moments;
        for (name, values) in names.zip([&mut variable.values, first, second]) {
            values.copy_from_slice(&arrays[&name].values);
        }
    }
    Ok(())
}

pub fn mismatch(message: String) -> Error {
    Error::input(message).help("what was saved belongs to another network; train from the start")
}
