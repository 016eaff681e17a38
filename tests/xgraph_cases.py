"""Small models that reach each fusion, layout and blocking path. A case gives its outputs, and may name its steps."""

import math

import numpy as np
from onnx import TensorProto, helper
from xgraph_support import Model

CASES = {}


def case(steps=None, opset=17, **variants):
    def register(build):
        for label, arguments in (variants or {"": ()}).items():
            CASES[f"{build.__name__}_{label}".rstrip("_")] = (build, arguments, opset, steps and steps.split())
        return build

    return register


def build_case(name):
    """Gives the model, its outputs, and its expected steps or None."""
    build, arguments, opset, steps = CASES[name]
    model = Model(opset)
    return model, build(model, *arguments), steps


def linear(m, x, width, columns):
    return m.Add(m.MatMul(x, m.weight(width, columns) / np.float32(math.sqrt(width))), m.weight(columns))


def spelled_gelu(m, x):
    return m.Mul(m.Mul(x, m.Add(m.Erf(m.Div(x, math.sqrt(2))), 1.0)), 0.5)


def silu(m, x):
    return m.Mul(x, m.Sigmoid(x))


def image(m, *shape):
    """An input that is channels-last in memory, as a convolution's result is."""
    return m.Transpose(m.input(shape[0], *shape[2:], shape[1]), perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])


@case("MatMul+Bias+Residual+Relu", small=(5, 7, 3), deep=(13, 2100, 70), wide=(7, 300, 530), one_row=(1, 65, 130))
def product(m, rows, depth, columns):
    return m.Relu(m.Add(m.input(2, rows, columns), linear(m, m.input(2, rows, depth), depth, columns)))


@case("MatMul+Bias+Gelu MatMul+Bias+Residual", opset=14)
def feed_forward(m):
    x = m.input(1, 20, 48)
    return m.Add(linear(m, spelled_gelu(m, linear(m, x, 48, 100)), 100, 48), x)


@case("MatMul+Bias")
def transposed_weights_longer_than_one_read(m):
    return m.Gemm(m.input(9, 700), m.weight(260, 700), m.weight(260), transB=1, alpha=0.5, beta=2.0)


@case()
def layers_that_share_weights_in_two_orders(m):
    x, weights = m.input(5, 24), m.name_of(m.weight(24, 24))
    return m.Add(
        m.MatMul(m.Gemm(m.MatMul(m.MatMul(x, weights), weights), weights, transB=1), weights), m.Gather(weights, 2)
    )


@case(reversed_rows=(0,), reversed_columns=(1,))
def weights_with(m, axis):
    return m.MatMul(m.input(4, 33), m.Slice(m.weight(33, 40), [-1], [-99], [axis], [-1]))


@case(batches=((2, 1, 3, 5, 6), (4, 1, 6, 7)), vector=((6,), (3, 6, 2)), dot=((9,), (9,)), empty=((3, 0), (0, 4)))
def product_of(m, a, b):
    return [m.MatMul(m.input(*a), m.input(*b)), m.MatMul(m.input(*a), m.weight(*b))]


@case("LayerNorm", opset=14)
def spelled_layer_norm(m):
    x = m.input(3, 5, 37)
    centered = m.Sub(x, m.ReduceMean(x, axes=[-1]))
    deviation = m.Sqrt(m.Add(m.ReduceMean(m.Pow(centered, 2.0), axes=[-1]), 1e-5))
    return m.Add(m.Mul(m.Div(centered, deviation), m.weight(37)), m.weight(37))


@case("MatMul+Bias Add")
def a_value_that_is_also_an_output_is_not_fused_away(m):
    y = linear(m, m.input(4, 8), 8, 8)
    return [m.Add(y, m.input(4, 8)), y]


def attend(m, queries, keys, values, heads, mask=None, guarded=False):
    def split(x, order):
        return m.Transpose(m.Reshape(x, [0, 0, heads, -1]), perm=order)

    scores = m.MatMul(m.Mul(split(queries, [0, 2, 1, 3]), 0.5), m.Mul(split(keys, [0, 2, 3, 1]), 0.5))
    weights = m.Softmax(scores if mask is None else m.Add(scores, mask), axis=-1)
    if guarded:
        weights = m.Where(m.IsNaN(weights), 0.0, weights)
    return m.Reshape(m.Transpose(m.MatMul(weights, split(values, [0, 2, 1, 3])), perm=[0, 2, 1, 3]), [0, 0, -1])


