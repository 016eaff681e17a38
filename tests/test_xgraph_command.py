"""The xgraph command: its options, the tensor files that it reads, and what it says about bad input."""

import io
import os
import re

import numpy as np
import onnx
import pytest
from onnx import helper
from support import BUILD, ROOT, compile_program, run
from xgraph_support import XGRAPH, Model, run_files, supported_operators


def refusal(*arguments, status=1, env=None):
    done = run(["prlimit", f"--data={1 << 30}", XGRAPH, *arguments], env=env, timeout=20)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert re.fullmatch(r"xgraph: [^\n]+\n", done.stderr)
    return done.stderr


def refusal_of(path, files=None):
    return refusal("run", path, *(f"--input={name}={file}" for name, file in (files or {}).items()))


def identity(folder, value):
    model = Model()
    return model.save(model.Identity(model.given(value)), folder)


def test_the_built_in_vit_gives_the_same_logits_each_time_and_ends_with_its_times(tmp_path):
    for folder in ("a/b", "c"):
        done = run([XGRAPH, "run", "--repeat", "2", "--output-dir", tmp_path / folder])
        assert re.fullmatch(r"best_ms=[\d.]+ median_ms=[\d.]+", done.stdout.splitlines()[-1]), done.stderr
    logits = np.load(tmp_path / "c/output_0.npy")
    assert logits.shape == (1, 1000) and 0.1 < logits.std() < 10
    np.testing.assert_array_equal(logits, np.load(tmp_path / "a/b/output_0.npy"))


def test_the_manual_has_a_program_that_runs_and_lists_every_operator_and_option(tmp_path):
    manual = (ROOT / "docs/xgraph.md").read_text()
    (tmp_path / "relu.c").write_text(re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1])
    flags = ["-std=c99", "-pedantic", "-Werror", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lxgraph"]
    assert run([compile_program(tmp_path / "relu.c", tmp_path, *flags)]).stdout == "0 2\n"
    assert ", ".join(supported_operators()) in " ".join(manual.split())
    options = re.findall(r"^  (--[\w-]+) ", run([XGRAPH, "--help"]).stdout, re.MULTILINE)
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert options and [option for option in options if option not in pages] == []


def test_an_input_that_is_not_given_is_seeded_to_fit_the_others_and_said_so(tmp_path):
    model = Model()
    sums = model.Add(*(model.given(np.zeros((2, 5), np.int64), ["batch", "tokens"]) for _ in range(2)))
    path, files = model.save(sums, tmp_path)
    done = run([XGRAPH, "run", path, "--input", f"x1={files['x1']}"])
    assert done.returncode == 0 and "int64[2,5]" in done.stdout
    assert done.stderr == "xgraph: input 'x0' was not given, and has seeded values\n"


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "no command"),
        (["walk"], "unknown command 'walk'"),
        (["run", "--thread-count=2"], "unknown option '--thread-count=2'"),
        (["run", "--threads", "0"], "--threads takes a number from 1 to 1024, not '0'"),
        (["run", "--repeat", "3x"], "--repeat takes a number"),
        (["run", "--repeat"], "--repeat needs a value"),
        (["run", "--input", "x.npy"], "NAME=FILE"),
        (["run", "a.onnx", "b.onnx"], "'b.onnx' is a second"),
    ],
)
def test_a_wrong_command_line_is_status_2(arguments, message):
    assert message in refusal(*arguments, status=2)


def test_a_wrong_back_end_kernel_set_or_output_folder_is_named(tmp_path):
    path, _ = identity(tmp_path, np.float32(1))
    assert "no back end 'tpu'" in refusal("run", path, "--backend", "tpu")
    assert "XGRAPH_CPU_KERNELS is 'mmx'" in refusal("run", path, env={"XGRAPH_CPU_KERNELS": "mmx"})
    assert "model.onnx/output_0.npy: Not a directory" in refusal("run", path, "--output-dir", path)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("saved", "<f4 >f4 <f8 >f8 <f2 >f2 <i8 >i8 <i4 >i4 <i2 |i1 |u1 >u2 <u4 <u8 |b1".split())
