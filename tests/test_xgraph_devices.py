"""xgraph's OpenCL and Level Zero back ends, and its recordings on every back end, alone and under xpusan.

OpenCL is PoCL, unless OCL_ICD_VENDORS says otherwise. Level Zero is the test driver.
"""

import itertools
import json
import os
import re

import numpy as np
import onnx
import pytest
from onnx import compose, helper, numpy_helper
from support import BUILD, ROOT, ZE_LOADERS, conda_prefix, level_zero_env, run, sanitize
from xgraph_cases import CASES, random_graph
from xgraph_support import (
    EXPORTS,
    NODE_DATA,
    NODE_TESTS,
    XGRAPH,
    Model,
    assert_close,
    exported_model,
    onnx_runtime_outputs,
    run_files,
)

SCENARIOS = BUILD / "tests/xgraph_scenarios"
BACKENDS = ["opencl", "level-zero"]
# Each is a back end and a way to submit: OpenCL with and without command buffers, Level Zero on both kinds of list.
DEVICE_WAYS = ["opencl:buffers", "opencl:events", "level-zero:regular", "level-zero:immediate"]
WAYS = ["cpu:", *DEVICE_WAYS]
DEPTHS = [pytest.param([], id="default"), pytest.param(["--deep"], id="deep")]
SMALL_TILES = "product 8 8 8 2 4 2 3 1 0 1 1\n"


@pytest.fixture(autouse=True)
def cache_inside_the_build(monkeypatch):
    monkeypatch.setenv("XGRAPH_CACHE_DIR", str(BUILD / "xgraph-cache"))


def environment(way, **more):
    if way.startswith("level-zero"):
        return {**level_zero_env(spirv=True), **more}
    return {"XGRAPH_OPENCL_COMMAND_BUFFERS": int(way != "opencl:events"), **more}


def scenario(names, way, *argument):
    return [SCENARIOS, names, *way.split(":"), *argument]


