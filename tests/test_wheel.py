"""pip's two ways to install xpusan, and the wheel on the oldest glibc that it serves."""

import os
import re

import pytest
from support import BUILD, CASES, ROOT, compile_program, conda_prefix, names_line, run, sanitize
from test_cases import Case, check_bug, check_fixed, plain_cases
from test_packaging import APP, succeed

pytestmark = pytest.mark.full
FOLDER = ROOT / "tests/programs/platforms"
LICENCES = "share/doc/xpusan/carried-libraries.txt"


def install(folder, what):
    succeed(["/usr/bin/python3", "-m", "venv", "--system-site-packages", "--without-pip", folder])
    succeed(["pip", "--python", folder / "bin/python", "install", "-q", what], cwd=folder, timeout=3000)
    return folder


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    conda_prefix("manylinux")
    folder = tmp_path_factory.mktemp("wheel")
    wheel = succeed(["flock", BUILD, ROOT / "scripts/make-wheel", folder], timeout=3000).splitlines()[-1]
    assert wheel.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    return install(folder / "venv", wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    return install(tmp_path_factory.mktemp("git") / "venv", f"git+{ROOT.as_uri()}")


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_pip_gives_the_commands_the_headers_and_the_plugin(way, request, tmp_path):
    venv = request.getfixturevalue(way)
    (tmp_path / "app.c").write_text(APP % ("#include <xgraph.h>\n#include <xpusan.h>", ""))
    succeed(["gcc", "-g", f"-I{venv}/include", "app.c", "-lOpenCL"], cwd=tmp_path)
    done = run([venv / "bin/xpusan", "./a.out"], cwd=tmp_path)
    assert done.returncode == 66 and "app.c:8 in load" in done.stderr and "#1 main" in done.stderr, done.stderr
    assert "best_ms=" in succeed([venv / "bin/xpusan", venv / "bin/xgraph", "run", "--repeat", 1])

    (tmp_path / "test_app.py").write_text("import os\ndef test_app():\n    os.system('./a.out')\n")
    done = run([venv / "bin/python", "-m", "pytest", "--xpusan", "test_app.py"], cwd=tmp_path)
    assert done.returncode == 66 and "test: test_app.py::test_app" in done.stderr, done.stdout + done.stderr


def test_the_wheel_needs_only_glibc_2_28_and_shows_its_libraries_to_nobody(from_wheel):
    carried = {path.name for path in (from_wheel / "lib/xpusan").iterdir()} | {"libxgraph.so"}
    own = [from_wheel / name for name in ("bin/xpusan", "bin/xgraph", "lib/libxpusan.so", "lib/libxgraph.so")]
    for path in [*own, *(from_wheel / "lib/xpusan").iterdir()]:
        headers = succeed(["objdump", "-p", path])
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 28, path
        for name in set(re.findall(r"NEEDED +(\S+)", headers)) - (set() if path.name.startswith("libx") else carried):
            assert re.match(r"(libc|libm|libdl|librt|libpthread|ld-linux-x86-64)\.so", name), path
    probe = "import ctypes; ctypes.CDLL('libz.so.1'); print(open('/proc/self/maps').read())"
    maps = succeed([from_wheel / "bin/xpusan", "/usr/bin/python3", "-c", probe])
    assert {name.split(".")[0] for name in re.findall(r"lib/xpusan/(\S+)", maps)} == {"libunwind", "libunwind-x86_64"}


def test_each_carried_library_comes_with_the_text_of_its_licence(from_wheel):
    entries = re.split("^==== .* of conda-forge: .*", (from_wheel / LICENCES).read_text(), flags=re.M)[1:]
    assert len(entries) == len(list((from_wheel / "lib/xpusan").iterdir()))
    assert all(len(entry) > 500 for entry in entries)


def test_the_wheel_builds_the_helper_of_kernels_for_the_machines_llvm_or_says_how_to_get_one(from_wheel, tmp_path):
    launcher, env = from_wheel / "bin/xpusan", {"XDG_CACHE_HOME": tmp_path}
    assert "apt install clang llvm-dev" in run([launcher, "doctor"], env={**env, "PATH": tmp_path}).stdout
    assert "--kernels uses LLVM" in run([launcher, "doctor"], env=env, timeout=600).stdout
    case = Case(min(CASES.glob("kernels/out-of-bounds__*.c")))
    check_bug(case, [case.build(tmp_path)], lambda *words: sanitize(*words, env=env, launcher=launcher))


class OldGlibc:
    """Builds programs that run on glibc 2.28 with conda-forge's PoCL, and runs them under the wheel's command."""

    def __init__(self, venv):
        root = conda_prefix("manylinux") / "x86_64-conda-linux-gnu/sysroot"
        pocl = conda_prefix("spirv")
        loader, folders = root / "lib64/ld-linux-x86-64.so.2", f"{root}/lib64:{pocl}/lib"
        self.flags = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
        self.flags += [f"-L{pocl}/lib", "-idirafter", "/usr/include", "-Wl,--no-as-needed", "-ldl", "-lpthread"]
        self.flags += [f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath,{folders}"]
        self.env = {"OCL_ICD_VENDORS": pocl / "etc/OpenCL/vendors", "PATH": f"{pocl}/bin:{os.environ['PATH']}"}
        self.launcher = venv / "bin/xpusan"

    def sanitize(self, command, *options):
        return sanitize(command, *options, env=self.env, launcher=self.launcher)


@pytest.fixture(scope="module")
def old(from_wheel):
    return OldGlibc(from_wheel)


@pytest.mark.parametrize("case", [case for case in plain_cases() if case.values[0].source.suffix == ".c"])
def test_the_cases_pass_on_glibc_2_28(old, case, tmp_path):
    if case.source.stem == "double-lock__destructor_callback":  # this PoCL calls back on a thread of its own
        case.says |= {"expect": "callback-lock", "severity": "warning"}
    binary = compile_program(case.source, tmp_path, *old.flags, "-lOpenCL")
    check_bug(case, [binary], old.sanitize)
    check_fixed(case, [binary], old.sanitize)


def test_on_glibc_2_28_a_stack_passes_a_signal_and_newer_functions_stay_absent(old, tmp_path):
    source = FOLDER / "frames.c"
    finding = old.sanitize([compile_program(source, tmp_path, *old.flags)]).only("bad-unlock")
    assert all(names_line(finding, source, mark) for mark in ("HANDLER", "LEAF", "MIDDLE", "MAIN"))
    result = old.sanitize([compile_program(FOLDER / "newer_functions.c", tmp_path, *old.flags)])
    assert (result.status, result.stdout) == (0, "")
