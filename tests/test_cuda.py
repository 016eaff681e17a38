"""The CUDA adapter, on the test driver and on a GPU where there is one. tests/programs/cuda/scenario.h has the rules."""

import functools
import re

import pytest
from cuda_support import PROGRAMS, TEST_DRIVER_ENV, compile_cuda, header_folder, need_gpu
from support import PRELOAD, ROOT, compile_program, names_line, run, sanitize

WARNINGS = {"wait_under_a_host_functions_lock", "too_many_threads", "call_in_a_forked_child"}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    return functools.cache(lambda name: compile_cuda(PROGRAMS / f"{name}.c", folder))


def scenarios():
    for program in ("order", "memory", "lifetime", "graphs"):
        text = (PROGRAMS / f"{program}.c").read_text()
        for mark, name, kind in re.findall(r'^(\w+ )?(?:FAULTY|CORRECT)\((\w+)(?:, "(.*)")?\)', text, re.M):
            for driver in ["test_driver"] if mark == "ONLY_HERE " else ["test_driver", "gpu"]:
                options = ["--deep"] if mark == "DEEP " else []
                yield pytest.param(program, name, kind, options, driver, id=f"{name}-{driver}")


@pytest.mark.parametrize(("program", "name", "kind", "options", "driver"), list(scenarios()))
def test_a_fault_is_found_at_its_line_and_a_correct_program_is_clean(built, program, name, kind, options, driver):
    if driver == "gpu":
        need_gpu()
    env = TEST_DRIVER_ENV if driver == "test_driver" else {}
    for mode in ([], ["--deep"]):
        sanitize([built(program), name, "fixed"], *mode, env=env).assert_clean()
    if kind:
        result = sanitize([built(program), name, "bug"], *options, env=env)
        finding = result.only(kind, "warning" if name in WARNINGS else "error")
        assert names_line(finding, PROGRAMS / f"{program}.c", name), result.stderr
        assert (finding["api"], "failed:" in result.stderr) == ("cuda", False), result.stderr
