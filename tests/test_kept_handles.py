"""What an installed library keeps until exit is one warning. What grows, and the user's own, is an error."""

import json

import pytest
from support import ROOT, XPUSAN, compile_program, run, sanitize

PROGRAMS = ROOT / "tests/programs/opencl"
WARNING, ERROR = ("handle-leak", "warning"), ("handle-leak", "error")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    (prefix / "conda-meta").mkdir()
    built = compile_program(PROGRAMS / "keeping_library.c", prefix, "-g0", "-shared", "-fPIC", "-lOpenCL")
    library = built.rename(prefix / "libkeeping.so")
    return compile_program(PROGRAMS / "keeping_user.c", tmp_path_factory.mktemp("user"), library, "-lOpenCL")


def test_the_warning_names_the_library_and_lists_its_places(user):
    result = sanitize([user, "plain", 40])
    finding = result.only(*WARNING)
    assert (result.status, finding["count"], len(finding["places"]), result.report["hidden"]) == (0, 5, 5, [])
    assert finding["message"].startswith("libkeeping.so kept 5 handles until exit (1024 bytes): ")
    assert result.stderr.count("xpusan: handle-leak\n") == 1 and result.stderr.endswith("0 errors, 1 warning\n")
    assert sanitize([user, "plain", 1], "--fail-on", "warning").status == 66


@pytest.mark.parametrize(
    ("habit", "steps"),
    [("ring", 40), ("buffer-per-size", 40), ("warming-pool", 80), ("late-pool", 40), ("program-per-variant", 8)],
)
def test_caches_pools_and_rings_pass(user, habit, steps):
    result = sanitize([user, habit, steps])
    assert (result.status, result.kinds) == (0, [WARNING]), result.stderr


@pytest.mark.parametrize(
    ("habit", "steps", "leaks"),
    [
        ("event-per-step", 8, ["8 cl_event"]),
        ("buffer-per-step", 10, ["10 cl_mem"]),
        ("buffer-per-step", 3000, ["3000 cl_mem"]),
        ("program-per-step", 8, ["8 cl_kernel", "8 cl_program"]),
        ("own-buffer", 1, ["1 cl_mem"]),
        ("own-reference", 1, ["1 cl_context"]),
    ],
)
def test_growth_and_the_users_own_leaks_fail(user, habit, steps, leaks):
    result = sanitize([user, habit, steps])
    errors = sorted(finding["message"].split(" from ")[0] for finding in result.findings if "places" not in finding)
    assert (result.status, errors, result.kinds) == (66, leaks, [ERROR] * len(leaks) + [WARNING]), result.stderr


def test_many_processes_and_saved_runs_share_one_warning(user, tmp_path):
    result = sanitize(["sh", "-c", f"{user} plain 1; sleep 0.2; {user} ring 2"], "--save", tmp_path / "runs")
    assert result.only(*WARNING)["count"] == 11 and result.stderr.count("kept 11 handles") == 1
    merged = run([XPUSAN, "report", "--json", tmp_path / "merged.json", tmp_path / "runs"])
    assert merged.returncode == 0
    assert json.loads((tmp_path / "merged.json").read_text())["findings"] == result.findings


def test_baselines_and_suppressions_work_on_each_place(user, tmp_path):
    baseline, rules = tmp_path / "baseline.json", tmp_path / "rules"
    first = sanitize([user, "plain", 1], "--gen-suppressions")
    baseline.write_text(json.dumps(first.report))
    rules.write_text("".join(f"{line}\n" for line in first.stderr.splitlines() if line.startswith("handle-leak:")))
    for option in (f"--baseline={baseline}", f"--suppressions={rules}"):
        hidden = sanitize([user, "plain", 1], option, "--fail-on=warning")
        hidden.assert_clean()
        assert len(hidden.report["hidden"]) == 5
    assert sanitize([user, "buffer-per-size", 1], f"--baseline={baseline}").only(*WARNING)["count"] == 1


@pytest.mark.parametrize("keeping", ["gc.freeze()", "steps = numpy.array([scale], dtype=object)"])
def test_globals_that_python_never_finalizes_are_no_error(keeping):
    script = f"""import gc, numpy, pyopencl as cl
context = cl.create_some_context(False)
buffers = [cl.Buffer(context, cl.mem_flags.READ_WRITE, 400) for _ in range(50)]
def scale(x): return 2 * x
{keeping}"""
    result = sanitize(["/usr/bin/python3", "-c", script])
    assert (result.status, set(result.kinds)) == (0, {WARNING}), result.stderr


def test_what_a_daemon_thread_holds_at_exit_is_no_error():
    script = """import threading, time, pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(cl.create_some_context(False))
history = [cl.array.zeros(queue, 64, "f")]
for _ in range(60): history.append(history[-1] + 1)
queue.finish()
threading.Thread(target=lambda held: threading.Event().wait(), args=[history], daemon=True).start()"""
    result = sanitize(["/usr/bin/python3", "-c", script])
    assert (result.status, set(result.kinds)) == (0, {WARNING}), result.stderr
