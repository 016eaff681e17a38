"""Python frames: on each CPython, from every kind of place, and when Python is in no state to be read."""

import importlib.util
import json
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import CASES, ROOT, XPUSAN, compile_program, conda_prefix, marked_line, run, sanitize

PROGRAMS = ROOT / "tests/programs/python"
DEBIANS = "/usr/bin/python3"
VERSIONS = [
    "3.9",
    "3.10",
    "3.11",
    "3.12",
    "3.13",
    "3.14",
    "3.14t",
    "3.15",
    pytest.param("3.13t", marks=pytest.mark.full),
]
ENV = {"PYTHONPATH": PROGRAMS, "PYTHONDONTWRITEBYTECODE": 1}
LEAK = "from binding import *\ndef leak():\n    create(context, None)\n"

on_each_version = pytest.mark.parametrize("version", VERSIONS)


def python(version):
    return conda_prefix(f"python{version}") / "bin/python"


def line_of(source, comment):
    (line,) = [n for n, text in enumerate(source.read_text().splitlines(), 1) if text.endswith(f"# {comment}")]
    return line


def frames_of(finding):
    return finding["stacks"][0]["frames"]


def python_functions(finding):
    return [frame["function"] for frame in frames_of(finding) if frame.get("language") == "python"]


def places(result):
    """Where the findings are, less the context that binding.py keeps."""
    found = [finding.get("location", {}) for finding in result.findings if "cl_context" not in finding["message"]]
    return sorted((Path(place["file"]).name, place["line"]) if place else () for place in found)


def check_case(source, interpreter):
    kind = re.search(r"^# expect: (.*)", source.read_text(), re.M)[1]
    bug = sanitize([interpreter, "-B", source, "bug"])
    finding, line = bug.only(kind), line_of(source, "HERE")
    assert bug.status != 0 and places(bug) == [(source.name, line)]
    assert "+0x" not in bug.stderr
    assert re.search(rf"> #\d+ \w+  \S*{source.name}:{line}\n +{line} \| .*# HERE", bug.stderr)
    for options in [], ["--deep"]:
        sanitize([interpreter, "-B", source, "fixed"], *options).assert_clean()
    return finding, bug.stderr


@pytest.mark.parametrize("source", sorted((CASES / "python").glob("*__*.py")), ids=lambda source: source.stem)
def test_a_case_is_found_at_its_own_line_and_the_fix_is_clean(source):
    check_case(source, DEBIANS)


@on_each_version
def test_a_leak_through_ctypes_is_the_scripts_own(version):
    finding, text = check_case(CASES / "python/handle-leak__python_ctypes.py", python(version))
    assert finding["message"].startswith("20 cl_event") and "library" not in finding
    assert not re.search(r"ffi|callproc|PyEval|frames in", text)


@on_each_version
def test_the_layout_is_that_of_the_headers(version, tmp_path):
    include = conda_prefix(f"python{version}") / f"include/python{version}"
    sources = [ROOT / "interpose/python/layout.c"]
    done = run([compile_program(PROGRAMS / "layout.c", tmp_path, f"-I{ROOT}", f"-I{include}", *sources)])
    assert done.returncode == 0, f"the row should be {done.stdout}"


@on_each_version
def test_each_kind_of_place_has_its_line_and_its_callers(version):
    source = PROGRAMS / "places.py"
    result = sanitize([python(version), source], env=ENV)
    marks = [
        (n, re.search(r"None\)  # (\w+) ?(\d*)$", line)) for n, line in enumerate(source.read_text().splitlines(), 1)
    ]
    leaks = [finding for finding in result.findings if "cl_event" in finding["message"]]
    found = sorted((leak["location"]["line"], leak["location"]["function"], leak["count"]) for leak in leaks)
    assert found == [(n, mark[1], int(mark[2] or 1)) for n, mark in marks if mark], result.stderr
    assert all(leak["message"].startswith(f"{leak['count']} ") for leak in leaks)
    by_function = {leak["location"]["function"]: leak for leak in leaks}
    assert python_functions(by_function["generator"]) == ["generator", "delegating", "<module>"]
    assert python_functions(by_function["deep"]) == ["deep"] * 128
    names = [frame.get("function", "") for frame in frames_of(by_function["called_from_c"])]
    assert [name for name in names if name in ("called_from_c", "qsort_r", "sorting")] == [
        "called_from_c",
        "qsort_r",
        "sorting",
    ]
    assert "threading.py" not in result.stderr
    assert not result.report["unchecked"]


