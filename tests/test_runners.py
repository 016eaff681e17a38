"""Findings name their test under pytest and CTest, and `pytest --xpusan` fails that test."""

import json
import shutil
import sys
from xml.etree import ElementTree

import pytest
from support import BUILD, CASES, ROOT, XPUSAN, compile_program, run, sanitize

PLUGIN = BUILD / "lib/python3/dist-packages"
ENV = {"PYTHONPATH": f"{PLUGIN}:{CASES}/python:{ROOT}/tests/programs/python", "PYTHONDONTWRITEBYTECODE": 1}

RACES = """import numpy as np
import pyopencl as cl
from pipeline import N, new_buffer, twice, uploads, work

def test_correct():
    twice(work, (N,), None, new_buffer(0), new_buffer(0)).wait()
"""
RACE = """
def test_NAME():
    source = new_buffer(0)
    uploaded = cl.enqueue_copy(uploads, source, np.ones(N, np.int32), is_blocking=False)
    twice(work, (N,), None, source, new_buffer(0)).wait()
    uploaded.wait()
"""
IMPORTS = "import os, subprocess, sys, pytest\nfrom binding import cl, context, create, release, released_event\n"
CONFTEST = """from binding import cl, context
def pytest_unconfigure():
    cl.clReleaseContext(context)
"""


class Suite:
    def __init__(self, folder):
        self.folder = folder
        (folder / "pytest.ini").touch()

    def write(self, text):
        (self.folder / "test_gpu.py").write_text(text)

    def write_with_ctypes(self, text):
        (self.folder / "conftest.py").write_text(CONFTEST)
        self.write(IMPORTS + text)

    def run(self, *words, python=sys.executable, options="", env=None):
        """Sets `findings`, and `failures` as pytest's own JUnit file has them."""
        command = [python, "-m", "pytest", "--xpusan", "--junit-xml=pytest.xml", *words]
        done = run(command, env={**ENV, "XPUSAN_OPTIONS": f"json=found.json {options}", **(env or {})}, cwd=self.folder)
        self.findings = json.loads((self.folder / "found.json").read_text())["findings"]
        if (self.folder / "pytest.xml").exists():
            cases = ElementTree.parse(self.folder / "pytest.xml").iter("testcase")
            self.failures = {case.get("name"): part.text for case in cases for part in case if part.tag != "skipped"}
        return done


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


@pytest.mark.parametrize(
    ("python", "words"),
    [("/usr/bin/python3", []), (sys.executable, []), (sys.executable, ["-n", "2"])],
    ids=["debian", "pypi", "pypi-xdist"],
)
def test_a_baseline_of_one_race_does_not_hide_a_second_in_another_test(suite, python, words):
    suite.write(RACES + RACE.replace("NAME", "old"))
    assert suite.run(python=python).returncode == 1 and list(suite.failures) == ["test_old"]
    shutil.copy(suite.folder / "found.json", suite.folder / "baseline.json")
    done = suite.run(*words, python=python, options="baseline=baseline.json")
    assert (done.returncode, suite.failures) == (0, {}), done.stdout + done.stderr

    suite.write(RACES + RACE.replace("NAME", "new") + RACE.replace("NAME", "old"))
    done = suite.run(*words, python=python, options="baseline=baseline.json")
    assert done.returncode == 1 and list(suite.failures) == ["test_new"], done.stdout + done.stderr
    assert "queue-race test_gpu.py:11 in test_new" in suite.failures["test_new"]
    assert "11 | twice(work, (N,), None, source, new_buffer(0)).wait()" in suite.failures["test_new"]
    assert "pluggy" not in suite.failures["test_new"] and "exec(" not in suite.failures["test_new"]
    (finding,) = suite.findings
    assert (finding["test"], finding["location"]["line"]) == ("test_gpu.py::test_new", 11)
    assert "queue-race" not in done.stderr and "1 error, 1 in the baseline" in done.stderr


