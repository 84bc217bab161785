//! Runs prepared steps in order, and frees each value after its last use.

use candle_core::{Device, Result, Tensor};

use crate::plan::{Id, Plan, Step};

pub type Operator = Box<dyn Fn(&[Tensor]) -> Result<Tensor> + Send + Sync>;

pub struct Program {
    /// Each step, with the values that no later one reads.
    steps: Vec<(Step<Operator>, Vec<Id>)>,
    /// By id: the constants that steps read.
    constants: Vec<Option<Tensor>>,
    output: Id,
}

impl Program {
    /// `steps` replace the plan's own.
    pub fn new(plan: &Plan, steps: Vec<Step<Operator>>, device: &Device) -> Result<Self> {
        let mut read = vec![false; plan.values.len()];
        read[plan.output] = true;
        let last_reads = last_reads(&steps, &mut read);
        let steps = steps.into_iter().zip(last_reads).collect();
        let constants = plan.values.iter().zip(read).map(|(value, read)| {
            let constant = value.constant.as_ref().filter(|_| read);
            constant.map(|tensor| tensor.to_device(device)).transpose()
        });
        Ok(Self { steps, constants: constants.collect::<Result<_>>()?, output: plan.output })
    }

    pub fn run(&self, input: Tensor) -> Result<Tensor> {
        let mut values = self.constants.clone();
        values[Plan::INPUT] = Some(input);
        let mut inputs = Vec::new();
        for (step, last_reads) in &self.steps {
            inputs.extend(step.inputs.iter().map(|&id| read(&values, id)));
            values[step.output] = Some((step.op)(&inputs)?);
            inputs.clear();
            last_reads.iter().for_each(|&id| values[id] = None);
        }
        Ok(read(&values, self.output))
    }
}

pub fn read(values: &[Option<Tensor>], id: Id) -> Tensor {
    values[id].clone().expect("a value is made before it is read")
}

/// For each step, the inputs that no later one reads. `read` starts with the values that are needed
/// afterwards, and ends with all that are read.
pub fn last_reads<T>(steps: &[Step<T>], read: &mut [bool]) -> Vec<Vec<Id>> {
    let backwards = steps.iter().rev().map(|step| {
        step.inputs.iter().copied().filter(|&id| !std::mem::replace(&mut read[id], true)).collect()
    });
    let mut lists: Vec<_> = backwards.collect();
    lists.reverse();
    lists
}