@case("Attention", plain=(50, 50, 32), cross=(3, 131, 5), wide=(8, 9, 80))
def attention(m, rows, keys, width):
    return attend(m, m.input(2, rows, 3 * width), m.input(2, keys, 3 * width), m.input(2, keys, 3 * width), 3)


@case("Where Attention Attention")
def attention_with_a_fully_masked_row_and_a_mask_computed_twice(m):
    visible = m.random.random((2, 1, 10, 10)) < 0.7
    visible[0, 0, 4] = False
    x, visible = m.input(2, 10, 16), m.given(visible)
    for _ in range(2):
        x = attend(m, x, x, x, 2, m.Where(visible, 0.0, -math.inf), guarded=True)
    return x


@case(first=(0, 1), last=(-1, 1), second_of_two_images=(1, 2))
def classifier_on_one_token(m, token, batch):
    x = m.input(batch, 9, 16)
    for _ in range(2):
        y = m.LayerNormalization(x, m.weight(16), m.weight(16))
        x = m.Add(x, linear(m, attend(m, *(linear(m, y, 16, 16) for _ in range(3)), 2, m.input(9, 9)), 16, 16))
        x = m.Add(x, linear(m, spelled_gelu(m, linear(m, x, 16, 40)), 40, 16))
    return linear(m, m.Gather(m.LayerNormalization(x, m.weight(16)), token, axis=1), 16, 5)


@case("Conv+Bias+Relu MaxPool Conv+Bias+Relu Conv+Bias+Residual+Relu Mean MatMul+Bias")
def residual_network(m):
    x = m.Relu(m.Conv(m.input(2, 3, 30, 33), m.weight(20, 3, 7, 7), m.weight(20), strides=[2, 2], pads=[3] * 4))
    x = m.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = m.Relu(m.Conv(x, m.weight(24, 20, 3, 3), m.weight(24), pads=[1] * 4))
    x = m.Relu(m.Add(m.Conv(y, m.weight(20, 24, 1, 1), m.weight(20)), x))
    return m.Gemm(m.Flatten(m.GlobalAveragePool(x)), m.weight(5, 20), m.weight(5), transB=1)


