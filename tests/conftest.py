import os
import resource

from support import TOOLS

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
os.environ.setdefault("OCL_ICD_VENDORS", "pocl.icd")
os.environ.setdefault("XPUSAN_TOOLS", str(TOOLS))
# The tests plant faults on purpose: they must not annotate the job that runs them.
os.environ.pop("GITHUB_ACTIONS", None)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(k, [])) for k in ("passed", "failed", "error", "skipped"))
    reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