def test_a_known_fault_in_a_fixture_is_not_new_when_it_is_reached_another_way(suite):
    fixture = "@pytest.fixture\ndef bad(): release(released_event()), create(context, None)\ndef test_old(bad): pass\n"
    suite.write_with_ctypes(fixture)
    assert suite.run().returncode == 1 and len(suite.findings) == 2
    shutil.copy(suite.folder / "found.json", suite.folder / "baseline.json")
    suite.write_with_ctypes(f"""{fixture}
@pytest.fixture
def outer(bad): pass
def test_indirect(outer): pass
def test_dynamic(request): request.getfixturevalue("bad")""")
    done = suite.run(options="baseline=baseline.json")
    assert done.returncode == 0 and "0 errors, 2 in the baseline" in done.stderr, done.stdout + done.stderr


def test_a_tests_failure_folds_the_findings_of_one_function(suite):
    suite.write_with_ctypes("def test_thrice():\n" + "    release(released_event())\n" * 3)
    assert suite.run().returncode == 1 and len(suite.findings) == 3
    assert [suite.failures["test_thrice"].count(start) for start in ("SUMMARY: xpusan:", "xpusan: also")] == [1, 2]


VARIED = """
@pytest.fixture
def bad_set_up():
    release(released_event())

@pytest.fixture
def bad_teardown():
    yield
    release(released_event())

def test_set_up(bad_set_up): pass
def test_teardown(bad_teardown): pass
def test_correct(): released_event()
def test_leak(): create(context, None)

@pytest.mark.parametrize("name", ["a (call)", "ü", "correct"])
def test_each(name):
    if name != "correct":
        release(released_event())

def test_asserts_too():
    release(released_event())
    assert 1 == 2

@pytest.mark.xfail
def test_xfail():
    release(released_event())
    assert 1 == 2

def test_skips():
    release(released_event())
    pytest.skip()

def test_no_environment(monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    release(released_event())

def test_child():
    script = "from binding import *; release(released_event()); cl.clReleaseContext(context)"
    subprocess.run([sys.executable, "-c", script])
"""


