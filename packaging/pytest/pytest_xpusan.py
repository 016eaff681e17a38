"""`pytest --xpusan` starts pytest again under the xpusan command, and asks that command what each test has done wrong.

The command does all the judging, so suppressions and baselines apply. report/commands/questions.h has the protocol.
"""

from __future__ import annotations

import _socket  # tests often block or mock the socket module
import os
import shutil
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest


class Launcher:
    """The xpusan command that this process runs under. Raises OSError if there is none."""

    def __init__(self) -> None:
        folder = os.environ.get("XPUSAN_RUN", "").partition(":")[2]
        # A socket's path may have only 107 bytes, so it goes through a descriptor.
        self.address = f"/proc/self/fd/{os.open(folder, os.O_PATH)}/questions"
        self.errors_of("")

    def errors_of(self, test: str) -> str:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            connection.settimeout(None)
            connection.connect(self.address)
            connection.sendall(test.replace("\0", "(null)").encode(errors="surrogateescape"))
            connection.shutdown(_socket.SHUT_WR)
            return b"".join(iter(lambda: connection.recv(1 << 16), b"")).decode(errors="backslashreplace")
        finally:
            connection.close()

    # Outermost, so that it has the last word on a test that is marked xfail.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.when == "setup" and report.passed:
            return  # the test itself answers for its fixtures
        try:
            errors = self.errors_of(item.nodeid)
        except OSError as error:
            errors = f"SUMMARY: xpusan: cannot be asked about this test: {error}"
        if errors:
            fail(item, report, errors.rstrip())


def fail(item: pytest.Item, report: Any, errors: str) -> None:
    if report.failed and hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("xpusan", errors)
        return
    # pytest's closing list shows only the first line.
    summary = next(line for line in errors.splitlines() if line.startswith("SUMMARY: ")).partition(" ")[2]
    earlier = f"\n\n{report.longrepr}" if report.failed else ""
    try:
        pytest.fail(f"{summary}\n\n{errors}{earlier}", pytrace=False)
    except pytest.fail.Exception:
        report.longrepr = item.repr_failure(pytest.ExceptionInfo.from_current())
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)


def find_command() -> str:
    beside = Path(__file__).resolve().parent / "../../../bin"  # from PREFIX/lib/python3/dist-packages
    command = shutil.which("xpusan", path=beside) or shutil.which("xpusan")
    if not command:
        raise pytest.UsageError("--xpusan: the xpusan command is not on PATH")
    return os.path.normpath(command)


def join_launcher(config: pytest.Config) -> None:
    """If there is no launcher yet, this process becomes one and does not return."""
    if config.pluginmanager.has_plugin("xpusan-launcher"):
        return
    try:
        config.pluginmanager.register(Launcher(), "xpusan-launcher")
        return
    except OSError as error:
        if os.environ.get("XPUSAN_RUN", "").startswith(f"{os.getppid()}:"):
            raise pytest.UsageError(f"--xpusan: the xpusan command does not answer: {error}") from None
    if "PYTEST_XDIST_WORKER" in os.environ and sys.argv[:1] == ["-c"] or hasattr(config, "workerinput"):
        raise pytest.UsageError(
            "--xpusan: this xdist worker cannot reach the xpusan command. Is it on another machine?"
        )
    if list(config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError("--xpusan: a program that calls pytest.main must itself be started under xpusan")
    command = find_command()
    words = Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
    if capture := config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()
    os.execv(command, [command, "--", sys.executable, *map(os.fsdecode, words)])


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--xpusan",
        action="store_true",
        help="run under xpusan, and fail each test in which it finds an error. Its options go in XPUSAN_OPTIONS",
    )


# Before any conftest.py, so that none of them runs twice.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.xpusan:
        join_launcher(early_config)


# A plugin that a conftest.py names is loaded too late for that.
@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if config.option.xpusan:
        join_launcher(config)