def test_npy_of_any_width_and_order_is_converted(saved, order, tmp_path):
    value = (np.arange(24).reshape(2, 3, 4) * 2.75 - (0 if "u" in saved else 11)).astype(saved, order=order)
    for wanted in {"f": [np.float32], "b": [np.bool_]}.get(saved[1], [np.int32, np.int64]):
        path, files = identity(tmp_path, value.astype(wanted))
        np.save(files["x0"], value)
        np.testing.assert_array_equal(run_files(path, files)[0][0], value.astype(wanted), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("value", [3.5, np.zeros((0, 3)), [np.nan, -np.inf, 6e-8, 65504], np.arange(40000) % 99])
def test_npy_of_any_version_and_odd_value_is_read(version, value, tmp_path):
    value = np.asarray(value, np.float16)
    path, files = identity(tmp_path, value.astype(np.float32))
    with open(files["x0"], "wb") as file:
        np.lib.format.write_array(file, value, version)
    np.testing.assert_array_equal(run_files(path, files)[0][0], value.astype(np.float32), strict=True)


def saved(value, save=np.save):
    file = io.BytesIO()
    save(file, value)
    return file.getvalue()


FLOATS = saved(np.ones(2, np.float32))
BAD_FILES = {
    "dtype '<c8' is not supported": saved(np.ones(2, np.complex64)),
    "dtype '<U1' is not supported": saved(np.array(["a", "b"])),
    "dtype '|O' is not supported": saved(np.array([None, 1])),
    "structured arrays": saved(np.zeros(2, "f4,i4")),
    ".npz archive": saved(np.ones(2), np.savez),
    "holds integers (dtype '|u1'), but the model takes float32": saved(np.ones(2, np.uint8)),
    "1e+300 does not fit in float32": saved(np.array([1, 1e300])),
    "it is cut off: shape [2] needs 8 bytes, but it has 7": FLOATS[:-1],
    "the file is cut off": FLOATS[:30],
    "more than one array": FLOATS * 2,
    "not a .npy file": b"1.0, 2.0\n",
    "header is malformed": FLOATS.replace(b"False", b"Maybe"),
    "over the limit": FLOATS.replace(b"(2,), }" + b" " * 20, b"(" + b"9" * 21 + b",), }"),
    "rank is over 8": saved(np.ones([1] * 9)),
    "header is over": b"\x93NUMPY\2\0\xff\xff\xff\xff",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_npy_file_is_refused_by_name(message, tmp_path):
    path, files = identity(tmp_path, np.ones(2, np.float32))
    files["x0"].write_bytes(BAD_FILES[message])
    assert re.search(f"input 'x0': {files['x0']}: .*{re.escape(message)}", refusal_of(path, files))


def test_a_wrong_input_name_type_or_shape_is_named(tmp_path):
    model = Model()
    path, files = model.save(model.Add(*(model.given(np.int32([1, 2]), ["n"]) for _ in range(2))), tmp_path)
    assert "no input 'x': it takes 'x0', 'x1'" in refusal_of(path, {"x": files["x0"]})
    assert "'x0' is given twice" in refusal("run", path, *[f"--input=x0={files['x0']}"] * 2)
    assert "gone.npy: No such file" in refusal_of(path, {"x0": "gone.npy"})
    for value, message in [
        (np.int32([[1, 2]]), "it is int32[1,2], but the model takes int32[?]"),
        (np.int32([1, 2, 3]), "dimension 'n' is 3 here, but 2 in input 'x0'"),
        (np.float32([1, 2]), "holds floats"),
        (np.int64([1, 2**31]), "2147483648 does not fit in int32"),
    ]:
        np.save(files["x1"], value)
        assert re.search(f"input 'x1': .*{re.escape(message)}", refusal_of(path, files))
    onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([1, 2])), tmp_path / "x.pb")
    assert "input 'x1': it is float32[2]" in refusal_of(path, {**files, "x1": tmp_path / "x.pb"})


