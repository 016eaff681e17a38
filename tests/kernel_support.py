"""What the tests of --kernels share."""

import functools
import tempfile

import pytest
from support import ROOT, compile_program, conda_prefix

KERNELS = ROOT / "tests/programs/kernels"
FOLDER = tempfile.TemporaryDirectory()
DRIVERS = ["pocl", pytest.param("pocl7", marks=pytest.mark.full), pytest.param("intel", marks=pytest.mark.full)]


def driver_env(name):
    if name == "pocl":
        return {}
    prefix = conda_prefix("sycl" if name == "intel" else "spirv")
    return {"OCL_ICD_VENDORS": prefix / "etc/OpenCL/vendors"} | (
        {"LD_LIBRARY_PATH": prefix / "lib"} if name == "intel" else {}
    )


@functools.cache
def program(name):
    return compile_program(KERNELS / f"{name}.c", FOLDER.name, "-lOpenCL")


def kernel_places(result):
    """The kind of each finding, and the lines of its stacks in the kernel."""
    return [
        (
            finding["kind"],
            [
                stack["frames"][0]["line"]
                for stack in finding["stacks"]
                if stack["frames"][0].get("language") == "kernel"
            ],
        )
        for finding in result.findings
    ]


def assert_found(result, expected):
    """Each finding names one of the expected lines, and each of those is named."""
    named = [{(kind, line) for line in lines} & set(expected) for kind, lines in kernel_places(result)]
    assert all(named) and set().union(*named) == set(expected), result.stderr


def notes(result):
    return [note["message"] for note in result.report["unchecked"]]
