"""Judges tests/cases. A case is one program with a `bug` and a `fixed` variant, and comments that say what it needs:

// expect: KIND       `bug` gives this finding, with the line marked HERE in one of its stacks. `none`: it has no bug.
// severity: warning  the finding is a warning; `any` is either. By default it is an error, and fails the run.
// tolerate: KIND     without its options, `fixed` may give warnings of this kind
// options: --deep    for the `bug` run, and for one more `fixed` run
// build: COMMAND     by default gcc, linked to OpenCL
// env: NAME=VALUE    for all runs
// needs: FILE        the case is skipped without it, or fails in CI. `nvidia-smi` stands for a GPU

`fixed` gives no finding and exits 0, with and without --deep. A Python case runs with CUDA_PYTHON, and needs PyTorch.
"""

import os
import re
import shutil
import sys
from pathlib import Path
from string import Template

import pytest
from cuda_support import need_gpu
from support import CASES, ROOT, ZE_TEST_DRIVER, conda_prefix, lacks_package, names_line, run, sanitize

DEFAULTS = {
    "severity": "error",
    "tolerate": "",
    "options": "",
    "build": "gcc -g -O1 -Wall -Wextra -pthread -I$CASES $SRC -lOpenCL",
    "env": "",
    "needs": "",
}
# Each of the others takes four builds, and test_kernels.py has its fault too.
QUICK_KERNEL_CASES = {"clean__kernel_structs", "queue-race__kernels_really_overlap"}
CONDA_ENVIRONMENTS = {"DNNL_PREFIX": "onednn", "SYCL_PREFIX": "sycl"}


class Case:
    def __init__(self, source):
        self.source = source
        comments = re.findall(
            r"^(?://|#) (expect|severity|tolerate|options|build|env|needs): (.*)$", source.read_text(), re.M
        )
        self.says = DEFAULTS | dict(comments)

    def words(self, key):
        """A comment's words, with their variables filled in."""
        text = self.says[key]
        known = {"CASES": CASES, "SRC": self.source, "DIR": self.source.parent, "ZE_TEST_DRIVER": ZE_TEST_DRIVER}
        known |= {variable: conda_prefix(name) for variable, name in CONDA_ENVIRONMENTS.items() if variable in text}
        return [Template(word).substitute(known) for word in text.split()]

    def build(self, folder):
        binary = folder / self.source.stem
        done = run([*self.words("build"), "-o", binary], cwd=ROOT, timeout=300)
        assert done.returncode == 0, done.stderr
        return binary

    def command(self, folder):
        """What runs it, once it is built."""
        if self.source.suffix == ".py":
            python = os.environ.get("CUDA_PYTHON", sys.executable)
            if run([python, "-c", "import torch"]).returncode:
                pytest.skip(f"{python} has no torch: set CUDA_PYTHON to one that has")
            return [python, self.source]
        if self.source.suffix == ".cu" and not shutil.which("nvcc"):
            lacks_package("nvcc is not on PATH")
        return [self.build(folder)]

    def sanitize(self, command, *options):
        env = dict(setting.split("=", 1) for setting in self.words("env"))
        return sanitize(command, *options, env=env, timeout=60)


def all_cases():
    for source in sorted(path for path in CASES.rglob("*") if path.suffix in (".c", ".cpp", ".cu", ".py")):
        case = Case(source)
        is_slow = "--kernels" in case.says["options"] and source.stem not in QUICK_KERNEL_CASES
        is_slow |= "SYCL_PREFIX" in case.says["build"] + case.says["env"]
        yield pytest.param(case, id=source.stem, marks=[pytest.mark.full] if is_slow else [])


def plain_cases():
    """Those that need no library but PoCL, for other systems to run."""

    def is_plain(case):
        needs_more = case.says["env"] or case.says["needs"] or re.search(r"_PREFIX|-l(?!OpenCL)", case.says["build"])
        return (
            case.source.suffix in (".c", ".cpp")
            and not needs_more
            and not re.search("--kernels|--describe", case.says["options"])
        )

    return [parameter for parameter in all_cases() if is_plain(*parameter.values)]


def check_bug(case, command, launch):
    if case.says["expect"] == "none":
        return
    severities = ("error", "warning") if case.says["severity"] == "any" else (case.says["severity"],)
    expected = [(case.says["expect"], severity) for severity in severities]
    result = launch([*command, "bug"], *case.words("options"))
    matching = [finding for finding in result.findings if (finding["kind"], finding["severity"]) in expected]
    assert any(names_line(finding, case.source, "HERE") for finding in matching), result.stderr
    if case.says["severity"] == "error":
        assert result.status != 0, result.stderr


def check_fixed(case, command, launch):
    for options in sorted({"", "--deep", case.says["options"]}):
        result = launch([*command, "fixed"], *Template(options).substitute(DIR=case.source.parent).split())
        tolerated = (case.says["tolerate"] if not options or options != case.says["options"] else "", "warning")
        assert (result.status, [kind for kind in result.kinds if kind != tolerated]) == (0, []), (
            f"with options [{options}]:\n{result.stderr}"
        )


@pytest.mark.parametrize("case", list(all_cases()))
def test_the_bug_is_found_at_its_line_and_the_fix_is_clean(case, tmp_path):
    if case.says["needs"] == "nvidia-smi":
        need_gpu()
    elif not all(Path(needed).exists() for needed in case.words("needs")):
        lacks_package(f"it needs {case.says['needs']}")
    command = case.command(tmp_path)
    check_bug(case, command, case.sanitize)
    check_fixed(case, command, case.sanitize)