def nested_graphs(depth):
    """Built as bytes, since protobuf's own writer recurses."""

    def field(number, payload):
        size, length = len(payload), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + payload

    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph) + field(8, helper.make_opsetid("", 17).SerializeToString())


def nested_loops(m, x, depth):
    return (
        m.Loop(4096, "", x, body=m.body(lambda _, goes_on, y: [goes_on, nested_loops(m, y, depth - 1)], 7, 9, 1))
        if depth
        else x
    )


BAD_MODELS = {
    "node 'n0' (Det): this operator is not supported": lambda m: m.Det(m.input(2)),
    "node 'n0' (com.microsoft.Gelu): this operator": lambda m: m.Gelu(m.input(2), domain="com.microsoft"),
    "node 'n0' (Add): attribute 'broadcast' is not supported": lambda m: m.Add(m.input(2), 1.0, broadcast=1),
    "node 'n0' (Softmax): attribute 'axis' has the wrong type": lambda m: m.Softmax(m.input(2), axis=0.5),
    "node 'n0' (Add): input 1 is missing": lambda m: m.Add(m.input(2)),
    "node 'n0' (Add): input 'c0' is int64, but must be float32": lambda m: m.Add(m.input(2), [1]),
    "node 'n0' (Cast): element type uint8 (2) is not supported": lambda m: m.Cast(m.input(2), to=2),
    "input 'x0': element type float64": lambda m: m.Relu(m.given(np.ones(2))),
    "initializer 'c0': element type int8": lambda m: m.Identity(np.int8([1])),
    "node 'n0' (Relu): the graph has a cycle through tensor 'n1_0'": lambda m: m.Relu(m.Relu("n1_0")),
    "node 'n0' (Relu): nothing defines tensor 'ghost?'": lambda m: m.Relu("ghost\n"),
    "node 'n0' (Add): shapes [2] and [3] do not broadcast": lambda m: m.Add(m.input(2), m.input(3)),
    "node 'n0' (MatMul): shapes [2,3] and [2,3] cannot be": lambda m: m.MatMul(m.input(2, 3), m.weight(2, 3)),
    "node 'n0' (Reshape): shape [6] cannot become [4,?]": lambda m: m.Reshape(m.input(6), [4, -1]),
    "node 'n0' (Softmax): axis 1 is out of range": lambda m: m.Softmax(m.input(2), axis=1),
    "node 'n0' (Gather): index 3 is out of range for 3": lambda m: m.Gather(m.input(3), 3),
    "node 'n0' (Gather): index -4 is out of range for 3": lambda m: m.Gather(m.input(3), m.given([0, -4])),
    "node 'n0' (GatherElements): index 9": lambda m: m.GatherElements(m.input(3), m.given([9])),
    "node 'n0' (GatherND): index 2": lambda m: m.GatherND(m.input(3, 2), m.given([[2, 2]])),
    "node 'n0' (Div): an integer is divided by zero": lambda m: m.Div([1], m.given([0])),
    "node 'n0' (Conv): the window does not fit": lambda m: m.Conv(m.input(1, 1, 2), m.weight(1, 1, 3)),
    "node 'n0' (Expand): shape [1048576,1048576] is over the limit": lambda m: m.Expand(1.0, [2**20, 2**20]),
    "node 'n0' (Range): the range is over the limit": lambda m: m.Range(0, 2**40, 1),
    "node 'n0' (Max): it has over 4096 inputs": lambda m: m.Max(*[m.input(1)] * 4097),
    "there are over 4096 inputs or outputs": lambda m: [m.input(1)] * 4097,
    "(Reshape): a shape depends on values that are too costly": lambda m: m.Reshape(
        m.input(1), m.Cast(m.ReduceMean(m.Expand(1.0, [2**30])), to=7)
    ),
    "(Scatter): index -4 is out of range for 3": lambda m: m.ScatterElements(m.input(3), m.given([-4]), m.input(1)),
    "(Gather): index 2 is out of range for 2": lambda m: m.ScatterND(m.input(3, 2), m.given([[0, 2]]), m.input(1)),
    "(ScatterND): the updates have shape [1], but must have [1,2]": lambda m: m.ScatterND(
        m.input(3, 2), [[0]], m.input(1)
    ),
    "(TopK): 4 elements cannot be taken": lambda m: m.TopK(m.input(3), [4], outputs=2),
    "(CumSum): axis 1 is out of range": lambda m: m.CumSum(m.input(3), 1),
    "(Split): the parts do not add up": lambda m: m.Split(m.input(3), [2, 2], outputs=2),
    "(Pad): a pad of -4 does not fit": lambda m: m.Pad(m.input(3), [-4, 0]),
    "(Pad): a pad of 4611686018427387904 is too large": lambda m: m.Pad(m.input(3), [0, 2**62], mode="edge"),
    "(Pad): mode 'mirror' is unknown": lambda m: m.Pad(m.input(3), [1, 1], mode="mirror"),
    "(Tile): the repeats": lambda m: m.Tile(m.input(3), [-2]),
    "(Einsum): axis 0 of shape [4] must have 3": lambda m: m.Einsum(m.input(3), m.input(4), equation="i,i"),
    "(Einsum): the equation has a stray '?'": lambda m: m.Einsum(m.input(3), equation="?"),
    "(Resize): a scale of -1 is out of range": lambda m: m.Resize(m.input(3), "", np.float32([-1])),
    "(GridSample): a grid of shape [1,2,2,3] does not fit": lambda m: m.GridSample(
        m.input(1, 1, 2, 2), m.input(1, 2, 2, 3)
    ),
    "(AveragePool): 'strides' holds 0": lambda m: m.AveragePool(m.input(1, 1, 3), kernel_shape=[2], strides=[0]),
    "(ConvTranspose): the pads leave nothing": lambda m: m.ConvTranspose(
        m.input(1, 1, 2), m.weight(1, 1, 2), pads=[2, 2]
    ),
    "(GroupNormalization): shape [1,3,2] does not have channels for 2": lambda m: m.GroupNormalization(
        m.input(1, 3, 2), m.weight(2), m.weight(2), num_groups=2
    ),
    "(Attention): heads of shape [1,2,4,4] do not fit": lambda m: m.Attention(
        m.input(1, 3, 4, 4), *[m.input(1, 2, 4, 4)] * 2
    ),
    "(RotaryEmbedding): 3 elements of heads of 3 cannot": lambda m: m.RotaryEmbedding(
        m.input(1, 1, 2, 3), *[m.input(1, 2, 1)] * 2
    ),
    "(LSTM): input 1 has shape [1,6,3], but must have [1,8,3]": lambda m: m.LSTM(
        m.input(2, 1, 3), m.weight(1, 6, 3), m.weight(1, 8, 2)
    ),
    "(RNN): activation 'Softsign' is not supported": lambda m: m.RNN(*[m.input(1, 1, 1)] * 3, activations=["Softsign"]),
    "(SequenceAt): index 1 is out of range for 1": lambda m: m.SequenceAt(m.SequenceConstruct(m.input(1)), 1),
    "(Relu): input 'n0_0' is a sequence, but must be a tensor": lambda m: m.Relu(m.SequenceEmpty()),
    "output 'n0_0' is a sequence": lambda m: m.SequenceEmpty(),
    "(If): it has no 'else_branch'": lambda m: m.If(False, then_branch=m.body(lambda: [1.0])),
    "(Loop): a loop of over 4096 turns is not supported": lambda m: m.Loop(
        "", True, m.input(1), body=m.body(lambda _, goes_on, x: [goes_on, x], 7, 9, 1)
    ),
    "with its loops unrolled, the graph's nodes have over 1048576": lambda m: nested_loops(m, 1.0, 3),
    "the graph needs over 65536 steps": lambda m: [m.Max(*[m.input(1)] * 4096) for _ in range(17)],
}


