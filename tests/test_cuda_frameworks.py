"""Real frameworks on an NVIDIA GPU."""

import functools
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cuda_support import has_gpu
from support import ROOT, run, sanitize

CORRECT, FAULTY = (ROOT / f"tests/programs/frameworks/{name}.py" for name in ("correct", "faulty"))
SECONDS = 300
PROGRAMS = [
    *("compiled", "jax", "generate", "numba", "cupy", "triton", "fsdp", "ddp"),
    *("training", "convolutions", "lstm", "loader", "streams", "graphs", "profiler"),
]
ALLOCATORS = {
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "stream-ordered": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "uncached": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
}
ENV = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0", "OMP_NUM_THREADS": "2"}

PYTHON = os.environ.get("CUDA_PYTHON", sys.executable)
PACKAGES = {
    "generate": "transformers",
    "offloaded_cache": "transformers",
    "jax": "jax",
    "cupy": "cupy",
    "numba": "numba_cuda",
}

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no NVIDIA GPU")


@functools.cache
def python_with(program):
    package = PACKAGES.get(program, "torch")
    if run([PYTHON, "-c", f"import importlib.util; assert importlib.util.find_spec('{package}')"]).returncode:
        pytest.skip(f"{PYTHON} has no {package}: set CUDA_PYTHON to one that has")
    return PYTHON


def assert_same_and_clean(name, env):
    command, env = [python_with(name), "-B", CORRECT, name], {**ENV, **env}
    with ThreadPoolExecutor() as pool:
        checked = [pool.submit(sanitize, command, *options, env=env, timeout=SECONDS) for options in ([], ["--deep"])]
        native = run(command, env=env, timeout=SECONDS)
    assert native.returncode == 0, native.stderr
    for result in (future.result() for future in checked):
        print(result.stderr)
        result.assert_clean()
        assert result.stdout == native.stdout
        assert not re.search("unknown to xpusan|could not be read|does not describe|was not seen", result.stderr)
        assert any(row["api"] == "cuda" for row in result.report["balance"]), "the driver's calls were not seen"


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_correct_program_gives_the_same_results_and_no_finding(name):
    assert_same_and_clean(name, {})


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_prefetching_is_clean_with_each_allocator(allocator):
    assert_same_and_clean("loader", ALLOCATORS[allocator])


def races_of(name):
    """The run of a faulty program, whose repaired twin must have none."""
    with ThreadPoolExecutor() as pool:
        bug, fixed = pool.map(
            lambda variant: sanitize([python_with(name), "-B", FAULTY, name, variant], env=ENV, timeout=SECONDS),
            ("bug", "fixed"),
        )
    print(bug.stderr, fixed.stderr)
    fixed.assert_clean()
    assert {kind for kind, _ in bug.kinds} == {"queue-race"}, bug.stderr
    return bug


def python_lines(finding):
    frames = (frame for stack in finding["stacks"] for frame in stack["frames"] if frame.get("language") == "python")
    files = {(Path(frame["file"]), frame["line"]) for frame in frames}
    return [path.read_text().splitlines()[line - 1].strip() for path, line in files if path.is_file()]


@pytest.mark.parametrize(
    "name", ["elementwise", "reduction", "product", "linear", "convolution", "triton", "reused_block", "cupy"]
)
def test_a_race_is_reported_at_its_python_line(name):
    for finding in races_of(name).findings:
        assert any(line.endswith(f"# {name}") for line in python_lines(finding))


def test_the_race_in_the_offloaded_cache_of_transformers_needs_no_delay():
    """It is in transformers 5.17.0."""
    result = races_of("offloaded_cache")
    lines = [line for finding in result.findings for line in python_lines(finding)]
    assert re.search(r"#\d+ \S*prefetch +\S*cache_utils.py:\d+", result.stderr)
    assert "self.keys = self.keys.to(self.device, non_blocking=True)" in lines
