"""The CUDA adapter, on the test driver and on a GPU where there is one. programs/cuda/scenario.h has the rules."""

import functools
import re

import pytest
from cuda_support import PROGRAMS, TEST_DRIVER_ENV, compile_cuda, header_folder, need_gpu
from support import PRELOAD, ROOT, compile_program, names_line, run, sanitize

WARNINGS = {
    "wait_under_a_host_functions_lock",
    "too_many_threads",
    "call_in_a_forked_child",
    "a_stream_for_each_part",
    "a_flag_is_polled_by_copies",
    "a_cache_of_sizes",
    "a_table_is_filled_early",
}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    return functools.cache(lambda name: compile_cuda(PROGRAMS / f"{name}.c", folder))


def scenarios():
    for program in ("order", "memory", "lifetime", "graphs"):
        text = (PROGRAMS / f"{program}.c").read_text()
        for mark, name, kind in re.findall(r'^(\w+ )?(?:FAULTY|CORRECT)\((\w+)(?:, "(.*)")?\)', text, re.M):
            for driver in ["test_driver"] if mark == "ONLY_HERE " else ["test_driver", "gpu"]:
                options = ["--deep"] if mark == "DEEP " else []
                yield pytest.param(program, name, kind, options, driver, id=f"{name}-{driver}")


@pytest.mark.parametrize(("program", "name", "kind", "options", "driver"), list(scenarios()))
def test_a_fault_is_found_at_its_line_and_a_correct_program_is_clean(built, program, name, kind, options, driver):
    if driver == "gpu":
        need_gpu()
    env = TEST_DRIVER_ENV if driver == "test_driver" else {}
    for mode in ([], ["--deep"]):
        sanitize([built(program), name, "fixed"], *mode, env=env).assert_clean()
    if kind:
        result = sanitize([built(program), name, "bug"], *options, env=env)
        finding = result.only(kind, "warning" if name in WARNINGS else "error")
        assert names_line(finding, PROGRAMS / f"{program}.c", name), result.stderr
        assert (finding["api"], "failed:" in result.stderr) == ("cuda", False), result.stderr


def test_a_refused_launch_names_its_kernel(built):
    result = sanitize([built("lifetime"), "too_many_threads", "bug"], env=TEST_DRIVER_ENV)
    assert "refused kernel fill with" in result.only("bad-launch", "warning")["message"]


@pytest.mark.parametrize("options", [[], ["--deep"]])
def test_a_kernel_may_write_a_source_although_another_threads_wait_has_overtaken_its_launch(built, options):
    command = [built("overtaken"), "source_of_an_overtaken_kernel"]
    sanitize([*command, "fixed"], *options, env=TEST_DRIVER_ENV).assert_clean()
    sanitize([*command, "bug"], *options, env=TEST_DRIVER_ENV).only("host-race")


@pytest.mark.parametrize(("variant", "notes"), [("bug", [True]), ("fixed", [])])
def test_after_an_overtaken_launch_only_a_source_that_has_changed_is_listed_as_unchecked(built, variant, notes):
    result = sanitize([built("overtaken"), "source_long_after_an_overtaken_kernel", variant], env=TEST_DRIVER_ENV)
    result.assert_clean()
    assert ["another thread's launch" in note["message"] for note in result.report["unchecked"]] == notes


def exported_functions():
    return set(re.findall(r" (cu[A-Z]\w+)$", run(["nm", "-D", "--defined-only", PRELOAD]).stdout, re.M))


