"""--describe and xpusan describe, mostly on a library of our own. tests/cases/described has more on real ones."""

import shutil
import sys

import pytest
from support import PRELOAD, ROOT, XPUSAN, compile_program, conda_prefix, names_line, run, sanitize

FOLDER = ROOT / "tests/programs/described"
SCENARIOS = FOLDER / "scenarios.cpp"
PLAN = FOLDER / "plan.xpusan"
CORRECT = [
    *("signatures", "exceptions", "jumps", "thread_exit", "coroutine", "forks", "lifetimes", "hidden_references"),
    *("owner_changes", "locks", "contention", "workers"),
]
FAULTY = {
    "leak": "handle-leak",
    "leaked_reference": "handle-leak",
    "use_after_release": "use-after-release",
    "use_by_library": "use-after-release",
    "use_on_stack": "use-after-release",
    "use_after_large_result": "use-after-release",
    "double_release": "double-release",
    "reentry": "reentrant-execution",
    "virtual_reentry": "reentrant-execution",
    "overlap": "concurrent-use",
    "changed_input": "external-mutation",
    "changed_loan": "external-mutation",
    "double_lock": "double-lock",
    "relock_in_callback": "double-lock",
    "bad_unlock": "bad-unlock",
    "lock_order": "lock-order",
}


def build_library(folder, build=compile_program):
    """Returns the flags that link to it."""
    build(FOLDER / "plan.cpp", folder, "-O2", "-shared", "-fPIC").rename(folder / "libplan.so")
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lplan"]


def check_scenario(program, name, launch=sanitize):
    result = launch([program, name], "--describe", PLAN)
    if name in FAULTY:
        assert [kind for kind, _ in result.kinds] == [FAULTY[name]], result.stderr
        assert names_line(result.findings[0], SCENARIOS, name), result.stderr
    else:
        result.assert_clean()
        assert notes(result) == []
    return result