def test_an_unknown_version_gives_native_frames_and_a_note():
    result = sanitize([python("3.8"), "-B", CASES / "python/handle-leak__python_ctypes.py", "bug"])
    finding = result.only("handle-leak")
    assert frames_of(finding) and not python_functions(finding)
    assert "library" not in finding and "location" not in finding and "  > " not in result.stderr
    assert "no Python frames: xpusan does not know this build of Python 3.8" in result.stderr


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14"])
def test_a_shared_python_that_is_opened_late_stands_inside_its_host(version, tmp_path):
    prefix, source = conda_prefix(f"python{version}"), PROGRAMS / "embeds.c"
    command = [compile_program(source, tmp_path), prefix / f"lib/libpython{version}.so.1.0", LEAK + "leak()"]
    result = sanitize(command, env={**ENV, "PYTHONHOME": prefix})
    assert places(result) == [("<string>", 3)]
    shown = re.findall(r"#\d+ (\S+)  \S+:(\d+)", result.stderr.split("SUMMARY")[0])
    assert shown == [("leak", "3"), ("<module>", "4"), ("main", str(marked_line(source, "RUN")))]


def in_cells(first, second):
    return f"for text, name in ({LEAK!r}, {first!r}), ('leak()', {second!r}): exec(compile(text, name, 'exec'))"


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["-c", LEAK + "leak()"], "<string>"),
        (["-c", LEAK + "import threading; threading.Thread(target=leak).start()"], "<string>"),
        (["-"], "<stdin>"),
        (["-c", in_cells("<ipython-input-1-4f2a>", "<ipython-input-2-77c0>")], "<ipython-input-1-4f2a>"),
        (["-c", in_cells("<block 9>", "<block 10>")], "<block 9>"),
        (["-c", in_cells("/tmp/ipykernel_7/1234.py", "/tmp/ipykernel_7/99.py")], "1234.py"),
    ],
    ids=["command", "thread", "stdin", "ipython", "numbered", "jupyter"],
)
def test_code_with_no_file_keeps_its_name(words, name):
    assert places(sanitize([DEBIANS, *words], env=ENV, stdin=LEAK + "leak()")) == [(name, 3)]


def lines_by_role(finding):
    return {
        stack["role"]: next(frame["line"] for frame in stack["frames"] if frame.get("file") == "<string>")
        for stack in finding["stacks"]
    }


def test_a_retain_has_its_line():
    script = """from binding import *
event = c_void_p(create(context, None))
for _ in range(3): cl.clRetainEvent(event)
for _ in range(3): release(event)"""
    leak = sanitize([DEBIANS, "-c", script], env=ENV).findings[0]
    assert lines_by_role(leak) == {"created": 2, "retained": 3, "released": 4}


def test_a_kernel_argument_has_the_line_that_gave_it_its_value():
    script = """from pipeline import *
first, second = new_buffer(0), new_buffer(0)
for _ in range(3): twice.set_args(first, first)
twice.set_arg(1, second)
del second
cl.enqueue_nd_range_kernel(work, twice, (N,), None).wait()"""
    env = {**ENV, "PYTHONPATH": CASES / "python", "PYOPENCL_NO_CACHE": 1}
    finding = sanitize([DEBIANS, "-c", script], env=env).only("use-after-release")
    assert sorted(lines_by_role(finding).values()) == [2, 4, 5, 6]