@pytest.mark.parametrize("words", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_an_error_fails_its_own_test_and_a_leak_fails_the_run(suite, words):
    suite.write_with_ctypes(VARIED)
    done = suite.run(*words)
    names = [
        "set_up",
        "teardown",
        "each[a (call)]",
        "each[\\xfc]",
        "asserts_too",
        "xfail",
        "skips",
        "no_environment",
        "child",
    ]
    assert sorted(suite.failures) == sorted(f"test_{name}" for name in names), done.stdout
    assert all(text.count("ERROR: xpusan: double-release") == 1 for text in suite.failures.values())
    assert "assert 1 == 2" in suite.failures["test_asserts_too"]
    tests = {finding["location"]["function"]: finding["test"] for finding in suite.findings}
    assert (tests["test_leak"], tests["bad_teardown"]) == ("test_gpu.py::test_leak", "test_gpu.py::test_teardown")
    assert tests["<module>"] == "test_gpu.py::test_child"
    assert "handle-leak" in done.stderr and "handle-leak" not in done.stdout


def test_one_leak_in_each_of_several_tests_is_a_repeated_leak(suite):
    suite.write_with_ctypes("@pytest.mark.parametrize('n', range(3))\ndef test_leak(n): create(context, None)")
    done = suite.run(options="leaks=repeated")
    assert done.returncode != 0 and not suite.failures
    assert [finding["message"][:10] for finding in suite.findings] == ["3 cl_event"]


def test_an_error_outside_any_test_fails_the_run(suite):
    suite.write_with_ctypes("release(released_event())\ndef test_correct(): pass")
    done = suite.run()
    assert done.returncode != 0 and not suite.failures and "double-release" in done.stderr
    assert "test" not in suite.findings[0]


def test_a_crash_of_pytest_loses_no_report(suite):
    suite.write_with_ctypes("def test_error(): release(released_event())\ndef test_crash(): os.abort()")
    assert "double-release test_gpu.py:3 in test_error" in suite.run().stderr


def test_a_long_scratch_folder_does_no_harm(suite):
    (folder := suite.folder / ("long" * 40)).mkdir()
    suite.write_with_ctypes("def test_error(): release(released_event())")
    suite.run(env={"TMPDIR": folder})
    assert list(suite.failures) == ["test_error"]


def test_the_plugin_joins_a_launcher_and_is_idle_without_its_flag(suite):
    suite.write_with_ctypes("def test_error(): release(released_event())")
    pytest_command = [sys.executable, "-m", "pytest"]
    joined = sanitize([*pytest_command, "--xpusan"], env=ENV, cwd=suite.folder)
    idle = sanitize(pytest_command, env=ENV, cwd=suite.folder)
    assert "1 failed" in joined.stdout and joined.stderr.count("1 error") == 1
    assert "1 passed" in idle.stdout and idle.only("double-release")["test"] == "test_gpu.py::test_error"


def test_the_plugin_says_why_it_cannot_start(suite):
    embedded = run([sys.executable, "-c", "import pytest; pytest.main(['--xpusan'])"], env=ENV, cwd=suite.folder)
    assert "calls pytest.main must itself be started under xpusan" in embedded.stderr
    env = {"PYTHONPATH": ROOT / "packaging/pytest", "PATH": suite.folder, "PYTHONDONTWRITEBYTECODE": 1}
    alone = run([sys.executable, "-m", "pytest", "-p", "pytest_xpusan", "--xpusan"], env=env, cwd=suite.folder)
    assert alone.returncode == pytest.ExitCode.USAGE_ERROR and "the xpusan command is not on PATH" in alone.stderr


CTESTS = """
add_test([=[plain ü]=] {launcher} ./run.sh {program} bug)
add_test(correct {launcher} {program} fixed)
add_test(small {launcher} {program} bug)
add_test(large {launcher} {program} bug)
set_tests_properties(small PROPERTIES ENVIRONMENT SIZE=1)
set_tests_properties(large PROPERTIES ENVIRONMENT SIZE=9)
add_test(twin1 {launcher} {program} bug twin)
add_test(twin2 {launcher} {program} bug twin)
if(CTEST_CONFIGURATION_TYPE STREQUAL Debug)
  add_test(debug {launcher} {program} bug debug)
endif()
"""


@pytest.fixture(scope="module")
def leaking_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ctest")
    (folder / "leaks.c").write_text(
        "#include <xpusan.h>\nint main(int n, char **words) { if (*words[1] == 'b') xpusan_created(\"job\", words); }"
    )
    return compile_program(folder / "leaks.c", folder)


@pytest.mark.parametrize("is_inside", [False, True], ids=["around", "inside"])
@pytest.mark.parametrize(
    ("chosen", "name"),
    [("plain", "plain ü"), ("small", "small"), ("large", "large"), ("debug", "debug"), ("twin1", None)],
)
def test_ctests_test_is_named_unless_it_has_a_twin(leaking_program, tmp_path, is_inside, chosen, name):
    launcher = f"{XPUSAN} --json {tmp_path}/found.json"
    (tmp_path / "sub dir").mkdir()
    (tmp_path / "CTestTestfile.cmake").write_text('subdirs("sub dir")')
    tests = CTESTS.format(launcher=launcher if is_inside else "", program=leaking_program)
    (tmp_path / "sub dir/CTestTestfile.cmake").write_text(tests)
    (tmp_path / "sub dir/run.sh").write_text('#!/bin/bash\n"$@"\nexit')
    (tmp_path / "sub dir/run.sh").chmod(0o755)
    done = run([*([] if is_inside else launcher.split()), "ctest", "-C", "Debug", "-R", chosen], cwd=tmp_path)
    (finding,) = json.loads((tmp_path / "found.json").read_text())["findings"]
    assert finding.get("test") == name, done.stdout + done.stderr
    assert f"Test: {chosen}" in (tmp_path / "Testing/Temporary/LastTest.log").read_text()
