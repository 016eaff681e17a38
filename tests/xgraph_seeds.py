"""What the fuzzer of models starts from: small valid models, and the same with one number or shape gone wrong."""

import math
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper
from xgraph_cases import CASES, build_case, random_graph
from xgraph_support import NODE_DATA, NODE_TESTS, Model, node_test_inputs

MOST_BYTES = 16384
INTEGERS = [*range(-3, 10), 64, 4097, 2**20, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1, -(2**31), -(2**63)]
FLOATS = [0, -1, 0.5, 3, 1e-30, 1e9, 1e38, math.inf, -math.inf, math.nan]


def with_small_inputs_inside(name):
    """A node test gives its axes, pads and indices as inputs, where no change to the file would reach them."""
    model = onnx.load(NODE_DATA / name / "model.onnx")
    for key, file in node_test_inputs(name).items():
        tensor = onnx.load_tensor(file)
        if tensor.data_type != onnx.TensorProto.FLOAT or math.prod(tensor.dims) <= 8:
            model.graph.input.remove(next(value for value in model.graph.input if value.name == key))
            model.graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(tensor), key))
    return model


def newer_operators():
    """What the node tests lack, as they end at opset 17, and the cases have only in large models."""
    builders = [
        lambda m: m.Attention(
            *(m.input(1, 2, 4 * heads) for heads in (2, 1, 1)),
            m.input(2, 5),
            *(m.input(1, 1, 3, 4) for _ in range(2)),
            is_causal=1,
            q_num_heads=2,
            kv_num_heads=1,
            softcap=2.0,
            qk_matmul_output_mode=1,
            outputs=4,
        ),
        lambda m: m.Attention(*[m.input(1, 2, 3, 4)] * 3, "", "", "", [2], left_window_size=1, right_window_size=1),
        lambda m: m.RotaryEmbedding(
            m.input(1, 2, 12), *[m.input(3, 2)] * 2, [[2, 0]], num_heads=2, interleaved=1, rotary_embedding_dim=4
        ),
        lambda m: m.Resize(m.input(1, 5, 6), "", "", [3, 2], axes=[2, 1], mode="linear", antialias=1),
        lambda m: m.Pad(m.input(2, 3), [1, 4], "", [1], mode="wrap"),
        lambda m: m.Split(m.input(2, 5), axis=1, num_outputs=2, outputs=2),
        lambda m: m.GroupNormalization(m.input(1, 4, 3), *[m.input(4)] * 2, num_groups=2),
        lambda m: m.RMSNormalization(m.input(2, 3), m.input(3), axis=1),
        lambda m: m.LpNormalization(m.input(2, 3), axis=1, p=1),
        lambda m: m.Swish(m.Mish(m.Gelu(m.input(3), approximate="tanh")), alpha=2.0),
        lambda m: m.BitwiseNot(m.BitwiseAnd(m.BitwiseOr(m.BitwiseXor(m.given([3, 4]), 1), 2), 7)),
        lambda m: m.CastLike(m.ReduceLogSumExp(m.input(2, 3), [1]), 0),
        lambda m: m.SequenceAt(m.SequenceConstruct(m.input(2), m.input(3)), 1),
    ]
    for build in builders:
        model = Model(25)
        yield model.proto(build(model))
    call = Model()
    model = call.proto(call.Own(call.input(2, 3), domain="own", along=1))
    inner = helper.make_node("Softmax", ["a"], ["b"])
    inner.attribute.add(name="axis", ref_attr_name="along", type=onnx.AttributeProto.INT)
    model.functions.append(helper.make_function("own", "Own", ["a"], ["b"], [inner], model.opset_import, ["along"]))
    yield model


def valid_models():
    built = [*(build_case(name)[:2] for name in CASES), *map(random_graph, range(30))]
    models = [*map(with_small_inputs_inside, NODE_TESTS), *(model.proto(outputs) for model, outputs in built)]
    return [model for model in [*models, *newer_operators()] if model.ByteSize() < MOST_BYTES]


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def spoil(model, choose):
    """Changes one attribute, element of a small constant, or dimension of an input."""
    attributes = [a for node in nodes_of(model.graph) for a in node.attribute if a.type in (a.INT, a.FLOAT) or a.ints]
    tensors = [tensor for tensor in model.graph.initializer if 0 < math.prod(tensor.dims) <= 32]
    dimensions = [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim]
    part = choose(choose([parts for parts in (attributes, tensors, dimensions) if parts] or [[None]]))
    if isinstance(part, onnx.TensorProto):
        array = numpy_helper.to_array(part).copy()
        value = np.array(choose(FLOATS if array.dtype.kind == "f" else INTEGERS))
        array.flat[choose(range(array.size))] = value.astype(array.dtype)
        part.CopyFrom(numpy_helper.from_array(array, part.name))
    elif isinstance(part, onnx.TensorShapeProto.Dimension):
        part.dim_value = choose([0, 1, 2, 7, 2**20])
    elif part and part.ints:
        part.ints[choose(range(len(part.ints)))] = choose(INTEGERS)
    elif part and part.type == part.INT:
        part.i = choose(INTEGERS)
    elif part:
        part.f = choose(FLOATS)


def write_onnx_seeds(folder, variants):
    choose = random.Random(0).choice
    for i, valid in enumerate(valid_models()):
        for variant in range(1 + variants):
            model = onnx.ModelProto.FromString(valid.SerializeToString())
            for _ in range(variant and choose([1, 1, 2, 3])):
                spoil(model, choose)
            (folder / f"{i}-{variant}").write_bytes(model.SerializeToString())