@pytest.mark.parametrize("message", BAD_MODELS)
def test_a_bad_model_gives_one_message_that_names_the_file_and_the_node(message, tmp_path):
    model = Model()
    path, files = model.save(BAD_MODELS[message](model), tmp_path)
    assert re.match(f"xgraph: {path}: .*{re.escape(message)}", refusal_of(path, files))


def test_a_refusal_lists_all_that_the_model_lacks_with_counts(tmp_path):
    m = Model(99)
    outputs = [m.Det(m.Det(m.Det(m.input(2, 2)))), m.Add(m.NonZero(m.given(np.ones(2))), 1, broadcast=1)]
    assert [
        re.sub(r": use [^(]*", " ", lack) for lack in refusal_of(m.save(outputs, tmp_path)[0]).strip().split("; ")[1:]
    ] == [
        "node 'n0' (Det): this operator is not supported (3 nodes)",
        "node 'n3' (NonZero): this operator is not supported (1 node)",
        "node 'n4' (Add): attribute 'broadcast' is not supported (1 node)",
        "input 'x1': element type float64 (11) is not supported (1 input)",
    ]


def test_a_function_that_calls_itself_is_refused(tmp_path):
    model = Model()
    proto = model.proto(model.Again(model.input(1), domain="own"))
    call = helper.make_node("Again", ["a"], ["b"], domain="own")
    proto.functions.append(helper.make_function("own", "Again", ["a"], ["b"], [call], []))
    onnx.save(proto, tmp_path / "model.onnx")
    assert "or a function calls itself" in refusal_of(tmp_path / "model.onnx")


