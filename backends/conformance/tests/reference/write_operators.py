"""Writes operators.safetensors: each network of operator_cases.py, and its right output.

usage: write_operators.py    (needs onnx, onnxruntime and safetensors)

ONNX Runtime, without its graph optimisations, and ONNX's reference evaluator both answer. Where they
differ, one must be known to be at fault, or the script stops.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from operator_cases import CASES, INPUT, LAST, Case, X
from safetensors.numpy import save_file

FILE = Path(__file__).parents[2] / "networks" / "operators.safetensors"

# Patterns in the descriptions of the cases where one of the two departs from ONNX's specification.
RUNTIME_FAULTS = r"strides=\[5,6\]"  # It takes a negative amount of SAME padding for a crop.
EVALUATOR_FAULTS = [
    r"^AveragePool.*ceil_mode=1",  # It spreads the overhang over both ends, and counts it.
    r"^MaxPool.*(SAME_LOWER|VALID.*ceil_mode=1|storage_order)",
    r"Softmax.* v11",  # It gives every opset the meaning of 13.
    r"^(LSTM|GRU).*(\[3,2\]|clip|activations|input_forget)",  # It ignores these.
]


def describe(case: Case) -> str:
    """The operator under test, and then all that tells the case from its neighbours."""

    def brief(value: Any) -> str:
        if isinstance(value, np.ndarray | np.generic):
            shown = value.size <= 4 or value.dtype == np.int64
            return (
                str(value.astype(float).round(2).tolist()).replace(".0,", ",").replace(".0]", "]")
                if shown
                else "W"
            )
        return "_" if value is None else str(value)

    def call(step: Any) -> str:
        attributes = [f"{name}={value}" for name, value in step.attributes.items()]
        return f"{step.op}({','.join([*map(brief, step.inputs), *attributes])})".replace(" ", "")

    steps = ">".join(map(call, case.steps))
    return f"{case.steps[case.subject].op} {steps} v{case.opset} {case.inside}".strip()


def untyped(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


def network(case: Case) -> onnx.ModelProto:
    """The steps, with all the outputs of the last one joined into one row of floats."""
    nodes, constants, functions = [], [], []
    opsets = [helper.make_opsetid("", case.opset)]

    def constant(value: Any) -> str:
        constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
        return str(constants[-1].name)

    outputs = [X]
    for index, step in enumerate(case.steps):
        known = {X: X, LAST: outputs[0], None: ""}
        inputs = [known[i] if isinstance(i, str | None) else constant(i) for i in step.inputs]
        while not inputs[-1]:
            inputs.pop()
        outputs = [f"v{index}{output}" for output in range(step.outputs)]
        nodes.append(helper.make_node(step.op, inputs, outputs, **step.attributes))
    if case.inside == "function":
        (node,) = nodes
        given = [name for name in node.input if name]
        functions.append(helper.make_function("own", "Layer", given, outputs, nodes, opsets))
        nodes = [helper.make_node("Layer", given, ["called"], domain="own")]
        outputs, opsets = ["called"], [*opsets, helper.make_opsetid("own", 1)]
    if case.inside == "branch":
        (node,) = nodes
        other = helper.make_node("Neg", ["other"], ["negated"])
        twin = onnx.NodeProto()
        twin.CopyFrom(node)
        twin.output[0] = "other"
        branches = {
            "then_branch": helper.make_graph([node], "then", [], [untyped(outputs[0])]),
            "else_branch": helper.make_graph([twin, other], "else", [], [untyped("negated")]),
        }
        nodes = [
            helper.make_node("ReduceMax", [X], ["peak"], keepdims=0),
            helper.make_node("Greater", ["peak", constant(np.float32(0))], ["holds"]),
            helper.make_node("If", ["holds"], ["chosen"], **branches),
        ]
        outputs = ["chosen"]
    row = constant(np.int64([1, -1]))
    for name in outputs:
        nodes.append(helper.make_node("Cast", [name], [f"{name}f"], to=TensorProto.FLOAT))
        nodes.append(helper.make_node("Reshape", [f"{name}f", row], [f"{name}r"]))
    result = f"{outputs[0]}r"
    if len(outputs) > 1:
        result = "y"
        nodes.append(helper.make_node("Concat", [f"{name}r" for name in outputs], ["y"], axis=1))
    x = helper.make_tensor_value_info(X, TensorProto.FLOAT, case.shape)
    graph = helper.make_graph(nodes, "g", [x], [untyped(result)], constants)
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10)


def feed(case: Case) -> dict[str, np.ndarray]:
    return {X: INPUT[: np.prod(case.shape)].reshape(case.shape)}


def agree(left: np.ndarray, right: np.ndarray) -> bool:
    return left.shape == right.shape and np.allclose(left, right, rtol=1e-4, atol=1e-4)


def expected(case: Case, model: onnx.ModelProto) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    runners = {
        "ONNX Runtime": lambda: onnxruntime.InferenceSession(model.SerializeToString(), options),
        "the evaluator": lambda: ReferenceEvaluator(model),
    }
    answers: list[np.ndarray] = []
    for name, runner in runners.items():
        try:
            answers.append(runner().run(None, feed(case))[0].ravel())
        except Exception:  # noqa: BLE001 (their errors share no other base)
            print(f"{name} refuses {describe(case)}")
    if len(answers) == 2 and not agree(*answers):
        if re.search(RUNTIME_FAULTS, describe(case)):
            return answers[1]
        assert re.search("|".join(EVALUATOR_FAULTS), describe(case)), (
            f"the two differ on {describe(case)}"
        )
    if answers:
        return answers[0]
    # Both refuse to reflect further than the input is long, which ONNX defines as NumPy does.
    (pad,) = case.steps
    return np.pad(feed(case)[X], pad.inputs[1].reshape(2, -1).T, pad.attributes["mode"]).ravel()


def main() -> None:
    models, outputs, lines = [], [], []
    for case in CASES:
        model = network(case)
        output = expected(case, model)
        models.append(model.SerializeToString())
        outputs.append(output)
        shape = ",".join(map(str, case.shape))
        lines.append(f"{len(models[-1])} {output.size} {shape} {describe(case)}")
    tensors = {
        "input": INPUT,
        "outputs": np.concatenate(outputs),
        "networks": np.frombuffer(b"".join(models), np.uint8),
        # A line for each case: its network's bytes, its output's length, its input's shape, its name.
        "index": np.frombuffer("\n".join(lines).encode(), np.uint8),
    }
    save_file(tensors, FILE)


if __name__ == "__main__":
    main()