def test_a_package_is_not_the_users_code_and_owns_its_leak(tmp_path):
    package = tmp_path / "site-packages/gpukit"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(LEAK)
    (tmp_path / "app.py").write_text("import gpukit\ngpukit.leak()\n")
    result = sanitize([DEBIANS, "app.py"], env={**ENV, "PYTHONPATH": f"{PROGRAMS}:{package.parent}"}, cwd=tmp_path)
    assert places(result) == [("app.py", 2)]
    assert result.findings[-1]["library"] == "gpukit" and "leak  gpukit/__init__.py:3" in result.stderr


def test_the_standard_library_is_known_wherever_it_is(tmp_path):
    library = Path(run([DEBIANS, "-c", "import os; print(os.__file__)"]).stdout.strip()).parent
    for name in "os.py", "encodings/__init__.py", "sched.py":
        (tmp_path / "lib" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library / name, tmp_path / "lib" / name)
    script = f"""from binding import *
import runpy
jobs = runpy.run_path("{tmp_path}/lib/sched.py")["scheduler"]()
jobs.enter(0, 0, create, (context, None))
jobs.run()"""
    assert places(sanitize([DEBIANS, "-c", script], env=ENV)) == [("<string>", 5)]


def test_cffi_is_neither_the_owner_nor_the_users_code():
    script = """from binding import context
import cffi
ffi = cffi.FFI()
ffi.cdef("void *clCreateUserEvent(size_t context, int *status);")
ffi.dlopen("libOpenCL.so.1").clCreateUserEvent(context.value, ffi.NULL)"""
    result = sanitize([sys.executable, "-c", script], env=ENV)
    assert places(result) == [("<string>", 5)] and "library" not in result.findings[0]


def debians_python(name):
    return run([DEBIANS, "-c", f"import sysconfig; print(sysconfig.get_config_var({name!r}))"]).stdout.strip()


@pytest.mark.full
@pytest.mark.parametrize("layer", ["pybind11", "nanobind"])
def test_a_binding_layer_in_the_users_tree_is_not_their_code(layer, tmp_path):
    source = PROGRAMS / "extension.cpp"
    flags = ["-shared", "-fPIC", "-std=c++17", f"-I{debians_python('INCLUDEPY')}", f"-I{tmp_path}/vendor", "-lOpenCL"]
    if layer == "pybind11":
        shutil.copytree("/usr/include/pybind11", tmp_path / "vendor/pybind11")
    else:
        copy = shutil.copytree(Path(importlib.util.find_spec(layer).origin).parent, tmp_path / "vendor/nb")
        flags += [f"-I{copy}/include", f"-I{copy}/ext/robin_map/include", copy / "src/nb_combined.cpp"]
    compile_program(source, tmp_path, *flags).rename(tmp_path / "extension.so")
    script = "import binding, extension; extension.leak(binding.context.value)"
    result = sanitize([DEBIANS, "-c", script], env=ENV, cwd=tmp_path)
    assert places(result) == [(source.name, marked_line(source, "LEAK"))]
    assert "library" not in result.findings[0] and "vendor" not in result.stderr


@pytest.mark.full
def test_jna_is_neither_the_owner_nor_the_users_code():
    result = sanitize(["java", "-cp", "/usr/share/java/jna.jar", PROGRAMS / "Leaks.java"])
    assert "library" not in result.only("handle-leak")
    assert "frames in JNA" in result.stderr and "  > " not in result.stderr


@pytest.mark.full
def test_a_python_that_is_linked_into_the_program_is_not_its_code(tmp_path):
    library = f"{debians_python('LIBPL')}/{debians_python('LIBRARY')}"
    program = compile_program(PROGRAMS / "linked.c", tmp_path, "-no-pie", "-rdynamic", library, "-lm", "-lz", "-lexpat")
    result = sanitize([program, LEAK + "leak()"], env={**ENV, "PYTHONHOME": "/usr"})
    assert places(result) == [("<string>", 3)] and "_Py" not in result.stderr


