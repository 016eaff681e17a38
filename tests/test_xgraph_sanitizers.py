"""xgraph built with AddressSanitizer and UBSan, with ThreadSanitizer, and under libFuzzer."""

import numpy as np
import pytest
from support import BUILD, ROOT, run
from xgraph_cases import CASES, build_case
from xgraph_seeds import nodes_of, valid_models, write_onnx_seeds
from xgraph_support import EXPORTS, assert_close, exclusively, exported_model, run_files, supported_operators

FLAGS = {
    "address": "-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all",
    "thread": "-fsanitize=thread",
}
ONE_OF_EACH_KIND = [
    "attention_cross",
    "classifier_on_one_token_last",
    "convolution_groups",
    "convolution_three_by_three_on_a_small_image",
    "convolution_depthwise_strided",
    "constants_that_are_read_again_after_much_folding",
    "gathers",
    "llama_attention_long",
    "long_lines_floats",
    "loop_over_a_shape_with_a_branch_inside",
    "resampling",
    "spelled_group_norm_around_a_large_mean_in_bands",
    "squeeze_and_excitation_large",
    "tied_embedding",
    "product_deep",
    "residual_network",
]
# The sanitizers of clang 14 cannot start under the address randomization of newer kernels.
FIXED_ADDRESSES = ["setarch", "-R"]


def sanitized(sanitizer, target, optimization="-O0"):
    """The command that runs a target of the Makefile in a sanitized build."""
    folder = (BUILD / f"{sanitizer}{optimization}").relative_to(ROOT)
    flags = f"CFLAGS={optimization} -gline-tables-only {FLAGS[sanitizer]}"
    with exclusively(ROOT / folder):
        done = run(
            ["make", "-s", "-j2", "CC=clang", f"BUILD={folder}", "SPIRV_FOLDER=build/spirv", flags, folder / target],
            cwd=ROOT,
            timeout=900,
        )
    assert done.returncode == 0, done.stderr
    return [*FIXED_ADDRESSES, ROOT / folder / target]


@pytest.mark.parametrize("sanitizer, suite", [("address", "api"), ("address", "kernels"), ("thread", "api")])
def test_unit_tests_are_clean(sanitizer, suite):
    done = run(sanitized(sanitizer, f"tests/unit/xgraph_{suite}"))
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr


@pytest.mark.parametrize("names", [ONE_OF_EACH_KIND, pytest.param(CASES, marks=pytest.mark.full)], ids=["some", "all"])
@pytest.mark.parametrize("sanitizer", FLAGS)
def test_small_models_are_clean_and_give_the_same_results(sanitizer, names, tmp_path):
    command = sanitized(sanitizer, "bin/xgraph")
    for name in names:
        model, outputs, _ = build_case(name)
        path, files = model.save(outputs, tmp_path)
        checked, _ = run_files(path, files, "--threads=3", command=command)
        for output, expected in zip(checked, run_files(path, files)[0], strict=True):
            assert_close(output, expected)


@pytest.mark.full
@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("sanitizer", FLAGS)
def test_whole_models_are_clean(sanitizer, export):
    path, files, expected = exported_model(export)
    outputs, _ = run_files(path, files, "--threads=2", command=sanitized(sanitizer, "bin/xgraph", "-O2"))
    assert_close(outputs[0], expected)


def test_every_operator_is_in_a_seed_of_the_fuzzer():
    assert {node.op_type for model in valid_models() for node in nodes_of(model.graph)} >= set(supported_operators())


def write_npy_seeds(folder, _):
    for i, dtype in enumerate("<f4 >f8 <f2 <i8 >i4 |u1 <u8 |b1".split()):
        np.save(folder / str(i), np.arange(6).reshape(2, 3).astype(dtype, order="CF"[i % 2]))


@pytest.mark.parametrize("length", ["short", pytest.param("long", marks=pytest.mark.full)])
@pytest.mark.parametrize("target, write_seeds", [("onnx", write_onnx_seeds), ("npy", write_npy_seeds)])
def test_fuzzing_finds_no_crash_leak_or_hang(target, write_seeds, length, tmp_path):
    optimization, variants, runs = ("-O0", 3, 4000) if length == "short" else ("-O2", 100, 500000)
    write_seeds(tmp_path, variants)
    options = [
        "-seed=1",
        "-reload=0",
        f"-runs={runs}",
        "-timeout=60",
        "-malloc_limit_mb=1024",
        f"-artifact_prefix={tmp_path}/",
    ]
    done = run([*sanitized("address", f"tests/fuzz_{target}", optimization), *options, tmp_path], timeout=1800)
    assert done.returncode == 0 and f"Done {runs} runs" in done.stderr, done.stderr[-4000:]


@pytest.mark.full
@pytest.mark.parametrize("sanitizer, backend", [("address", "cpu"), ("thread", "cpu"), ("address", "opencl")])
def test_recordings_are_clean(sanitizer, backend, tmp_path):
    scenarios = "dot-product,diamond,host-tasks,misuse,random-graphs,two-contexts,two-threads,bad-indices"
    (tmp_path / "leaks").write_text("leak:libpocl\nleak:libLLVM\nleak:libclang\n")
    env = {"REPLAYS": 50, "XGRAPH_CACHE_DIR": "", "LSAN_OPTIONS": f"suppressions={tmp_path}/leaks:print_suppressions=0"}
    done = run([*sanitized(sanitizer, "tests/xgraph_scenarios"), scenarios, backend, "regular"], env=env, timeout=600)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
