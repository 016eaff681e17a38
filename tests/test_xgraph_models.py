"""xgraph against ONNX Runtime on small models, and against PyTorch on whole ones."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import BUILD, run
from xgraph_cases import CASES, build_case, random_graph
from xgraph_support import (
    EXPORTS,
    XGRAPH,
    Model,
    assert_close,
    exported_model,
    onnx_runtime_outputs,
    profiled_operations,
    run_files,
    usable_kernel_sets,
)


def assert_all_close(outputs, expected):
    for output, wanted in zip(outputs, expected, strict=True):
        assert_close(output, wanted)


@pytest.mark.parametrize("name", CASES)
def test_every_kernel_set_matches_onnx_runtime_with_the_same_bits_on_any_number_of_threads(name, tmp_path):
    model, outputs, steps = build_case(name)
    path, files = model.save(outputs, tmp_path)
    expected = onnx_runtime_outputs(path, model.inputs)
    for kernels in usable_kernel_sets():
        env = {"XGRAPH_CPU_KERNELS": kernels, "MALLOC_PERTURB_": 128}
        alone, printed = run_files(path, files, "--threads=1", "--profile", env=env)
        assert_all_close(alone, expected)
        assert steps in (None, profiled_operations(printed))
        for output, shared in zip(alone, run_files(path, files, "--threads=3", "--repeat=2", env=env)[0], strict=True):
            np.testing.assert_array_equal(shared, output)


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 5000), marks=pytest.mark.full)])
def test_random_graphs_match_onnx_runtime(seeds, tmp_path):
    for seed in seeds:
        model, outputs = random_graph(seed)
        path, files = model.save(outputs, tmp_path)
        for output, wanted in zip(run_files(path, files)[0], onnx_runtime_outputs(path, model.inputs), strict=True):
            tolerance = 1e-4 * max(1, np.abs(wanted).max())
            np.testing.assert_allclose(output, wanted, rtol=0, atol=tolerance, strict=True, err_msg=f"seed {seed}")


def test_only_the_rows_that_a_classifier_reads_are_computed_in_the_last_layer(tmp_path):
    model, outputs, _ = build_case("classifier_on_one_token_first")
    _, printed = run_files(*model.save(outputs, tmp_path), "--profile")
    mflops = [float(line.split()[3]) for line in printed.splitlines() if line.startswith("MatMul+Bias+Gelu")]
    assert mflops[0] == pytest.approx(9 * mflops[1], rel=0.01)


def test_external_weights_give_the_same_result(tmp_path):
    model, outputs, _ = build_case("residual_network")
    expected, _ = run_files(*model.save(outputs, tmp_path))
    path, files = model.save(outputs, tmp_path, save_as_external_data=True, location="weights", size_threshold=0)
    assert path.stat().st_size < (tmp_path / "weights").stat().st_size
    np.testing.assert_array_equal(run_files(path, files)[0], expected)


@pytest.mark.parametrize("stored", ["raw", "listed", "external"])
@pytest.mark.parametrize("element", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_narrow_weights_give_the_bits_of_their_float32_values(element, stored, tmp_path):
    model, outputs, _ = build_case("residual_network")
    narrow = [numpy_helper.to_array(x).astype(helper.tensor_dtype_to_np_dtype(element)) for x in model.initializers]
    named = list(zip(narrow, (x.name for x in model.initializers), strict=True))
    model.initializers = [numpy_helper.from_array(x.astype(np.float32), name) for x, name in named]
    expected, _ = run_files(*model.save(outputs, tmp_path))
    model.initializers = [
        helper.make_tensor(name, element, x.shape, x.ravel())
        if stored == "listed"
        else numpy_helper.from_array(x, name)
        for x, name in named
    ]
    model.declared[0].type.tensor_type.elem_type = element
    saved = model.save(outputs, tmp_path, save_as_external_data=stored == "external", size_threshold=0)
    np.testing.assert_array_equal(run_files(*saved)[0], expected, strict=True)


def test_local_functions_call_each_other_and_pass_their_attributes_on(tmp_path):
    def function(name, op, attribute, default, **domain):
        nodes = [helper.make_node(op, ["a"], ["t"], **domain), helper.make_node("Add", ["t", "a"], ["b"])]
        nodes[0].attribute.add(
            name="slope" if domain else "alpha", ref_attr_name=attribute, type=onnx.AttributeProto.FLOAT
        )
        defaults = [helper.make_attribute(attribute, default)]
        return helper.make_function("own", name, ["a"], ["b"], nodes, opsets, attribute_protos=defaults)

    model, opsets = Model(), [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    x = model.input(20)
    outputs = [model.Outer(x, domain="own", factor=3.0), model.Outer(x, domain="own"), model.Inner(x, domain="own")]
    path, files = model.save(outputs, tmp_path)
    proto = model.proto(outputs)
    proto.functions.extend(
        [function("Outer", "Inner", "factor", 5.0, domain="own"), function("Inner", "LeakyRelu", "slope", 7.0)]
    )
    onnx.save(proto, path)
    x = model.inputs[x]
    assert_all_close(
        run_files(path, files)[0],
        [np.where(x < 0, slope * x, x) + calls * x for slope, calls in ((3, 2), (5, 2), (7, 1))],
    )


def peak_bytes(path, files, folder):
    """Gives the outputs too."""
    outputs, _ = run_files(path, files, "--threads=2", command=["/usr/bin/time", "-f%M", "-o", folder / "peak", XGRAPH])
    return int((folder / "peak").read_text()) * 1024, outputs


def test_constants_that_only_lead_to_others_do_not_add_up(tmp_path):
    def peak(links):
        model = Model()
        table = model.weight(1 << 18)
        for _ in range(links):
            table = model.Neg(table)
        return peak_bytes(*model.save(model.Add(model.input(1), table), tmp_path), tmp_path)[0]

    assert peak(60) - peak(2) < 4 << 20


def test_a_model_may_have_more_weight_files_than_can_be_open_at_once(tmp_path):
    model = Model()
    total = model.given(np.float32([0]))
    for i in range(400):
        total = model.Add(total, np.float32([i]))
    saved = model.save(total, tmp_path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    assert run_files(*saved, command=("prlimit", "--nofile=300", XGRAPH))[0][0] == sum(range(400))


def test_a_steady_run_calls_malloc_no_more(tmp_path):
    model, outputs, _ = build_case("classifier_on_one_token_first")
    path, _ = model.save(outputs, tmp_path)

    def allocations(repeat):
        done = run(["valgrind", "--undef-value-errors=no", XGRAPH, "run", path, "--threads=2", f"--repeat={repeat}"])
        return re.search(r"total heap usage: ([\d,]+) allocs", done.stderr)[1]

    assert allocations(1) == allocations(5)


def test_the_library_exports_only_its_own_names_and_calls_the_traced_ones_through_the_plt():
    library = BUILD / "lib/libxgraph.so"
    exported = run(["nm", "-D", "--defined-only", "-j", library]).stdout.split()
    assert exported and all(name.startswith("xgraph_") for name in exported)
    relocated = run(["readelf", "-rW", library]).stdout.split()
    traced = [name for name in exported if name.startswith("xgraph_traced_")]
    assert traced and {*traced, "xgraph_queue_wait"} <= set(relocated)


def live_activation_bytes(path, inputs):
    """The most that the inputs and ONNX's own nodes, in the file's order, have alive at once."""
    model = onnx.load(path)
    graph, given = model.graph, {name: np.load(file) for name, file in inputs.items()}
    computed, nodes = set(given), []
    for node in graph.node:
        if node.op_type != "Shape" and computed & set(node.input):
            computed |= set(node.output)
            nodes.append(node)
    names = [name for node in nodes for name in node.output]
    kept = {value.name for value in graph.output} | set(given)
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    sizes = {
        name: x.nbytes for name, x in [*given.items(), *zip(names, onnx_runtime_outputs(model, given), strict=True)]
    }
    most = 0
    for node in reversed(nodes):
        kept |= {*node.output, *node.input} & set(sizes)
        most = max(most, sum(sizes[name] for name in kept))
        kept -= set(node.output)
    return most


@pytest.mark.full
@pytest.mark.parametrize("export", EXPORTS)
def test_export_matches_pytorch_within_a_quarter_more_memory_than_its_weights_and_activations(export, tmp_path):
    path, files, expected = exported_model(export)
    peak, outputs = peak_bytes(path, files, tmp_path)
    assert_close(outputs[0], expected)
    empty = Model()
    process, _ = peak_bytes(*empty.save(empty.Relu(empty.input(1)), tmp_path), tmp_path)
    weights, live = (
        sum(file.stat().st_size for file in path.parent.glob("model.onnx*")),
        live_activation_bytes(path, files),
    )
    print(f"{export}: peak {peak}, of which process {process}; weights {weights}, live activations {live}")
    assert peak - process <= 1.25 * weights + live


@pytest.mark.full
@pytest.mark.parametrize("shape", [(1, 128), (3, 17)])
def test_real_minilm_matches_onnx_runtime(shape, tmp_path):
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    inputs = {
        "input_ids": np.random.default_rng(0).integers(1000, 30000, shape),
        "attention_mask": (np.arange(shape[1]) < shape[1] - 5 * np.arange(1, shape[0] + 1)[:, None]).astype(np.int64),
        "token_type_ids": np.zeros(shape, np.int64),
    }
    for name, value in inputs.items():
        np.save(tmp_path / f"{name}.npy", value)
    outputs, printed = run_files(path, {name: tmp_path / f"{name}.npy" for name in inputs}, "--profile")
    assert_all_close(outputs, onnx_runtime_outputs(path, inputs))
    assert profiled_operations(printed).count("Attention") == 6
