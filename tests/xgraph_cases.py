"""Small models that reach each fusion, layout and blocking path. A case gives its outputs, and may name its steps."""

import math

import numpy as np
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
    dilated=((1, 4, 12, 13), (5, 4, 3, 2), {"dilations": [2, 3], "pads": [2] * 4}),
    one_axis=((2, 5, 40), (7, 5, 9), {"auto_pad": "SAME_LOWER", "strides": [3]}),
    three_axes=((1, 3, 5, 6, 7), (4, 3, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
    many_taps=((1, 2, 12, 12), (3, 2, 7, 7), {"pads": [3] * 4}),
    many_channels=((1, 1100, 4, 4), (17, 1100, 2, 2), {"pads": [1] * 4}),
    more_padding_than_image=((1, 2, 2, 2), (3, 2, 5, 5), {"pads": [3] * 4}),
    three_by_three=((2, 32, 29, 30), (40, 32, 3, 3), {"pads": [1, 0, 1, 2]}),
    three_by_three_on_a_small_image=((1, 35, 14, 13), (33, 35, 3, 3), {"pads": [1] * 4}),
)
def convolution(m, image, filters, attributes):
    """On an input in ONNX's order and on a channels-last one, with constant weights and with computed ones."""
    channels_last = m.input(image[0], *image[2:], image[1])
    channels_last = m.Transpose(channels_last, perm=[0, len(image) - 1, *range(1, len(image) - 1)])
    plain = m.Conv(channels_last, m.weight(*filters), **attributes)
    return [
        m.Conv(m.input(*image), m.weight(*filters), m.weight(filters[0]), **attributes),
        m.Conv(channels_last, m.input(*filters), **attributes),
        m.Relu(m.Add(m.Conv(channels_last, m.weight(*filters), m.weight(filters[0]), **attributes), plain)),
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
