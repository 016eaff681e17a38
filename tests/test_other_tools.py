"""xpusan beside Valgrind, AddressSanitizer and ThreadSanitizer: each finds its own faults, and none invents any."""

import functools

import pytest
from support import PRELOAD, ROOT, compile_program, run, sanitize

PROGRAMS = ROOT / "tests/programs/other_tools"
SOURCE = PROGRAMS / "scenarios.c"
VALGRIND_FOUND = 99
EDGES = ("wait_follows_signal", "finish_follows_enqueue", "callback_follows_registration")


@pytest.fixture(scope="module")
def on_silent_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("silent")
    driver = compile_program(PROGRAMS / "silent_driver.c", folder, "-shared", "-fPIC", "-Wl,-soname,libOpenCL.so.1")
    driver = driver.rename(folder / "libOpenCL.so.1")
    return compile_program(SOURCE, folder, "-DSILENT_DRIVER", driver, f"-Wl,-rpath,{folder}")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(compiler, *flags):
        return compile_program(SOURCE, tmp_path_factory.mktemp(compiler), *flags, "-lOpenCL", compiler=compiler)

    return build


def valgrind(tool, *command):
    return ["valgrind", "-q", "--fair-sched=yes", f"--error-exitcode={VALGRIND_FOUND}", f"--tool={tool}", *command]


def test_a_pooled_svm_block_is_an_allocation_to_memcheck(on_silent_driver):
    command = valgrind("memcheck", "--leak-check=full", on_silent_driver, "svm_is_used_after_free")
    assert run([*command, "bug"]).returncode == 0
    assert "4 bytes inside a block of size 1,024 free'd" in sanitize([*command, "bug"]).stderr
    sanitize([*command, "fixed"]).assert_clean()


@pytest.mark.parametrize("scenario", [EDGES[0], *(pytest.param(edge, marks=pytest.mark.full) for edge in EDGES[1:])])
def test_waits_and_callbacks_are_edges_to_helgrind(on_silent_driver, scenario):
    command = valgrind("helgrind", on_silent_driver, scenario)
    assert run([*command, "fixed"]).returncode == VALGRIND_FOUND
    sanitize([*command, "fixed"]).assert_clean()
    assert 'data symbol "shared"' in sanitize([*command, "bug"]).stderr


@pytest.mark.parametrize("tool", [("memcheck", "--leak-check=full"), ("helgrind",)], ids=["memcheck", "helgrind"])
def test_valgrind_has_nothing_to_say_about_our_own_work(on_silent_driver, tool):
    done = run(valgrind(*tool, on_silent_driver, "threads_share_our_memory", "bug"), env={"LD_PRELOAD": PRELOAD})
    assert (done.returncode, done.stderr.count(" double-release tests/")) == (66, 2), done.stderr
    assert "== " not in done.stderr


@pytest.mark.full
@pytest.mark.parametrize("options", [(), ("--deep",)], ids=["default", "deep"])
@pytest.mark.parametrize("tool", ["memcheck", "helgrind"])
def test_no_report_of_valgrind_on_a_real_driver_comes_from_our_code(built, tool, options):
    command = [built("gcc"), "kernel_runs_on_another_thread", "fixed"]
    run(command)  # fills the driver's cache of kernels
    result = sanitize(["valgrind", "-q", f"--tool={tool}", "--fullpath-after=", *command], *options, timeout=600)
    result.assert_clean()
    innermost = [line for line in result.stderr.splitlines() if "   at 0x" in line]
    assert not [line for line in innermost if "/tracer/" in line or "/interpose/" in line], result.stderr
    assert "--soname-synonyms" in str(result.report["unchecked"])


@pytest.mark.full
def test_both_memcheck_and_we_see_frees_with_the_documented_option(built):
    command = valgrind("memcheck", "--soname-synonyms=somalloc=nouserintercepts", built("gcc"))
    sanitize([*command, "upload_is_freed", "bug"], timeout=600).only("free-in-flight")
    result = sanitize([*command, "svm_is_used_after_free", "bug"], timeout=600)
    assert "4 bytes inside a block of size 1,024 free'd" in result.stderr


# gcc links the sanitizer's library after our preload, and clang into the program, before it.
@pytest.fixture(
    params=[
        ("gcc", "address"),
        ("clang", "thread"),
        pytest.param(("gcc", "thread"), marks=pytest.mark.full),
        pytest.param(("clang", "address"), marks=pytest.mark.full),
    ],
    ids="-".join,
)
def sanitized(request, built):
    compiler, sanitizer = request.param
    return built(compiler, f"-fsanitize={sanitizer}")


def preloaded(program, *arguments, options=""):
    return run([program, *arguments], env={"LD_PRELOAD": PRELOAD, "XPUSAN_OPTIONS": options})


@pytest.mark.parametrize("options", ["", "deep=1"])
def test_a_correct_sanitized_program_is_silent(sanitized, options):
    run([sanitized, "kernel_runs_on_another_thread", "fixed"])  # PoCL's compiler leaks, unless its cache has the kernel
    done = preloaded(sanitized, "kernel_runs_on_another_thread", "fixed", options=options)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_sanitizer_has_nothing_to_say_about_our_own_work(sanitized):
    result = sanitize([sanitized, "threads_share_our_memory", "bug"])
    assert (result.status, result.kinds) == (66, [("double-release", "error")] * 2), result.stderr
    assert "Sanitizer" not in result.stderr


def test_a_sanitizer_still_finds_the_use_of_freed_svm(sanitized):
    assert "Sanitizer: heap-use-after-free" in preloaded(sanitized, "svm_is_used_after_free", "bug").stderr


def test_frees_are_seen_through_a_sanitizers_allocator(sanitized):
    assert sanitize([sanitized, "upload_is_freed", "bug"]).only("free-in-flight")["count"] == 1
    sanitize([sanitized, "upload_is_freed", "fixed"]).assert_clean()


def test_the_data_of_a_pending_callback_is_no_leak(built):
    program, options = built("gcc", "-fsanitize=address"), "leaks=off"
    assert "77 byte(s)" in preloaded(program, "only_a_callback_holds_its_data", "bug", options=options).stderr
    assert "77 byte(s)" not in preloaded(program, "only_a_callback_holds_its_data", "fixed", options=options).stderr


def test_a_programs_own_default_options_for_asan_are_kept(tmp_path):
    (tmp_path / "own.c").write_text(
        'const char *__asan_default_options(void) { return "help=1"; }\nint main(void) { return 0; }\n'
    )
    result = sanitize([compile_program(tmp_path / "own.c", tmp_path, "-fsanitize=address")])
    assert (result.status, "Available flags for AddressSanitizer" in result.stderr) == (0, True)