def test_inputs_of_both_formats_and_the_model_may_come_from_pipes(tmp_path):
    model = Model()
    path, files = model.save(model.Sub(model.input(200, 300), model.input(300)), tmp_path)
    onnx.save_tensor(onnx.numpy_helper.from_array(model.inputs["x1"]), tmp_path / "x1")
    script = 'cat "$2" | "$0" run <(cat "$1") --input x0=/dev/stdin --input x1=<(cat "$3") --output-dir "$4"'
    done = run(["bash", "-c", script, XGRAPH, path, files["x0"], tmp_path / "x1", tmp_path])
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), model.inputs["x0"] - model.inputs["x1"])
    files["x0"].write_bytes(files["x0"].read_bytes()[:-1])
    assert (
        "/dev/stdin: it is cut off"
        in run(["bash", "-c", script, XGRAPH, path, files["x0"], files["x1"], tmp_path]).stderr
    )


def test_a_file_that_is_no_whole_model_is_refused_by_name(tmp_path):
    model = Model()
    path, _ = model.save(model.MatMul(model.input(2, 3), model.weight(3, 2)), tmp_path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert f"{path}: the file is cut off" in refusal_of(path)
    path.write_bytes(nested_graphs(2000))
    assert "nested over 32 deep" in refusal_of(path)
    model.opset = 99
    assert "opset 99 is not supported" in refusal_of(model.save("n0_0", tmp_path)[0])
    os.mkfifo(tmp_path / "pipe")
    assert "pipe: not a regular file" in refusal_of(tmp_path / "pipe")


@pytest.mark.parametrize(
    "location, message",
    [
        ("../outside", "leaves the model's folder"),
        ("{folder}/outside", "leaves the model's folder"),
        ("link", "leaves the model's folder"),
        ("missing", "No such file"),
        ("short", "the file is cut off"),
    ],
)
def test_external_data_outside_the_folder_or_incomplete_is_refused(location, message, tmp_path):
    folder, location = tmp_path / "model", location.format(folder=tmp_path)
    folder.mkdir()
    (tmp_path / "outside").write_bytes(bytes(8))
    (folder / "short").write_bytes(bytes(7))
    (folder / "link").symlink_to("../outside")
    model = Model()
    proto = model.proto(model.Relu(model.weight(2)))
    weights = proto.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location)
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    assert re.search(f"initializer 'c0': external data '{location}': .*{message}", refusal_of(folder / "model.onnx"))