def notes(result):
    return [note["message"] for note in result.report["unchecked"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("described")


@pytest.fixture(scope="module")
def linking(folder):
    return build_library(folder)


@pytest.fixture(scope="module")
def program(folder, linking):
    return compile_program(SCENARIOS, folder, "-O2", *linking)


@pytest.mark.parametrize("name", [*CORRECT, *FAULTY])
def test_a_scenario_gives_its_finding_and_no_other(program, name):
    check_scenario(program, name)


@pytest.mark.parametrize(
    "flags",
    [
        ["-fno-plt", "-Wl,-z,now"],
        pytest.param(["-fno-pie", "-no-pie"], marks=pytest.mark.full),
        pytest.param(["-static-libgcc", "-static-libstdc++"], marks=pytest.mark.full),
    ],
    ids=lambda flags: flags[0],
)
def test_calls_are_seen_however_the_program_is_linked(linking, tmp_path, flags):
    program = compile_program(SCENARIOS, tmp_path, *flags, *linking)
    for name in ("lifetimes", "exceptions", "use_after_release", "virtual_reentry"):
        check_scenario(program, name)


def test_a_change_shows_where_the_memory_was_borrowed(program):
    assert names_line(check_scenario(program, "changed_loan").findings[0], SCENARIOS, "LENT", "borrowed")


@pytest.mark.full
def test_an_exception_passes_with_llvms_unwinder(program):
    check_scenario(program, "exceptions", lambda *words: sanitize(*words, env={"LD_PRELOAD": "libunwind.so.1"}))


def test_deep_checks_change_nothing(program):
    for name in ("exceptions", "locks", "changed_loan"):
        check_scenario(program, name, lambda *words: sanitize(*words, "--deep"))


def test_a_finding_has_the_librarys_names_and_counts_in_the_balance(program):
    result = sanitize([program, "leak"], "--describe", PLAN, "--balance")
    finding = result.only("handle-leak")
    assert (finding["api"], finding["message"]) == ("plan", "1 plan from plan_create_default was never released")
    assert "plan_destroy = 1" in result.stderr and "LEAK = 1" in result.stderr


@pytest.mark.parametrize("how", [[], ["deep"]], ids=["plain", "deepbind"])
def test_a_library_is_seen_each_time_that_it_is_loaded_and_before_its_users_constructors(linking, tmp_path, how):
    source = FOLDER / "plugin.c"
    plugin = compile_program(source, tmp_path, "-DAS_PLUGIN", "-shared", "-fPIC", "-fno-plt", *linking)
    plugin = plugin.rename(tmp_path / "plugin.so")
    result = sanitize([compile_program(source, tmp_path), plugin, *how], "--describe", PLAN)
    for mark in ("CONSTRUCTOR", "LOOKED UP"):
        leaks = [finding for finding in result.findings if names_line(finding, source, mark)]
        assert sum(finding["count"] for finding in leaks) == 3, result.stderr


def test_ctypes_is_seen(folder, linking):
    script = f"import ctypes; ctypes.CDLL('{folder}/libplan.so').plan_create()"
    assert sanitize([sys.executable, "-c", script], "--describe", PLAN).only("handle-leak")


def test_the_preload_alone_reads_a_description(program):
    env = {"LD_PRELOAD": PRELOAD, "XPUSAN_OPTIONS": f"describe={PLAN}:describe=fftw"}
    done = run([program, "virtual_reentry"], env=env)
    assert done.returncode == 66 and "reentrant-execution" in done.stderr and "libfftw3.so*" in done.stderr


def test_a_function_that_is_not_described_may_reuse_an_address(program):
    result = sanitize([program, "undescribed_creator"], "--describe", PLAN)
    result.assert_clean()
    assert "a function that is not described" in notes(result)[0]


def test_memory_that_cannot_be_read_is_noted(program):
    result = sanitize([program, "unreadable"], "--describe", PLAN)
    result.assert_clean()
    assert notes(result) == ["plan_fill: argument 2 is not checked: it cannot be read to its end"] * 2


def test_a_missing_function_and_a_library_that_never_loads_are_noted_once_for_the_run(program, tmp_path):
    (tmp_path / "more").write_text("library libplan.so\nplan_fly: uses plan $1\nlibrary libnone.so\nf: uses plan $1\n")
    command = ["sh", "-c", f"cd / && {shutil.which('true')} && {program} locks"]
    result = sanitize(command, "--describe", "more", "--describe", "more", cwd=tmp_path)
    result.assert_clean()
    lacking, never = notes(result)
    assert lacking.startswith("plan_fly is described, but ") and lacking.endswith("libplan.so exports no such function")
    assert never.startswith("libnone.so was described") and "linked statically" in never


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("f: craetes plan result", "unknown effect 'craetes'; the nearest is 'creates'"),
        ("f: creates plan reslt", "unknown word 'reslt'; the nearest is 'result'"),
        ("libary libx.so", "unknown word 'libary'; the nearest is 'library'"),
        ("f:uses plan $1", "expected a function, a colon and a space"),
        ("f: uses $1", "expected a type and an object"),
        ("f: uses plan $0", "'$0' is no parameter"),
        ("f: uses plan $1 reads $2 4", "expected a comma before 'reads $2 4'"),
        ("f: uses plan $1,", "an effect is missing"),
        ("f: reads $1 -4", "expected a size"),
        ("f: reads $1 9999999999*9999999999", "the size '9999999999*9999999999' is too large"),
        ("f: borrows $1 4 fro $2", "expected 'for'"),
        ("f: releases plan result", "releases needs its object before the call"),
        ("f: tries lock $1", "tries needs the result that means success"),
        ("good: uses plan $2", "'good' is described on line 2 already"),
        ("no-leaks plam", "no-leaks takes types that earlier lines have named"),
    ],
)
def test_a_wrong_line_is_refused_before_the_program_starts(tmp_path, line, complaint):
    (tmp_path / "bad.xpusan").write_text(f"library libplan.so\ngood: uses plan $1\n\n{line}\n")
    done = run([XPUSAN, "--describe", "bad.xpusan", "echo", "ran"], cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "") and f"bad.xpusan:4: {complaint}" in done.stderr


def test_what_is_no_description_is_refused(tmp_path):
    (tmp_path / "huge").write_text("#" * (1 << 20) + "\n")
    (tmp_path / "empty").touch()
    (tmp_path / "many").write_text("library x\n" + "".join(f"f{i}: uses t $1\n" for i in range(2049)))
    complaints = {
        "huge": "larger than the limit of 1 MiB",
        "empty": "empty:1: it describes nothing",
        "many": "many:2050: the descriptions have more than 2048 functions",
        "fftw3": "the nearest is 'fftw'",
        "./absent": "cannot read ./absent",
    }
    for name, complaint in complaints.items():
        done = run([XPUSAN, "--describe", name, "true"], cwd=tmp_path)
        assert done.returncode == 125 and complaint in done.stderr


