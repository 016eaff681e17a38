"""What a CUDA launch touches: parameters, pools' blocks, cuBLAS and cuDNN. It needs nvcc, and no GPU."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from cuda_support import TEST_DRIVER_ENV, compile_cuda
from support import ROOT, compile_program, lacks_package, names_line, run, sanitize

PROGRAMS = ROOT / "tests/programs/frameworks"
SOURCE = PROGRAMS / "launches.c"
SCENARIOS = re.findall(r'^(FAULTY|CORRECT|NOTED)\((\w+)(?:, "(.*)")?\)', SOURCE.read_text(), re.M)

pytestmark = pytest.mark.usefixtures("nvcc")


def build_stand_ins(folder, version, library="libcublas"):
    name = f"{library}.so.{version}"
    flags = ["-shared", "-fPIC", f"-DVERSION={version}", f"-DIS_{library.upper()}", f"-Wl,-soname,{name}"]
    return compile_cuda(PROGRAMS / "stand_ins.c", folder, *flags).rename(folder / name)


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launches")
    env = {**TEST_DRIVER_ENV, "KERNELS": folder / "kernels.ptx"}
    assert run(["nvcc", "-ptx", PROGRAMS / "kernels.cu", "-o", env["KERNELS"]]).returncode == 0
    libraries = [build_stand_ins(folder, 13), build_stand_ins(folder, 13, "libc10")]
    program = compile_cuda(SOURCE, folder, *libraries, f"-Wl,-rpath,{folder}")
    return lambda name, variant: sanitize([program, name, variant], env=env)


@pytest.mark.parametrize(("sort", "name", "expected"), SCENARIOS, ids=[name for _, name, _ in SCENARIOS])
def test_a_fault_is_found_at_its_line_and_a_correct_program_is_clean(play, sort, name, expected):
    fixed = play(name, "fixed")
    fixed.assert_clean()
    if sort == "FAULTY":
        result = play(name, "bug")
        assert names_line(result.only(*expected.split()), SOURCE, name), result.stderr
    else:
        assert len(fixed.report["unchecked"]) == (sort == "NOTED"), fixed.stderr


def test_a_report_names_the_argument_or_the_library_call(play):
    assert "argument 0 (the pointer at byte 24) of kernel in_structure" in play("in_a_structure", "bug").stderr
    assert "cublasSgemm_v2 writes bytes 28 to 31" in play("products_that_share_rows", "bug").stderr


def test_each_caller_reaches_the_version_of_cublas_that_it_is_linked_to(tmp_path):
    for version in (12, 13):
        source = tmp_path / f"caller{version}.c"
        source.write_text("int cublasSscal_v2(); int version(void) { return cublasSscal_v2(0L, 0, 0L, 0L, 0); }")
        compile_program(
            source, tmp_path, "-shared", "-fPIC", build_stand_ins(tmp_path, version), f"-Wl,-rpath,{tmp_path}"
        )
    script = "import ctypes; print([ctypes.CDLL(f'./caller{n}').version() for n in (12, 13, 12)])"
    assert sanitize([sys.executable, "-c", script], env=TEST_DRIVER_ENV, cwd=tmp_path).stdout == "[12, 13, 12]\n"


def sorts(parameters):
    """How each is passed."""
    return [
        re.sub(r"^\s*(double|float) \w+\s*$|.*", r"\1", each, count=1, flags=re.S) for each in parameters.split(",")
    ]


@pytest.mark.parametrize(("rows", "headers"), [("cublas", ["cublas_v2.h", "cublasLt.h"]), ("cudnn", ["cudnn.h"])])
def test_the_rows_take_the_parameters_that_the_headers_declare(rows, headers):
    folder = Path(shutil.which("nvcc")).resolve().parents[1] / "include"
    if not (folder / headers[0]).exists():
        lacks_package(f"{folder} has no {headers[0]}")
    declared = run(["g++", "-E", "-P", "-xc++", f"-I{folder}", *(f"-include{name}" for name in headers), "-"]).stdout
    wrapped = run(["gcc", "-E", "-P", "-D_GNU_SOURCE", f"-I{ROOT}", ROOT / f"interpose/cuda/{rows}.c"]).stdout
    ours = {name: sorts(parameters) for name, parameters in re.findall(r"static int wrap_(\w+)\(([^)]*)\);", wrapped)}
    theirs = {
        name: sorts(parameters)
        for name, parameters in re.findall(r"\b(cu\w+)\s*\(([^)]*)\);", declared)
        if name in ours and re.search(r"\w[ *]+\w", parameters.split(",")[0])
    }
    assert len(ours) > 10 and ours == theirs
