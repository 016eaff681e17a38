"""Judges tests/cases. A case is one program with a `bug` and a `fixed` variant, and comments that say what it needs:

// expect: KIND       `bug` gives this finding, with the line marked HERE in one of its stacks. `none`: it has no bug.
// severity: warning  the finding is a warning. By default it is an error, and the exit status is not 0.
// options: --deep    for the `bug` run, and for one more `fixed` run
// build: COMMAND     by default gcc, linked to OpenCL
// env: NAME=VALUE    for all runs
// needs: FILE        the case is skipped without it

`fixed` gives no finding and exits 0, with and without --deep.
"""

import re
from pathlib import Path
from string import Template

import pytest
from support import CASES, ROOT, ZE_TEST_DRIVER, conda_prefix, names_line, run, sanitize

DEFAULTS = {
    "severity": "error",
    "options": "",
    "build": "gcc -g -O1 -Wall -Wextra -pthread -I$CASES $SRC -lOpenCL",
    "env": "",
    "needs": "",
}
CONDA_ENVIRONMENTS = {"DNNL_PREFIX": "onednn", "SYCL_PREFIX": "sycl"}


class Case:
    def __init__(self, source):
        self.source = source
        comments = re.findall(r"^// (expect|severity|options|build|env|needs): (.*)$", source.read_text(), re.M)
        self.says = DEFAULTS | dict(comments)

    def words(self, key):
        """A comment's words, with their variables filled in."""
        text = self.says[key]
        known = {"CASES": CASES, "SRC": self.source, "ZE_TEST_DRIVER": ZE_TEST_DRIVER}
        known |= {variable: conda_prefix(name) for variable, name in CONDA_ENVIRONMENTS.items() if variable in text}
        return [Template(word).substitute(known) for word in text.split()]

    def build(self, folder):
        binary = folder / self.source.stem
        done = run([*self.words("build"), "-o", binary], cwd=ROOT, timeout=300)
        assert done.returncode == 0, done.stderr
        return binary

    def sanitize(self, binary, variant, options):
        env = dict(setting.split("=", 1) for setting in self.words("env"))
        return sanitize([binary, variant], *options.split(), env=env, timeout=60)


def all_cases():
    for source in sorted([*CASES.rglob("*.c"), *CASES.rglob("*.cpp")]):
        case = Case(source)
        is_slow = "SYCL_PREFIX" in case.says["build"] + case.says["env"]
        yield pytest.param(case, id=source.stem, marks=[pytest.mark.full] if is_slow else [])


def check_bug(case, binary):
    expected = (case.says["expect"], case.says["severity"])
    result = case.sanitize(binary, "bug", case.says["options"])
    assert expected in result.kinds, result.stderr
    matching = [finding for finding in result.findings if (finding["kind"], finding["severity"]) == expected]
    assert any(names_line(finding, case.source, "HERE") for finding in matching), result.stderr
    if case.says["severity"] == "error":
        assert result.status != 0, result.stderr


def check_fixed(case, binary):
    for options in sorted({"", "--deep", case.says["options"]}):
        result = case.sanitize(binary, "fixed", options)
        assert (result.status, result.kinds) == (0, []), f"with options [{options}]:\n{result.stderr}"


@pytest.mark.parametrize("case", list(all_cases()))
def test_the_bug_is_found_at_its_line_and_the_fix_is_clean(case, tmp_path):
    if not all(Path(needed).exists() for needed in case.words("needs")):
        pytest.skip(f"it needs {case.says['needs']}")
    binary = case.build(tmp_path)
    if case.says["expect"] != "none":
        check_bug(case, binary)
    check_fixed(case, binary)