@pytest.mark.parametrize("flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]])
def test_each_function_of_the_header_has_a_row_or_is_harmless(flags):
    header = run(["gcc", "-E", "-P", *flags, header_folder() / "cuda.h"]).stdout
    declared = set(re.findall(r"CUresult\s+(cu\w+)\s*\([^;{]*\)\s*;", header))
    lists = re.findall(r'^ +"(.*)";?$', (ROOT / "interpose/cuda/harmless.c").read_text(), re.M)
    harmless = {f"cu{word}" for word in "".join(lists).split()}
    assert len(declared) > 450
    assert {name for name in declared - exported_functions() if name.split("_")[0] not in harmless} == set()
    assert {name for name in exported_functions() if name.split("_")[0] in harmless} == set()


def test_each_row_takes_as_many_parameters_as_the_header_says():
    def counts(text, pattern):
        return {name: listed.count(",") + (listed != "void") for name, listed in re.findall(pattern, text)}

    header = run(["gcc", "-E", "-P", "-D__CUDA_API_VERSION_INTERNAL", header_folder() / "cuda.h"]).stdout
    sources = sorted((ROOT / "interpose/cuda").glob("*.c"))
    rows = run(["gcc", "-E", "-P", "-D_GNU_SOURCE", f"-I{ROOT}", *sources]).stdout
    declared = counts(header, r"CUresult\s+(cu\w+)\s*\(([^;]*)\)\s*;")
    wrapped = counts(rows, r"static int wrap_(cu[A-Z]\w+)\(([^;{]*)\);")
    assert set(wrapped) == exported_functions()
    assert {name for name in wrapped if declared.get(name) != wrapped[name]} == {"cuEventCreateFromEGLSync"}


def test_the_adapters_structures_agree_with_the_header():
    done = run(["gcc", "-fsyntax-only", f"-I{ROOT}", f"-I{header_folder()}", PROGRAMS / "layouts.c"])
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="session")
def route(tmp_path_factory):
    @functools.cache
    def build(flags, is_shared):
        folder = tmp_path_factory.mktemp("routes")
        kind = ["-shared", "-fPIC"] if is_shared else ["-c"]
        runtime = compile_program(PROGRAMS / "runtime.c", folder, *kind, "-g0", "-O0", f"-I{header_folder()}")
        runtime = runtime.rename(folder / "libcudart.so.13") if is_shared else runtime
        return compile_cuda(PROGRAMS / "routes.c", folder, "-O0", *flags, runtime)

    def take(name, variant="fixed", flags=(), is_shared=False):
        return sanitize([build(flags, is_shared), name, variant], env=TEST_DRIVER_ENV)

    return take


def test_a_race_is_told_with_the_runtimes_names_at_the_users_line(route):
    result = route("two_copies")
    finding = result.only("queue-race")
    assert re.match(
        r"cudaMemcpyAsync reads .* default stream D1, and cudaMemcpyToSymbolAsync writes", finding["message"]
    )
    assert [frame["function"] for frame in finding["stacks"][0]["frames"][:2]] == ["cudaMemcpyAsync", "two_copies"]
    assert re.search(r"cudaStreamWaitEvent\. The default stream .* cudaStreamNonBlocking", result.stderr)
    assert "created with cudaMalloc" in result.stderr
    assert re.search(r"SUMMARY: .*routes\.c:\d+ in two_copies", result.stderr)


def test_a_launch_is_named_as_it_was_written(route):
    finding = route("refused_launch").only("bad-launch", "warning")
    assert finding["message"].startswith("scale<<<>>>: ")
    assert "4096 x 1 x 1 threads" in finding["message"]
    assert [frame["function"] for frame in finding["stacks"][0]["frames"][:2]] == ["scale<<<>>>", "refused_launch"]


def test_advice_names_the_runtimes_deallocator(route):
    assert re.search(r"10 device memory from cudaMalloc .*call cudaFree on", route("leaked_blocks").stderr, re.S)
    assert re.search(
        r"cudaFree: .* comes from cudaMallocHost.*free it with cudaFreeHost", route("wrong_free").stderr, re.S
    )


def test_a_leak_through_a_shared_runtime_is_the_users_own(route):
    finding = route("leaked_blocks", is_shared=True).only("handle-leak")
    assert (finding.get("library"), "from cudaMalloc" in finding["message"]) == (None, True)


def test_the_address_from_the_getter_tells_which_default_stream_is_meant(route):
    assert re.match(
        r"cudaMemsetAsync writes .* per-thread stream", route("per_thread_build").only("queue-race")["message"]
    )


def test_a_function_from_dlsym_is_checked_and_advice_is_in_the_drivers_terms(route):
    result = route("through_dlsym")
    assert result.only("queue-race")["message"].startswith("cuMemsetD32Async writes")
    assert "with cuStreamWaitEvent." in result.stderr


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("unknown_function", "cuStreamDrain"),
        ("unknown_symbol", "cuStreamDrain"),
        ("unknown_version", "cuEventSynchronize_v9"),
    ],
)
def test_an_unknown_function_is_passed_on_and_noted_and_later_races_are_found(route, name, function):
    result = route(name)
    result.assert_clean()
    assert f"{function} is unknown to xpusan" in result.stderr
    assert names_line(route(name, "bug").only("queue-race"), PROGRAMS / "routes.c", "after_the_unknown")


def test_linking_to_an_unknown_function_is_noted_only_if_it_is_the_drivers(route):
    result = route("unknown_import", flags=("-DLINKS_TO_UNKNOWN",))
    result.assert_clean()
    assert "links to cuStreamDrain" in result.stderr
    assert route("other_import").report["unchecked"] == []


def test_threads_that_create_and_destroy_everything_give_no_finding_and_take_no_more_memory(built):
    result = sanitize([built("churn"), "churn", "fixed"], env=TEST_DRIVER_ENV)
    result.assert_clean()
    assert result.report["unchecked"] == []
    assert int(result.stdout) < 500, "kilobytes in 6,000 rounds"
