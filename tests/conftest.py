import os
import resource
import shutil

import pytest
from support import TOOLS, lacks_package

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
os.environ.setdefault("OCL_ICD_VENDORS", "pocl.icd")
os.environ.setdefault("XPUSAN_TOOLS", str(TOOLS))
# The tests plant faults on purpose: they must not annotate the job that runs them.
os.environ.pop("GITHUB_ACTIONS", None)


@pytest.fixture(scope="session")
def nvcc():
    if not shutil.which("nvcc"):
        lacks_package("nvcc is not on PATH")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(k, [])) for k in ("passed", "failed", "error", "skipped"))
    reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