@case(
    groups=((1, 12, 9, 9), (8, 3, 3, 3), {"group": 4, "pads": [1, 0, 2, 1]}),
    depthwise=((2, 6, 8, 8), (6, 1, 3, 3), {"group": 6, "strides": [2, 1]}),
    depthwise_large=((1, 70, 9, 17), (70, 1, 7, 7), {"group": 70, "pads": [3] * 4}),
    depthwise_strided=((1, 19, 12, 31), (19, 1, 5, 5), {"group": 19, "strides": [2, 2], "pads": [2, 1, 2, 2]}),
    depthwise_dilated=((1, 20, 9, 16), (20, 1, 3, 3), {"group": 20, "dilations": [2, 2], "pads": [5] * 4}),
    depthwise_on_one_axis=((2, 18, 40), (18, 1, 15), {"group": 18, "pads": [14, 0]}),
    depthwise_on_three_axes=((1, 5, 4, 5, 6), (5, 1, 2, 3, 3), {"group": 5, "pads": [1] * 6}),
    depthwise_on_planes=((1, 5, 4, 5, 6), (5, 1, 1, 3, 3), {"group": 5, "pads": [1] * 6, "strides": [2, 1, 1]}),
    depthwise_with_more_filters=((1, 6, 8, 8), (18, 1, 3, 3), {"group": 6}),
    groups_of_four=((1, 72, 9, 16), (72, 4, 3, 3), {"group": 18, "pads": [1] * 4}),
    groups_of_eight=((1, 24, 9, 16), (24, 8, 3, 3), {"group": 3, "strides": [2, 2]}),
    groups_of_twenty=((1, 40, 5, 9), (40, 20, 3, 3), {"group": 2, "pads": [1] * 4}),
    pointwise_in_groups=((2, 12, 5, 9), (40, 6, 1, 1), {"group": 2}),
    pointwise_with_padding=((1, 12, 5, 9), (7, 12, 1, 1), {"pads": [0, 1, 0, 0]}),
    dilated=((1, 4, 12, 13), (5, 4, 3, 2), {"dilations": [2, 3], "pads": [2] * 4}),
    dilated_beyond_the_image=((1, 9, 7, 8), (70, 9, 3, 3), {"dilations": [5, 9], "pads": [5, 9] * 2}),
    one_axis=((2, 5, 40), (7, 5, 9), {"auto_pad": "SAME_LOWER", "strides": [3]}),
    three_axes=((1, 3, 5, 6, 7), (4, 3, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
    many_taps=((1, 2, 12, 12), (3, 2, 7, 7), {"pads": [3] * 4}),
    many_channels=((1, 1100, 4, 4), (17, 1100, 2, 2), {"pads": [1] * 4}),
    more_padding_than_image=((1, 2, 2, 2), (3, 2, 5, 5), {"pads": [3] * 4}),
    three_by_three=((2, 32, 29, 30), (40, 32, 3, 3), {"pads": [1, 0, 1, 2]}),
    three_by_three_on_a_small_image=((1, 35, 14, 13), (33, 35, 3, 3), {"pads": [1] * 4}),
)
def convolution(m, shape, filters, attributes):
    """On an input in ONNX's order and on a channels-last one, with constant weights and with computed ones."""
    channels_last = image(m, *shape)
    plain = m.Conv(channels_last, m.weight(*filters), **attributes)
    return [
        m.Conv(m.input(*shape), m.weight(*filters), m.weight(filters[0]), **attributes),
        m.Conv(channels_last, m.input(*filters), **attributes),
        m.Relu(m.Add(m.Conv(channels_last, m.weight(*filters), m.weight(filters[0]), **attributes), plain)),
        m.Mul(silu(m, m.Conv(channels_last, m.weight(*filters), **attributes)), plain),
        m.Clip(m.Conv(channels_last, m.weight(*filters), **attributes), -2.0, 6.0),
    ]


@case(row_major=(0,), column_major=(1,))
def pool_indices(m, order):
    attributes = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    return m.MaxPool(m.input(2, 3, 8, 7), outputs=2, storage_order=order, **attributes)


@case(opset=20)
def gelu_operator(m):
    x = m.input(3, 50)
    return [m.Gelu(x), m.Gelu(x, approximate="tanh"), m.Gelu(linear(m, x, 50, 9)), m.ReduceMean(x, [0], keepdims=0)]


@case(opset=11)
def old_softmax_flattens_the_later_axes(m):
    return m.Softmax(m.Unsqueeze(m.Squeeze(m.input(2, 1, 3, 4), axes=[1]), axes=[0]), axis=2)


@case()
def casts(m):
    floats, integers = m.given(np.float32([-2.7, 0, 0.4, 3.5])), m.given(np.int64([-5, 0, 1, 2**24 + 1]))
    return [m.Cast(x, to=to) for x in (floats, integers, m.Equal(integers, [0])) for to in (1, 6, 7, 9)]


@case()
def gathers(m):
    x, indices = m.Transpose(m.input(4, 5, 6)), m.given(m.random.integers(-4, 4, (3, 2, 3)))
    return [m.GatherElements(x, indices, axis=1), m.Gather(x, indices, axis=2), m.GatherND(x, indices)]


@case()
def shapes_follow_symbolic_dimensions(m):
    x = m.given(m.weight(3, 7, 2), ["batch", "tokens", 2])
    shape = m.Concat(m.Unsqueeze(m.Gather(m.Shape(x), 1), [0]), [-1], axis=0)
    positions = m.Cast(m.Range(0, m.Gather(m.Shape(x), 1), 1), to=1)
    return [m.Add(m.Transpose(m.Reshape(x, shape)), positions), x, x, m.Shape(x)]


@case(
    "Conv+Bias+Silu Conv+Bias+HardSwish Mean Conv+Relu Conv+HardSigmoid Mul Conv+Residual Copy", small=(3,), large=(19,)
)
def squeeze_and_excitation(m, side):
    x = image(m, 1, 8, side, side)
    y = silu(m, m.Conv(x, m.weight(36, 8, 1, 1) / 3, m.weight(36)))
    y = m.Conv(y, m.weight(36, 1, 3, 3) / 3, m.weight(36), group=36, pads=[1] * 4)
    y = m.Mul(y, m.HardSigmoid(y, alpha=1 / 6))
    factors = m.Conv(m.Relu(m.Conv(m.GlobalAveragePool(y), m.weight(4, 36, 1, 1) / 6)), m.weight(36, 4, 1, 1))
    return m.Add(m.Conv(m.Mul(m.HardSigmoid(factors), y), m.weight(8, 36, 1, 1)), x)


@case("Conv Conv+Bias+Residual+Relu", pointwise=(1, 5), small=(3, 5), by_winograd=(3, 18))
def convolution_of_joined_images(m, size, side):
    joined = m.Concat(image(m, 1, 45, side, side), image(m, 1, 32, side, side), axis=1)
    y = m.Relu(m.Conv(joined, m.weight(33, 77, size, size), m.weight(33), pads=[size // 2] * 4))
    return m.Transpose(y, perm=[0, 2, 3, 1])


@case("GroupNorm+Silu", small=(2, 12, 5, 3), in_bands=(2, 36, 30, 31))
def spelled_group_norm_around_a_large_mean(m, *shape):
    x = m.Transpose(m.given(m.weight(shape[0], *shape[2:], shape[1]) + 30), perm=[0, 3, 1, 2])
    normal = m.InstanceNormalization(m.Reshape(x, [0, 3, -1]), np.ones(3, np.float32), np.zeros(3, np.float32))
    y = silu(m, m.Add(m.Mul(m.Reshape(normal, shape), m.weight(shape[1], 1, 1)), m.weight(shape[1], 1, 1)))
    return m.Transpose(y, perm=[0, 2, 3, 1])


@case(opset=23)
def norms(m):
    factors = [m.weight(6), m.weight(6)]
    return [
        y
        for x in (m.input(2, 6, 5, 7), image(m, 2, 6, 5, 7))
        for y in (
            m.Relu(m.BatchNormalization(x, *factors, m.weight(6), np.abs(m.weight(6)))),
            m.InstanceNormalization(x, *factors),
            m.GroupNormalization(x, *factors, num_groups=2),
            m.RMSNormalization(x, m.weight(5, 7), axis=2),
            m.LpNormalization(x, axis=1),
        )
    ]


def rms_norm(m, x, width):
    root = m.Sqrt(m.Add(m.ReduceMean(m.Pow(x, 2.0), axes=[-1]), 1e-6))
    return m.Mul(m.weight(width), m.Mul(x, m.Div(1.0, root)))


@case("RMSNorm MatMul Rotary MatMul Rotary MatMul Attention MatMul+Residual", short=(5,), long=(150,))
def llama_attention(m, tokens):
    x, angles = m.input(2, tokens, 48), np.tile(m.weight(tokens, 4), 2)
    normal = rms_norm(m, x, 48)

    def heads(count):
        projected = m.MatMul(normal, m.weight(48, count * 8) / 7)
        return m.Transpose(m.Reshape(projected, [2, tokens, count, 8]), perm=[0, 2, 1, 3])

    def rotated(y):
        turned = m.Concat(m.Neg(m.Slice(y, [4], [8], [3])), m.Slice(y, [0], [4], [3]), axis=-1)
        return m.Add(m.Mul(y, np.cos(angles)), m.Mul(turned, np.sin(angles)))

    def shared(y):
        return m.Reshape(m.Expand(m.Unsqueeze(y, [2]), [2, 2, 3, tokens, 8]), [2, 6, tokens, 8])

    causal = np.triu(np.full((tokens, tokens), np.finfo(np.float32).min), 1)
    causal[3] = np.finfo(np.float32).min  # such a row weighs all its keys alike
    scores = m.MatMul(rotated(heads(6)), m.Transpose(shared(rotated(heads(2))), perm=[0, 1, 3, 2]))
    mixed = m.MatMul(m.Softmax(m.Add(m.Mul(scores, 0.3), causal)), shared(heads(2)))
    return m.Add(x, m.MatMul(m.Reshape(m.Transpose(mixed, perm=[0, 2, 1, 3]), [2, tokens, 48]), m.weight(48, 48) / 7))


@case("MatMul+Silu MatMul+Gate MatMul+GeluTanh+Gate", narrow=(5, 7, 3), deep=(30, 1100, 132))
def gated_products(m, rows, depth, columns):
    x = m.input(rows, depth)
    first, second, third = (m.MatMul(x, m.weight(depth, columns) / np.float32(math.sqrt(depth))) for _ in range(3))
    curve = m.Tanh(m.Mul(m.Add(third, m.Mul(m.Pow(third, 3.0), 0.044715)), math.sqrt(2 / math.pi)))
    return m.Mul(m.Mul(first, silu(m, second)), m.Mul(m.Mul(third, 0.5), m.Add(curve, 1.0)))


@case("Attention", transposed=((7, 9), [1, 0]), for_each_query=((1, 9), [1, 0]))
def attention_with_a_mask(m, shape, order):
    return attend(m, m.input(1, 9, 8), m.input(1, 7, 8), m.input(1, 7, 8), 2, m.Transpose(m.input(*shape), perm=order))


@case("Rotary Attention", opset=23)
def attention_and_rotary_operators(m):
    angles = m.weight(70, 8)
    queries = m.RotaryEmbedding(m.input(1, 70, 64), np.cos(angles), np.sin(angles), [range(70)], num_heads=4)
    return m.Attention(queries, m.input(1, 70, 32), m.input(1, 70, 32), is_causal=1, q_num_heads=4, kv_num_heads=2)


@case("Gather MatMul")
def tied_embedding(m):
    table = m.name_of(m.weight(150, 12))
    return m.MatMul(m.Gather(table, m.given([[0, 63, 64, 149, -3]])), m.Transpose(table))


@case(
    strided=((2, 4, 5, 6), (4, 3, 4, 4), {"strides": [2, 2], "pads": [1] * 4}),
    uneven=((1, 4, 5, 6), (4, 2, 3, 2), {"strides": [2, 3], "output_padding": [1, 2], "dilations": [2, 1], "group": 2}),
    depthwise=((1, 5, 9), (5, 1, 8), {"strides": [4], "pads": [2, 3], "group": 5}),
)
def transposed_convolution(m, shape, filters, attributes):
    bias = m.weight(filters[1] * attributes.get("group", 1))
    return [m.ConvTranspose(x, m.weight(*filters), bias, **attributes) for x in (m.input(*shape), image(m, *shape))]


@case()
def resampling(m):
    pool = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    return [
        y
        for x in (m.input(2, 19, 8, 7), image(m, 2, 19, 8, 7))
        for y in (
            m.Resize(x, "", np.float32([1, 1, 2, 2.5]), mode="linear"),
            m.Resize(x, "", "", [2, 19, 5, 11], mode="cubic", coordinate_transformation_mode="align_corners"),
            m.Resize(x, "", "", [2, 19, 16, 3], nearest_mode="floor", coordinate_transformation_mode="asymmetric"),
            m.AveragePool(x, **pool),
            m.MaxPool(x, dilations=[2, 1], **pool),
            m.Pad(x, [0, 0, 2, -1, 0, 0, 1, 3], mode="reflect"),
        )
    ]


@case(opset=20, linear=("linear", 3, 4, 5), nearest=("nearest", 1, 6), cubic=("cubic", 5, 4))
def grid_sample(m, mode, *sides):
    x, grid = m.input(2, 3, *sides), m.input(2, *[3] * len(sides), len(sides))
    paddings = ["zeros", "border", "reflection"]
    return [m.GridSample(x, grid, mode=mode, padding_mode=p, align_corners=a) for p in paddings for a in (0, 1)]


@case()
def constants_that_are_read_again_after_much_folding(m):
    def folded(x, times):
        return folded(m.Neg(x), times - 1) if times else x

    read, listed, captured, output = (folded(m.weight(200, 200), 1) for _ in range(4))
    parts = m.SequenceConstruct(listed)
    total = m.Add(m.Add(m.input(200, 200), read), m.Add(m.Add(captured, output), m.SequenceAt(parts, 0)))
    total = m.Add(m.Add(total, folded(m.weight(200, 200), 5)), m.SequenceAt(parts, -1))
    branch = m.body(lambda: [m.Mul(total, captured)])
    return [m.If(True, then_branch=branch, else_branch=branch), output]


@case(opset=23, floats=(np.float32,), integers=(np.int64,))
def long_lines(m, dtype):
    x = m.given(m.random.integers(-50, 50, (2, 300, 70)).astype(dtype))
    folds = [fold(x, axes) for fold in (m.ReduceSum, m.ReduceMax, m.ReduceMin) for axes in ([1], [2], [0, 1, 2])]
    ranks = [*m.TopK(x, [9], axis=1, outputs=2), *m.TopK(x, [70], largest=0, outputs=2), m.ArgMax(x, axis=1)]
    return [*folds, *ranks, m.CumSum(x, 1), m.CumSum(x, 2, exclusive=1, reverse=1)]


@case(opset=23, floats=(np.float32,), integers=(np.int32,))
def scatters_with_repeated_indices(m, dtype):
    x, updates = (m.given(m.random.integers(-3, 4, shape).astype(dtype)) for shape in ((4, 5, 6), (3, 9, 6)))
    indices, places = m.given(m.random.integers(-5, 5, (3, 9, 6))), m.given(m.random.integers(-4, 4, (3, 9, 2)))
    return [
        y
        for fold in ("add", "mul", "max", "min")
        for y in (
            m.ScatterElements(x, indices, updates, axis=1, reduction=fold),
            m.ScatterND(x, places, updates, reduction=fold),
        )
    ]


@case()
def einsum(m):
    a, b, c = m.input(2, 3, 4), m.input(2, 4, 5), m.weight(5, 5)
    operands = {"bij,bjk,kl->lib": (a, b, c), "...j,...jk": (m.input(2, 4), b), "kk,bjk->j": (c, b), "bij,kl->": (a, c)}
    return [m.Einsum(*inputs, equation=equation) for equation, inputs in operands.items()]


@case(lstm=("LSTM", 4, 2, {}), gru=("GRU", 3, 1, {"linear_before_reset": 1}), clipped=("GRU", 3, 1, {"clip": 0.5}))
def recurrence_over_unequal_lengths(m, op, gates, states, attributes):
    weights = [m.weight(2, gates * 5, 4), m.weight(2, gates * 5, 5), m.weight(2, gates * 10)]
    inputs = [m.input(6, 3, 4), *weights, m.given(np.int32([6, 2, 5])), *(m.input(2, 3, 5) for _ in range(states))]
    return getattr(m, op)(*inputs, outputs=1 + states, direction="bidirectional", hidden_size=5, **attributes)


@case()
def loop_over_a_shape_with_a_branch_inside(m):
    x, weights = m.given(m.weight(4, 3), ["rows", 3]), m.name_of(m.weight(3, 3))

    def turn(count, goes_on, state, parts):
        row = m.Gather(x, count)
        branches = {
            "then_branch": m.body(lambda: [m.MatMul(state, weights)]),
            "else_branch": m.body(lambda: [m.Neg(state)]),
        }
        state = m.Tanh(m.Add(m.If(m.Less(count, 2), **branches), row))
        return [goes_on, state, m.SequenceInsert(parts, state, 0), row]

    body = m.body(turn, TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT, TensorProto.FLOAT)
    body.input[3].type.CopyFrom(helper.make_sequence_type_proto(body.input[2].type))
    for scalar in body.input[:2]:
        scalar.type.tensor_type.shape.SetInParent()
    state, parts, rows = m.Loop(m.Gather(m.Shape(x), 0), True, m.input(3), m.SequenceEmpty(), body=body, outputs=3)
    parts = m.SequenceErase(m.SplitToSequence(m.ConcatFromSequence(parts, axis=1, new_axis=1), axis=1, keepdims=0), 1)
    return [state, rows, m.SequenceAt(parts, -2), m.SequenceLength(parts)]


def random_step(m, x, shape):
    """One more operator on x. Gives its result and shape."""
    pick, axis = m.random.integers, int(m.random.integers(len(shape)))
    resized = [*shape[:axis], int(pick(1, 5)), *shape[axis + 1 :]]
    order = m.random.permutation(len(shape)).tolist()
    start, step = int(pick(shape[axis])), int(m.random.choice([1, 2, -1]))
    sliced = [*shape[:axis], len(range(shape[axis])[start::step]), *shape[axis + 1 :]]
    other = (m.input if pick(2) else m.weight)(*(n if pick(3) else 1 for n in shape[pick(len(shape)) :]))
    width, permuted = shape[-1], [shape[i] for i in order]
    choices = [
        lambda: (m.Transpose(x, perm=order), permuted),
        lambda: (m.Reshape(x, permuted), permuted),
        lambda: (m.Slice(x, [start], [99 * step], [axis], [step]), sliced),
        lambda: (
            m.Concat(x, m.input(*resized), axis=axis),
            [*shape[:axis], shape[axis] + resized[axis], *shape[axis + 1 :]],
        ),
        lambda: (m.Gather(x, pick(shape[axis], size=resized[axis]), axis=axis), resized),
        lambda: (m.Add(x, other), shape),
        lambda: (m.Add(other, x), shape),
        lambda: (m.Mul(x, 0.5), shape),
        lambda: (m.Relu(x), shape),
        lambda: (spelled_gelu(m, x), shape),
        lambda: (m.Softmax(x, axis=axis), shape),
        lambda: (m.Sub(x, m.ReduceMean(x, axes=[axis])), shape),
        lambda: (m.LayerNormalization(x, m.weight(width), m.weight(width), epsilon=0.1), shape),
        lambda: (m.MatMul(x, m.weight(width, 6)), [*shape[:-1], 6]),
        lambda: (m.Add(x, m.MatMul(x, m.weight(width, width))), shape),
        lambda: (m.MatMul(m.Softmax(m.MatMul(x, m.Transpose(x, perm=[0, 1, 3, 2]))), x), shape),
        lambda: (m.Conv(x, m.weight(3, shape[1], 3, 3) / np.float32(4), pads=[1] * 4), [shape[0], 3, *shape[2:]]),
        lambda: (m.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), shape),
        lambda: (m.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), shape),
        lambda: (m.Conv(x, m.weight(shape[1], 1, 3, 3) / np.float32(3), pads=[1] * 4, group=shape[1]), shape),
        lambda: (m.Conv(x, m.weight(2, shape[1], 1, 1)), [shape[0], 2, *shape[2:]]),
        lambda: (m.InstanceNormalization(x, m.weight(shape[1]), m.weight(shape[1]), epsilon=0.1), shape),
        lambda: (m.Resize(x, "", "", [*shape[:2], 3, 4], mode="linear"), [*shape[:2], 3, 4]),
        lambda: (m.Pad(x, [int(i == axis) for i in range(4)] * 2), [n + 2 * (i == axis) for i, n in enumerate(shape)]),
        lambda: (m.Mul(other, x), shape),
        lambda: (m.Mul(m.Sigmoid(m.GlobalAveragePool(x)), x), shape),
        lambda: (silu(m, x), shape),
        lambda: (m.Clip(x, -1.0, 2.0), shape),
        lambda: (m.Where(m.Less(x, other), other, x), shape),
        lambda: (m.Trilu(x, start), shape),
        lambda: (m.CumSum(x, axis), shape),
        lambda: (m.Sub(m.ReduceMax(x, axes=order[:2]), x), shape),
        lambda: (m.TopK(x, [shape[axis]], axis=axis, outputs=2)[0], shape),
        lambda: (m.Div(x, m.Sqrt(m.Add(m.ReduceMean(m.Mul(x, x), axes=[axis]), 0.1))), shape),
    ]
    return choices[pick(len(choices))]()


def random_graph(seed):
    m = Model(17, seed)
    shape = m.random.choice([1, 1, 2, 3, 5, 8], 4).tolist()
    x, outputs = m.input(*shape), []
    for _ in range(12):
        x, shape = random_step(m, x, shape)
        outputs += [x] * (m.random.random() < 0.1)
    return m, [*outputs, m.Identity(x)]
