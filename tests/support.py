"""Paths and helpers that all tests share."""

import json
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
XPUSAN = BUILD / "bin/xpusan"
PRELOAD = BUILD / "lib/libxpusan.so"
RUSTICL = {"OCL_ICD_VENDORS": "rusticl.icd", "RUSTICL_ENABLE": "llvmpipe", "LP_CL": 1}
CASES = ROOT / "tests/cases"
TOOLS = Path(os.environ.get("XPUSAN_TOOLS", Path.home() / ".cache/xpusan-tools"))


def lacks_package(reason):
    """Skips the test. In CI it fails it, as nobody there would notice the skip."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def unpacked_root(name):
    """A folder of scripts/packages/*.roots."""
    if not (TOOLS / name / ".packages").exists():
        lacks_package(f"Debian's packages for '{name}' are missing: `scripts/setup full` unpacks them, on Debian")
    return TOOLS / name


def conda_prefix(name):
    """An environment of scripts/packages/*.conda."""
    if not (TOOLS / name / ".packages").exists():
        lacks_package(f"the conda-forge environment '{name}' is missing: scripts/setup needs micromamba on PATH")
    return TOOLS / name


def run(command, env=None, timeout=120, stdin="", cwd=None):
    """Runs a command to its end. On a time-out, its whole process group is killed."""
    # Findings would otherwise carry the name of the test that calls this, and a pytest would take itself for a worker.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    with subprocess.Popen(
        [str(word) for word in command],
        env={**inherited, **{name: str(value) for name, value in (env or {}).items()}},
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="backslashreplace",
        start_new_session=True,
    ) as child:
        try:
            out, err = child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            pytest.fail(f"{command} still ran after {timeout} s:\n{child.communicate()[1]}")
    return subprocess.CompletedProcess(command, child.returncode, out, err)


def compile_program(source, folder, *flags, compiler=None):
    """Builds a C or C++ test program, with debug information, into `folder`."""
    source = Path(source)
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    binary = Path(folder) / source.stem
    includes = [f"-I{CASES}", f"-I{BUILD}/include"]
    done = run([compiler, "-g", "-O1", "-pthread", *includes, source, *flags, "-o", binary], timeout=300)
    assert done.returncode == 0, done.stderr
    return binary


def marked_line(source, mark):
    """The number of the one line of `source` that holds the comment /* mark */, or ends in # mark."""
    pattern = rf"/\* {re.escape(mark)} \*/|  # {re.escape(mark)}$"
    lines = [n for n, line in enumerate(Path(source).read_text().splitlines(), 1) if re.search(pattern, line)]
    assert len(lines) == 1, f"{source} has {len(lines)} lines marked {mark}"
    return lines[0]


def names_line(finding, source, mark, role=None):
    """Whether one of the finding's stacks passes through the statement that ends on a marked line."""
    lines = Path(source).read_text().splitlines()
    first = last = marked_line(source, mark)
    while first > 1 and lines[first - 2].endswith((",", "(", "=")):
        first -= 1
    places = [(Path(source).name, line) for line in range(first, last + 1)]
    return any(
        (Path(frame.get("file", "")).name, frame.get("line")) in places
        for stack in finding["stacks"]
        if role in (None, stack["role"])
        for frame in stack["frames"]
    )


@dataclass
class Sanitized:
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def kinds(self):
        return sorted((finding["kind"], finding["severity"]) for finding in self.findings)

    def only(self, kind, severity="error"):
        assert self.kinds == [(kind, severity)], self.stderr
        return self.findings[0]

    def assert_clean(self):
        assert (self.status, self.kinds) == (0, []), self.stderr


def sanitize(command, *options, launcher=XPUSAN, **run_options):
    """Runs a command under the launcher and reads its JSON report."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        done = run([launcher, *options, "--json", report, "--", *command], **run_options)
        assert report.exists(), done.stderr
        return Sanitized(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()))


ZE_TEST_DRIVER = BUILD / "lib/libze_test_driver.so"
ZE_LOADERS = ("system", "conda")
SYCL_ADAPTERS = ("legacy", "v2")


def level_zero_env(loader="system", spirv=False):
    """Variables that run a program on the Level Zero test driver, under one of ZE_LOADERS. Modules need `spirv`."""
    assert loader in ZE_LOADERS
    env = {"ZE_ENABLE_ALT_DRIVERS": ZE_TEST_DRIVER}
    if loader == "conda":
        env["LD_LIBRARY_PATH"] = conda_prefix("level-zero") / "lib"
    if spirv:
        env["OCL_ICD_VENDORS"] = conda_prefix("spirv") / "etc/OpenCL/vendors"
    return env


def llvm_tool(name):
    """clang or llvm-spirv, in the version that the build uses."""
    return f"{name}-{run([ROOT / 'scripts/llvm-version']).stdout.strip()}"


def compile_spirv(source, folder, optimization="-O2"):
    """Builds OpenCL C into a SPIR-V file in `folder`."""
    bitcode = Path(folder) / f"{Path(source).stem}.bc"
    module = bitcode.with_suffix(".spv")
    flags = ["-c", "-target", "spir64", "-cl-std=CL2.0", optimization]
    for command in (
        [llvm_tool("clang"), *flags, "-fno-discard-value-names", "-emit-llvm", source, "-o", bitcode],
        [llvm_tool("llvm-spirv"), bitcode, "-o", module],
    ):
        done = run(command)
        assert done.returncode == 0, done.stderr
    return module


def compile_sycl(source, folder, *flags):
    prefix = conda_prefix("sycl")
    return compile_program(source, folder, "-fsycl", f"-Wl,-rpath,{prefix}/lib", *flags, compiler=prefix / "bin/icpx")


def sycl_env(adapter):
    """Variables that run a SYCL program on the test driver through one of SYCL_ADAPTERS, or on Intel's "opencl"."""
    prefix = conda_prefix("sycl")
    env = {"OCL_ICD_VENDORS": prefix / "etc/OpenCL/vendors", "LD_LIBRARY_PATH": prefix / "lib"}
    if adapter == "opencl":
        return {**env, "ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
    return {
        **env,
        "LD_LIBRARY_PATH": f"{prefix}/lib:{conda_prefix('level-zero')}/lib",
        "ZE_ENABLE_ALT_DRIVERS": ZE_TEST_DRIVER,
        "ONEAPI_DEVICE_SELECTOR": "level_zero:gpu",
        "UR_LOADER_USE_LEVEL_ZERO_V2": SYCL_ADAPTERS.index(adapter),
    }


def tool(name):
    """A program that scripts/setup installs into the tests' own Python environment."""
    return TOOLS / "venv/bin" / name


def leak_table(text):
    """A table of create and destroy calls, from any tool: for each destroyer, what made its objects and the leak."""
    table, made = {}, {}
    for line in text.splitlines():
        row = re.match(r" *(ze\w+) = (\d+) *(?:\||\\---> *(ze\w+) = )", line)
        if row and int(row[2]):
            made[row[1]] = int(row[2])
        if row and row[3]:
            table[row[3]], made = {"made": made, "leak": 0}, {}
        if leak := re.search(r"---> LEAK = (-?\d+)", line):
            table[next(reversed(table))]["leak"] = int(leak[1])
    return {destroyer: row for destroyer, row in table.items() if row["made"]}
