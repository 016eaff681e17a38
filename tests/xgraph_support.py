"""What the tests of xgraph share: running the command, and writing small ONNX models."""

import fcntl
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import BUILD, ROOT, TOOLS, conda_prefix, run

XGRAPH = BUILD / "bin/xgraph"
PROGRAMS = ROOT / "tests/programs/xgraph"
NODE_DATA = Path("/usr/share/libonnx-testdata/data/node")
LISTED_NODE_TESTS = (PROGRAMS / "node_tests.txt").read_text().split()
NODE_TESTS = [name for name in LISTED_NODE_TESTS if (NODE_DATA / name).exists()]  # ONNX renames some in each release
EXPORTS = "tvvit:20 hfvit:17 hfvit:14 minilm:17 resnet18:20 resnet50:17".split()
EXPORTS += "unet:17 mobilenet_v3_small:17 efficientnet_b0:17 convnext_tiny:17 swin_t:17".split()
EXPORTS += "gpt2:17 gpt2:21 llama:17 llama:23 t5:20 whisper:20".split()


@contextmanager
def exclusively(folder):
    """Keeps other test processes out while a folder is being filled."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def exported_model(export):
    """One of EXPORTS, made on first use. Gives its file, its inputs' files by name, and PyTorch's result."""
    folder = TOOLS / "models" / export.replace(":", "_")
    with exclusively(folder):
        if not (folder / "x.npy").exists():
            python = conda_prefix("torch") / "bin/python"
            done = run([python, PROGRAMS / "export_models.py", folder.parent, export], timeout=1800)
            assert done.returncode == 0, done.stderr
    inputs = {path.stem: path for path in folder.glob("*.npy")}
    return folder / "model.onnx", inputs, np.load(inputs.pop("expected"))


def supported_operators():
    operators = re.findall(r'^    {"(\w+)"', (ROOT / "runtime/operators/table.c").read_text(), re.MULTILINE)
    operators += re.findall(r'ROW\(\w+, "(\w+)", \w+, "\w', (ROOT / "kernels/functions.h").read_text())
    return sorted(operators)


def usable_kernel_sets():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx512": {"avx512f"}, "avx2": {"avx2", "fma"}, "neon": {"asimd"}, "portable": set()}
    return [name for name, needed in needs.items() if needed <= flags]


def run_files(model, inputs, *options, command=(XGRAPH,), env=None):
    """Runs a model on input files, by name. Gives the outputs, and what was printed."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = [word for name, path in inputs.items() for word in ("--input", f"{name}={path}")]
        done = run([*command, "run", model, *arguments, "--output-dir", folder, *options], env=env, timeout=900)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        count = len(list(Path(folder).iterdir()))
        return [np.load(f"{folder}/output_{i}.npy") for i in range(count)], done.stdout


def node_test_inputs(name):
    graph = onnx.load(NODE_DATA / name / "model.onnx").graph
    weights = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in weights]
    return {input_name: NODE_DATA / name / f"test_data_set_0/input_{i}.pb" for i, input_name in enumerate(names)}


def check_node_test(name, *options, **how):
    """Holds xgraph to one of ONNX's own operator tests, at ONNX's tolerance."""
    outputs, _ = run_files(NODE_DATA / name / "model.onnx", node_test_inputs(name), *options, **how)
    files = sorted((NODE_DATA / name).glob("test_data_set_0/output_*.pb"))
    for output, file in zip(outputs, files, strict=True):
        expected = numpy_helper.to_array(onnx.load_tensor(file))
        np.testing.assert_allclose(output, expected, rtol=1e-3, atol=1e-7, strict=True, err_msg=name)


def assert_close(actual, expected, tolerance=1e-4):
    """Floats are within `tolerance` of the largest finite expected value. Others are equal."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype != np.float32:
        return np.testing.assert_array_equal(actual, expected)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


class Model:
    """Builds a model, as in `m.Add(m.input(2, 3), m.weight(3))`. Arrays, lists and numbers become initializers."""

    def __init__(self, opset=17, seed=0):
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.nodes, self.initializers, self.declared, self.inputs = [], [], [], {}
        self.count = self.bodies = 0

    def weight(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def given(self, value, shape=None):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = value = np.asarray(value)
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.declared.append(helper.make_tensor_value_info(name, element, shape or value.shape))
        return name

    def input(self, *shape):
        return self.given(self.weight(*shape))

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def body(self, build, *inputs):
        """The graph of what `build` adds. `inputs` are the element types of its parameters."""
        first, self.bodies = len(self.nodes), self.bodies + 1
        declared = [helper.make_tensor_value_info(f"p{self.bodies}_{i}", kind, None) for i, kind in enumerate(inputs)]
        results = [onnx.ValueInfoProto(name=self.Identity(x)) for x in build(*(value.name for value in declared))]
        nodes, self.nodes = self.nodes[first:], self.nodes[:first]
        return helper.make_graph(nodes, "body", declared, results)

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            name, self.count = f"n{self.count}", self.count + 1
            results = [f"{name}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, [self.name_of(x) for x in inputs], results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def proto(self, outputs):
        names = [outputs] if isinstance(outputs, str) else outputs
        results = [onnx.ValueInfoProto(name=name) for name in names]
        graph = helper.make_graph(self.nodes, "test", self.declared, results, self.initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9)

    def save(self, outputs, folder, **how):
        """Gives the model's file, and its inputs' files by name."""
        onnx.save(self.proto(outputs), folder / "model.onnx", **how)
        for name, value in self.inputs.items():
            np.save(folder / f"{name}.npy", value)
        return folder / "model.onnx", {name: folder / f"{name}.npy" for name in self.inputs}


def onnx_runtime_outputs(model, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options).run(None, inputs)


def profiled_operations(printed):
    """The operation of each step, from the output of --profile."""
    lines = printed.split("\nstep ")[1].split("\n\n")[0].splitlines()[1:]
    return [line.split()[0] for line in lines]