def test_a_saved_run_gives_the_same_report(tmp_path):
    source = CASES / "python/queue-race__python_upload.py"
    first = sanitize([DEBIANS, "-B", source, "bug"], "--save", tmp_path / "runs")
    again = run([XPUSAN, "report", "--json", tmp_path / "again.json", tmp_path / "runs"])
    assert json.loads((tmp_path / "again.json").read_text())["findings"] == first.findings
    assert re.findall(r".*(?:#\d|…).*", again.stdout + again.stderr) == re.findall(r".*(?:#\d|…).*", first.stderr)


HAZARDS = PROGRAMS / "hazards.py"


def hazard(version, scenario, *options, arguments=()):
    result = sanitize([python(version), HAZARDS, scenario, *arguments], "--exitcode", "0", *options, env=ENV)
    assert result.status == 0, result.stderr
    return result


def marked(*marks):
    return sorted((HAZARDS.name, line_of(HAZARDS, f"HERE {mark}")) for mark in marks)


@on_each_version
@pytest.mark.parametrize("scenario", ["no_python_state", "after_finalization"])
def test_a_call_with_no_python_state_has_native_frames(version, scenario):
    finding = hazard(version, scenario, "--leaks", "off").only("double-release")
    assert frames_of(finding) and not python_functions(finding)


@on_each_version
def test_a_destructor_has_its_line_during_finalization(version):
    assert places(hazard(version, "finalization")) == marked("finalization")


@on_each_version
def test_threads_may_call_and_free_code_while_python_forks(version):
    hazard(version, "fork", "--leaks", "off").assert_clean()


@on_each_version
def test_daemon_threads_may_call_while_python_ends(version, tmp_path):
    library = compile_program(PROGRAMS / "endless.c", tmp_path, "-shared", "-fPIC")
    hazard(version, "daemon_threads", "--leaks", "off", arguments=[library]).assert_clean()


@on_each_version
def test_a_forked_child_has_its_own_lines(version):
    assert places(hazard(version, "fork_and_leak", "--disable", "use-after-fork")) == marked(
        "fork_and_leak", "in child"
    )


@on_each_version
def test_a_subinterpreter_has_its_own_line_or_that_of_its_caller(version):
    is_read = int(version[2:].rstrip("t")) >= 12
    inside = [("<string>", 3)] if is_read else marked("subinterpreter")
    assert places(hazard(version, "subinterpreter")) == inside + marked("after subinterpreter")


@on_each_version
def test_code_at_the_address_of_freed_code_has_its_own_line(version):
    assert places(hazard(version, "reused_addresses")) == sorted((f"made{n}.py", 97 * n + 1) for n in range(1, 51))


def test_endless_generated_names_are_given_up_with_a_note():
    result = hazard("3.12", "endless_names")
    assert result.findings[0]["location"]["file"] == "<unnamed code>"
    assert "later ones are shown as <unnamed code>" in result.stderr


@pytest.mark.parametrize("version", ["3.9", "3.14t"])
def test_odd_names_and_missing_files_stay_text(version, tmp_path):
    outputs = [word for kind in ("junit", "html", "sarif") for word in (f"--{kind}", tmp_path / kind)]
    result = hazard(version, "odd_names", *outputs)
    names = Counter(finding["location"]["function"] for finding in result.findings)
    wanted = ["a\x1b[2J\n::error::b", "<script>&\"'", "caf\\xe9", "\ufffd", "x\ufffdy", "é" * 254, "", "<module>"]
    assert names == Counter(wanted)
    assert sum("source" in finding["location"] for finding in result.findings) == 1
    assert "\x1b" not in result.stderr and "\n::" not in result.stderr
    assert "<script>&" not in (tmp_path / "html").read_text()
    assert len(ElementTree.parse(tmp_path / "junit").findall(".//failure")) == len(wanted)
    assert len(json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"]) == len(wanted)