def test_a_description_reads_the_same_however_it_was_saved(program, tmp_path):
    text = PLAN.read_text().replace(" ", " \t").replace("\n", " # why\r\n\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "saved").write_bytes(text.encode(encoding))
        result = sanitize([program, "virtual_reentry"], "--describe", tmp_path / "saved")
        assert result.only("reentrant-execution") and notes(result) == []


def test_a_draft_has_the_pairs_and_the_parameters_of_the_debug_information(folder, program, tmp_path):
    draft = run([XPUSAN, "describe", folder / "libplan.so"]).stdout
    assert {
        "library libplan.so*",
        "plan_create: creates plan result",
        "plan_open: creates plan *$2, success 0",
        "plan_destroy: releases plan $1",
        "plan_mix: uses plan $1, uses plan $9",
        "plan_large: uses plan $1, returns-struct",
        "latch_try_lock: tries latch $1, success true",
        "planning::Engine::~Engine(): releases planning::Engine $1",
    } <= set(draft.splitlines()), draft
    (tmp_path / "draft").write_text(draft)
    result = sanitize([program, "use_after_release"], "--describe", tmp_path / "draft")
    assert result.only("use-after-release") and notes(result) == []


def test_a_draft_of_a_stripped_library_has_the_pairs_of_its_names(folder, linking, tmp_path):
    assert run(["strip", folder / "libplan.so", "-o", tmp_path / "libplan.so"]).returncode == 0
    lines = run([XPUSAN, "describe", "libplan.so"], env={"LD_LIBRARY_PATH": tmp_path}).stdout.splitlines()
    assert {"plan_create: creates plan result", "plan_destroy: releases plan $1", "plan_run: uses plan $1"} <= set(
        lines
    )


def test_only_a_shared_library_is_drafted(tmp_path):
    for path, complaint in {PLAN: "no shared library", tmp_path: "no shared library", "absent": "cannot read"}.items():
        done = run([XPUSAN, "describe", path])
        assert (done.returncode, done.stdout) == (125, "") and complaint in done.stderr


@pytest.mark.parametrize("file", sorted((ROOT / "packaging/descriptions").iterdir()), ids=lambda file: file.stem)
def test_a_shipped_description_is_printed_and_read_by_its_name(file):
    assert run([XPUSAN, "describe", file.stem]).stdout == file.read_text()
    (note,) = notes(sanitize(["true"], "--describe", file.stem))
    assert "no shared library of that name was loaded" in note


@pytest.mark.full
def test_llvms_openmp_runtime_is_described_too(tmp_path):
    source = ROOT / "tests/cases/described/lock-order__openmp_shipped.c"
    program = compile_program(source, tmp_path, "-fopenmp", compiler="clang")
    assert [kind for kind, _ in sanitize([program, "bug"], "--describe", "openmp").kinds] == ["lock-order"]
    fixed = sanitize([program, "fixed"], "--describe", "openmp")
    assert (fixed.status, fixed.kinds, notes(fixed)) == (0, [], [])


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_untied_task_may_keep_its_lock(tmp_path, compiler):
    program = compile_program(FOLDER / "untied.c", tmp_path, "-fopenmp", compiler=compiler)
    result = sanitize([program], "--describe", "openmp")
    result.assert_clean()
    assert ["may move to another thread" in note for note in notes(result)] == [True] * (compiler == "clang")


@pytest.mark.full
def test_two_threads_in_one_llama_context_are_found(tmp_path):
    prefix, source = conda_prefix("llama"), FOLDER / "llama_context.c"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lllama", "-lggml-base"]
    program = compile_program(source, tmp_path, *flags)
    bug, fixed = (sanitize([program, word, tmp_path / "model"], "--describe", "llama") for word in ("bug", "fixed"))
    assert names_line(bug.only("concurrent-use"), source, "HERE")
    assert (fixed.status, fixed.kinds, notes(fixed)) == (0, [], [])
