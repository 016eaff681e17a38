"""NVIDIA's header, the CUDA test driver, and programs that are built against the two."""

import functools
import shutil

import pytest
from support import BUILD, ROOT, TOOLS, compile_program, run

PROGRAMS = ROOT / "tests/programs/cuda"
DRIVER_FOLDER = BUILD / "tests/cuda"


def header_folder():
    """Where scripts/setup has put cuda.h."""
    return next(TOOLS.glob("venv/lib/*/site-packages/nvidia/cu13/include"))


def compile_cuda(source, folder, *flags):
    """Builds a program of the driver API. It runs on the test driver with TEST_DRIVER_ENV, and else on the GPU's."""
    return compile_program(source, folder, f"-I{header_folder()}", *flags, f"-L{DRIVER_FOLDER}", "-l:libcuda.so.1")


TEST_DRIVER_ENV = {"LD_LIBRARY_PATH": DRIVER_FOLDER}


@functools.cache
def has_gpu():
    return bool(shutil.which("nvidia-smi")) and "GPU 0" in run(["nvidia-smi", "-L"]).stdout


def need_gpu():
    if not has_gpu():
        pytest.skip("there is no NVIDIA GPU")
