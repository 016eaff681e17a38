"""The aarch64 build, under qemu-user, on Debian's arm64 PoCL. The launcher is the host's: logs are the same on both."""

import functools
import re
import shutil

import pytest
from support import BUILD, CASES, ROOT, compile_program, names_line, run, sanitize, unpacked_root
from test_cases import Case, check_bug, check_fixed, plain_cases
from test_described import CORRECT, FAULTY, SCENARIOS, build_library, check_scenario
from test_packaging import succeed

pytestmark = pytest.mark.full
FOLDER = ROOT / "tests/programs/platforms"
CROSS = BUILD / "aarch64"


def cross_build(*targets):
    succeed(["flock", BUILD, ROOT / "scripts/make-aarch64", *targets], timeout=3000)


class Emulator:
    def __init__(self, folder, root="arm64"):
        self.root = unpacked_root(root)
        self.unhooked = compile_program(FOLDER / "unhooked.c", folder)
        self.qemu = [shutil.which("qemu-aarch64"), "-cpu", "neoverse-n1", "-L", self.root]
        self.libraries = self.root / "usr/lib/aarch64-linux-gnu"
        # PoCL links each kernel with `ld`, which is a program of the host here.
        (folder / "ld").write_text(f'#!/bin/sh\nexec aarch64-linux-gnu-ld --sysroot={self.root} "$@"\n')
        (folder / "ld").chmod(0o755)
        self.env = {
            "OCL_ICD_VENDORS": self.root / "etc/OpenCL/vendors",
            "COMPILER_PATH": folder,
            "LIBRARY_PATH": f"{self.libraries}:{self.root}/usr/lib/gcc/aarch64-linux-gnu/12",
            "POCL_CACHE_DIR": CROSS / "pocl-cache",
        }

    def compile(self, source, folder, *flags):
        compiler = "aarch64-linux-gnu-" + ("g++" if source.suffix == ".cpp" else "gcc")
        found = ["-idirafter", self.root / "usr/include", f"-L{self.libraries}", f"-Wl,--sysroot={self.root}"]
        return compile_program(source, folder, *found, *flags, compiler=compiler)

    def sanitize(self, command, *options, page_bytes=4096):
        preload = ["-p", page_bytes, "-E", f"LD_PRELOAD={CROSS}/lib/libxpusan.so,LD_LIBRARY_PATH={self.libraries}"]
        return sanitize([self.unhooked, *self.qemu, *preload, *command], *options, env=self.env, timeout=300)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    emulator = Emulator(tmp_path_factory.mktemp("emulator"))
    cross_build("lib/libxpusan.so")
    return emulator


@pytest.mark.parametrize("case", plain_cases())
def test_the_cases_pass(arm, case, tmp_path):
    binary = arm.compile(case.source, tmp_path, "-lOpenCL")
    check_bug(case, [binary], arm.sanitize)
    check_fixed(case, [binary], arm.sanitize)


@pytest.mark.parametrize("page_bytes", [4096, 16384, 65536])
def test_a_stack_passes_a_signal_with_any_page_size(arm, page_bytes, tmp_path):
    source = FOLDER / "frames.c"
    finding = arm.sanitize([arm.compile(source, tmp_path, "-O2")], page_bytes=page_bytes).only("bad-unlock")
    assert all(names_line(finding, source, mark) for mark in ("HANDLER", "LEAF", "MIDDLE", "MAIN"))


# The first has a destination of 64 KB, which must hold a whole page.
@pytest.mark.parametrize(
    ("name", "page_bytes"), [("host-race__result_read_early", 16384), ("out-of-bounds__rounded_global_size", 65536)]
)
def test_deep_works_with_larger_pages(arm, name, page_bytes, tmp_path):
    case, launch = Case(CASES / f"{name}.c"), functools.partial(arm.sanitize, page_bytes=page_bytes)
    binary = arm.compile(case.source, tmp_path, "-lOpenCL")
    check_bug(case, [binary], launch)
    check_fixed(case, [binary], launch)


def test_the_command_reads_a_saved_run(arm):
    cross_build("bin/xpusan")
    words = ["report", ROOT / "tests/released/0.1.0/runs"]
    native, emulated = run([BUILD / "bin/xpusan", *words]), run([*arm.qemu, CROSS / "bin/xpusan", *words])
    assert "queue-race" in native.stdout + native.stderr
    assert (emulated.returncode, emulated.stdout, emulated.stderr) == (native.returncode, native.stdout, native.stderr)


def test_xgraphs_kernels_for_neon_pass_their_unit_tests(arm):
    cross_build("tests/unit/xgraph_kernels")
    assert re.search(
        r"100%: Checks: [1-9]", succeed([*arm.qemu, CROSS / "tests/unit/xgraph_kernels"], env={"CK_DEFAULT_TIMEOUT": 0})
    )


def test_described_calls_of_any_signature_are_checked(arm, tmp_path):
    program = arm.compile(SCENARIOS, tmp_path, "-O2", *build_library(tmp_path, arm.compile))
    for name in [*CORRECT, *FAULTY]:
        check_scenario(program, name, arm.sanitize)


def test_arm_compute_library_changes_the_tensor_info_that_it_borrowed(arm, tmp_path):
    debian_13 = Emulator(tmp_path, "arm-compute")
    source = SCENARIOS.with_name("acl_soft_init.cpp")
    headers = ["-idirafter", debian_13.root / "usr/include/aarch64-linux-gnu"]
    program = debian_13.compile(source, tmp_path, *headers, "-larm_compute", "-Wl,--allow-shlib-undefined")
    finding = debian_13.sanitize([program, "bug"], "--describe", "arm-compute").only("external-mutation")
    assert names_line(finding, source, "HERE") and "byte 152 from 01 to 00" in finding["message"]
    fixed = debian_13.sanitize([program, "fixed"], "--describe", "arm-compute")
    assert (fixed.status, fixed.kinds, fixed.report["unchecked"]) == (0, [], [])