def assert_passes(names, way, *argument, **variables):
    done = run(scenario(names, way, *argument), env=environment(way, **variables), timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def assert_clean_and_balanced(result, backend):
    result.assert_clean()
    balance = result.report["balance"]
    assert all(row["live"] == 0 for row in balance)
    assert backend == "cpu" or backend[:4] in {row["api"][:4] for row in balance}, balance
    assert "const" not in json.dumps(result.report["unchecked"])


def run_sanitized(model, inputs, backend, folder, *options, depth=(), **variables):
    """Gives the outputs, and the operations that ran on the CPU."""
    given = [f"--input={name}={path}" for name, path in inputs.items()]
    command = [XGRAPH, "run", model, f"--backend={backend}", f"--output-dir={folder}/out", *given, *options]
    result = sanitize(command, *depth, env=environment(backend, **variables), timeout=900)
    assert_clean_and_balanced(result, backend)
    outputs = [np.load(folder / f"out/output_{i}.npy") for i in range(len(onnx_outputs(model)))]
    return outputs, set(re.findall(r"^(\S+) .* cpu +\d+$", result.stdout, re.MULTILINE))


def onnx_outputs(model):
    return onnx.load(model, load_external_data=False).graph.output


def refusal(*arguments, **variables):
    done = run([XGRAPH, *arguments], env=variables)
    assert done.returncode == 1, done.stderr
    return done.stderr


def side_by_side(names, models, path):
    """Writes one model that holds several of one opset, since every process pays for starting the driver."""
    graphs = [compose.add_prefix_graph(models[name].graph, f"{name}.") for name in names]
    nodes, inputs, outputs = (
        [x for graph in graphs for x in getattr(graph, part)] for part in ("node", "input", "output")
    )
    graph = helper.make_graph(nodes, "all", inputs, outputs)
    onnx.save(helper.make_model(graph, opset_imports=models[names[0]].opset_import), path)
    return graphs


def check_node_tests(backend, folder, depth):
    models = {name: onnx.load(NODE_DATA / name / "model.onnx") for name in NODE_TESTS}
    on_cpu, checked = set(), set()

    def opset(name):
        return models[name].opset_import[0].version

    for _, group in itertools.groupby(sorted(models, key=opset), opset):
        names, inputs, expected = list(group), {}, []
        for name, graph in zip(names, side_by_side(names, models, folder / "model.onnx"), strict=True):
            data = NODE_DATA / name / "test_data_set_0"
            inputs |= {value.name: data / f"input_{i}.pb" for i, value in enumerate(graph.input)}
            expected += [(name, onnx.load_tensor(data / f"output_{i}.pb")) for i in range(len(graph.output))]
        outputs, fallen_back = run_sanitized(folder / "model.onnx", inputs, backend, folder, "--profile", depth=depth)
        on_cpu |= fallen_back
        for output, (name, wanted) in zip(outputs, expected, strict=True):
            wanted = numpy_helper.to_array(wanted)
            np.testing.assert_allclose(output, wanted, rtol=1e-3, atol=1e-7, strict=True, err_msg=name)
            checked.add(name)
    assert checked == set(NODE_TESTS)
    return on_cpu


@pytest.mark.parametrize("depth", [DEPTHS[0], pytest.param(["--deep"], id="deep", marks=pytest.mark.full)])
@pytest.mark.parametrize("backend", ["opencl", pytest.param("level-zero", marks=pytest.mark.full)])
def test_onnx_node_tests_pass_with_only_pool_indices_on_the_cpu(backend, depth, tmp_path):
    assert check_node_tests(backend, tmp_path, depth) == {"MaxPool"}


def check_small_models(backend, folder, *options, chosen="", **how):
    for opsets in ((14, 17), (20, 23)):
        model, outputs = Model(opsets[-1]), []
        for name, (build, arguments, opset, _) in CASES.items():
            if opset in opsets and re.match(chosen, name):
                built = build(model, *arguments)
                outputs += [(name, output) for output in ([built] if isinstance(built, str) else built)]
        path, files = model.save([output for _, output in outputs], folder)
        actual, _ = run_sanitized(path, files, backend, folder, *options, **how)
        for (name, _), output, wanted in zip(outputs, actual, onnx_runtime_outputs(path, model.inputs), strict=True):
            print(name)
            assert_close(output, wanted)


@pytest.mark.parametrize("depth", DEPTHS)
def test_small_models_match_onnx_runtime_on_opencl(depth, tmp_path):
    check_small_models("opencl", tmp_path, depth=depth)


@pytest.mark.parametrize(
    "chosen", ["classifier|llama|squeeze|norms", pytest.param("", id="all", marks=pytest.mark.full)]
)
@pytest.mark.parametrize("options", [[], ["--immediate-lists"], ["--replay"]], ids=str)
def test_small_models_match_onnx_runtime_on_level_zero(options, chosen, tmp_path):
    check_small_models("level-zero", tmp_path, *options, chosen=chosen, depth=["--deep"])


@pytest.mark.full
@pytest.mark.parametrize("line", re.findall("^[pa].*", (ROOT / "kernels/device/tuning/nvidia.txt").read_text(), re.M))
def test_each_tile_for_nvidia_gives_right_results_in_its_portable_form(line, tmp_path):
    (tmp_path / "tuning").write_text(line)
    check_small_models("opencl", tmp_path, XGRAPH_TUNING=tmp_path / "tuning")


@pytest.mark.full
@pytest.mark.parametrize("backend", BACKENDS)
def test_random_models_match_onnx_runtime(backend, tmp_path):
    for seed in range(150):
        model, outputs = random_graph(seed)
        path, files = model.save(outputs, tmp_path)
        actual, _ = run_files(path, files, f"--backend={backend}", env=environment(backend))
        for output, wanted in zip(actual, onnx_runtime_outputs(path, model.inputs), strict=True):
            tolerance = 1e-4 * max(1, np.abs(wanted).max())
            np.testing.assert_allclose(output, wanted, rtol=0, atol=tolerance, strict=True, err_msg=f"seed {seed}")


@pytest.mark.full
@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("backend", ["cpu", *BACKENDS])
@pytest.mark.parametrize("export", EXPORTS)
def test_export_matches_pytorch_and_stays_on_the_device(export, backend, depth, tmp_path):
    path, files, expected = exported_model(export)
    outputs, on_cpu = run_sanitized(path, files, backend, tmp_path, "--replay" if depth else "--profile", depth=depth)
    assert_close(outputs[0], expected)
    assert backend == "cpu" or not on_cpu


def test_steps_that_fit_no_tile_run_on_the_cpu_also_in_a_replay(tmp_path):
    (tmp_path / "tuning").write_text("attention 256 256 1 0 1 1 # and no product")
    model = Model()
    path, files = model.save(model.Tanh(model.MatMul(model.Tanh(model.input(3, 5)), model.weight(5, 4))), tmp_path)
    options = ["--profile", "--replay", "--repeat=2"]
    outputs, on_cpu = run_sanitized(path, files, "opencl", tmp_path, *options, XGRAPH_TUNING=tmp_path / "tuning")
    assert_close(outputs[0], onnx_runtime_outputs(path, model.inputs)[0])
    assert on_cpu == {"MatMul"}


@pytest.mark.parametrize(
    "message, build",
    [
        ("(Div): an integer is divided by zero", lambda m: m.Div([4, 2], m.given([1, 0]))),
        ("(Scatter): index 3 is out of range for 3", lambda m: m.ScatterElements(m.input(3), m.given([3]), m.input(1))),
    ],
)
def test_a_bad_divisor_or_index_on_the_device_names_its_node(message, build, tmp_path):
    model = Model()
    path, files = model.save(build(model), tmp_path)
    inputs = [f"--input={name}={file}" for name, file in files.items()]
    assert f"node 'n0' {message}" in refusal("run", path, *inputs, "--backend=opencl")


@pytest.mark.parametrize("way", WAYS)
def test_a_dot_product_and_a_diamond_replay_a_thousand_times_with_flat_memory(way):
    assert assert_passes("dot-product,diamond", way).count("the heap grew by") == 2


@pytest.mark.parametrize("seeds", [60, pytest.param(3000, marks=pytest.mark.full)])
@pytest.mark.parametrize("way", WAYS)
def test_random_recordings_give_the_bits_of_their_eager_commands(way, seeds):
    assert_passes("random-graphs", way, SEEDS=seeds)


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("way", WAYS)
def test_recordings_failures_threads_and_contexts_are_clean_and_leak_nothing(way, depth):
    names = "dot-product,diamond,host-tasks,misuse,random-graphs,two-contexts,two-threads,bad-indices"
    command = scenario(names + ("" if way == "cpu:" else ",bad-memory"), way)
    result = sanitize(command, *depth, env=environment(way, REPLAYS=20))
    assert_clean_and_balanced(result, way.split(":")[0])


@pytest.mark.parametrize("way, expected", [("opencl:buffers", True), ("opencl:events", False)])
def test_pocl_replays_through_command_buffers_unless_they_are_turned_off(way, expected):
    result = sanitize(scenario("host-tasks", way), env=environment(way))
    assert any(row["type"] == "cl_command_buffer_khr" for row in result.report["balance"]) == expected


@pytest.mark.parametrize("loader", ZE_LOADERS)
def test_both_level_zero_loaders_work(loader):
    assert_passes("host-tasks", "level-zero:regular", **level_zero_env(loader))


@pytest.mark.full
def test_pocl_7_replays_through_its_newer_command_buffers():
    vendors = conda_prefix("spirv") / "etc/OpenCL/vendors"
    assert_passes("random-graphs", "opencl:buffers", OCL_ICD_VENDORS=vendors)


@pytest.mark.full
def test_contexts_on_pocl_and_on_intels_platform_are_alive_at_once(tmp_path):
    prefix = conda_prefix("sycl")
    (tmp_path / "pocl.icd").write_text("libpocl.so.2\n")
    (tmp_path / "intel.icd").write_text(next((prefix / "etc/OpenCL/vendors").glob("*intel*.icd")).read_text())
    env = {"OCL_ICD_VENDORS": tmp_path}
    listed = run([XGRAPH, "devices", "--backend=opencl"], env=env).stdout.splitlines()
    assert len({line.split(maxsplit=2)[2] for line in listed}) == 2
    assert_clean_and_balanced(sanitize(scenario("two-contexts", "opencl:"), env=env, timeout=600), "opencl")


def test_edges_come_from_memory_and_names_stay_text_in_the_drawing(tmp_path):
    def drawing(name):
        assert_passes(name, "cpu:", tmp_path / "graph.dot", REPLAYS=1)
        text = (tmp_path / "graph.dot").read_text()
        return text, " ".join("".join(edge) for edge in re.findall(r"n(\d+) -> n(\d+);", text))

    assert drawing("diamond")[1] == "01 02 13 23 34"
    text, edges = drawing("host-tasks")
    assert edges.startswith("01 12 13 24 45 56 37 67")
    assert r'label="after \"y\" &amp;"' in text


def with_fault(fault, names, way, **variables):
    folders = filter(None, [str(BUILD / "device_faults" / fault), os.environ.get("LD_LIBRARY_PATH")])
    env = environment(way, LD_LIBRARY_PATH=":".join(folders), REPLAYS=1, **variables)
    return sanitize(scenario(names, way), env=env)


def functions(finding):
    return {frame.get("function") for stack in finding["stacks"] for frame in stack["frames"]}


@pytest.mark.parametrize("way", DEVICE_WAYS)
def test_a_build_that_drops_an_edge_gets_a_queue_race(way):
    result = with_fault("dropped_edge", "diamond", way, XGRAPH_CACHE_DIR="")  # a binary does not show what it reads
    assert set(result.kinds) == {("queue-race", "error")}, result.stderr
    assert "replay_diamond" in functions(result.findings[0])


def test_a_build_that_maps_through_another_contexts_queue_on_pocl_gets_cross_context():
    result = with_fault("foreign_queue", "two-contexts", "opencl:")
    assert set(result.kinds) == {("cross-context", "error")}, result.stderr
    assert "clEnqueueSVMMap" in result.findings[0]["message"] and "opencl_write" in functions(result.findings[0])


@pytest.mark.parametrize("lists", ["regular", "immediate"])
def test_a_build_that_forgets_a_host_tasks_command_list_gets_the_leak(lists):
    result = with_fault("forgotten_list", "dot-product", f"level-zero:{lists}")
    assert {kind for kind, _ in result.kinds} == {"handle-leak"}, result.stderr
    assert {row["type"]: row["live"] for row in result.report["balance"]}["ze_command_list_handle_t"] == 1
    places = [place for finding in result.findings for place in finding.get("places", [finding])]
    assert any(("create_list" if lists == "regular" else "open_stream") in functions(place) for place in places)


@pytest.mark.parametrize("way", ["opencl:pocl", "level-zero:"])
def test_exhausted_memory_is_an_error_after_which_the_context_works(way):
    env = {"OCL_ICD_VENDORS": "pocl.icd", **environment(way)}  # never a real GPU, which others may be using
    assert_clean_and_balanced(sanitize(scenario("bad-memory", way, "exhaust"), env=env), way)


def test_a_failed_build_is_an_error_after_which_the_context_works(tmp_path):
    (tmp_path / "tuning").write_text(SMALL_TILES)
    env = environment("level-zero", XGRAPH_TUNING=tmp_path / "tuning")
    assert_clean_and_balanced(sanitize(scenario("failed-build", "level-zero:"), env=env), "level-zero")


@pytest.mark.parametrize(
    "backend, variables, words",
    [
        ("opencl", {"POCL_EXTRA_BUILD_FLAGS": "-DMAX_AXES=+"}, "expected identifier"),
        ("level-zero", {**level_zero_env(), "OCL_ICD_VENDORS": "absent.icd"}, "SPIR-V"),
    ],
)
def test_a_compiler_that_fails_on_pocl_is_quoted_and_nothing_leaks(backend, variables, words):
    result = sanitize([XGRAPH, "run", f"--backend={backend}"], env={**variables, "XGRAPH_CACHE_DIR": ""})
    assert (result.status, result.kinds) == (1, [])
    assert re.search(f"cannot build maps.cl .*{words}", result.stderr), result.stderr


@pytest.mark.parametrize("backend, loader", [("opencl", "libOpenCL.so.1"), ("level-zero", "libze_loader.so.1")])
def test_without_a_loader_only_its_back_end_fails(backend, loader, tmp_path):
    assert loader not in run(["ldd", XGRAPH]).stdout
    (tmp_path / loader).touch()
    assert re.search(
        f"loader cannot be used: .*{loader}", refusal("run", "--backend", backend, LD_LIBRARY_PATH=tmp_path)
    )
    listed = run([XGRAPH, "devices"], env={"LD_LIBRARY_PATH": tmp_path})
    assert listed.returncode == 0 and re.search(f"^cpu +0 .*^{backend} +- ", listed.stdout, re.M | re.S)


def test_a_missing_device_is_named(tmp_path):
    assert "no OpenCL driver offers a device" in refusal("run", "--backend=opencl", OCL_ICD_VENDORS=tmp_path)
    message = refusal("devices", "--backend=level-zero", ZE_ENABLE_ALT_DRIVERS=tmp_path / "none.so")
    assert "no Level Zero driver offers a GPU" in message
    assert "there is no device 9: this back end has 1" in refusal("run", "--backend=opencl", "--device=9")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_compiled_program_is_cached_and_a_damaged_entry_is_replaced(backend, tmp_path):
    model = Model()
    path, files = model.save(model.Softmax(model.input(2, 8)), tmp_path)

    def run_with(cache):
        outputs, _ = run_files(path, files, f"--backend={backend}", env=environment(backend, XGRAPH_CACHE_DIR=cache))
        assert_close(outputs[0], onnx_runtime_outputs(path, model.inputs)[0])

    run_with(tmp_path / "a/b")
    (entry,) = (tmp_path / "a/b").iterdir()
    inode, whole = entry.stat().st_ino, entry.read_bytes()
    run_with(entry.parent)
    assert entry.stat().st_ino == inode
    entry.write_bytes(whole[: len(whole) // 2])
    run_with(entry.parent)
    assert entry.stat().st_ino != inode
    run_with(path)  # no folder can be made there


@pytest.mark.parametrize(
    "text, words",
    [
        ("\ufeff# none\r\n\r\n", "it lists no tile"),
        ("\r\n\rconv 1", "line 3: 'conv' is neither"),
        ("product 8 8 8", "it has 3 numbers, but needs 11"),
        (SMALL_TILES.strip() + " 1", "more than 11 numbers"),
        (SMALL_TILES.replace("8", "0", 1), "'0' is not a whole number from 1 to 256"),
        (SMALL_TILES.replace("8", "9", 1), "must divide the tile's"),
        (SMALL_TILES.replace("3 1", "3 2"), "the delay is longer"),
        (SMALL_TILES * 17, "line 17: there are more than 16"),
        ("attention 8 12 1 0 1 1", "a multiple of 8"),
        ("p\0r\0", "not UTF-8"),
    ],
)
def test_a_bad_tuning_file_is_refused_by_line(text, words, tmp_path):
    (tmp_path / "tuning").write_bytes(text.encode())
    message = refusal("run", "--backend=level-zero", XGRAPH_TUNING=tmp_path / "tuning", **level_zero_env())
    assert f"the tuning file {tmp_path}/tuning: " in message and words in message
