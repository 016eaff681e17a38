"""--kernels: what twins find and leave alone, how programs get their code, and what happens when a part fails."""

import os
import pty
import re
import shutil
import subprocess

import pytest
from kernel_support import DRIVERS, KERNELS, assert_found, driver_env, kernel_places, notes, program
from support import (
    BUILD,
    RUSTICL,
    XPUSAN,
    compile_program,
    compile_spirv,
    compile_sycl,
    level_zero_env,
    llvm_tool,
    run,
    sanitize,
    sycl_env,
)

HEAD = "kernel void run(global const int *in, global int *out, global int *more, local int *shared, int n)\n"
UNINITIALIZED = ("--enable", "uninitialized-read")
OTHER_DRIVERS = DRIVERS[1:]


def launch_all(source, *options, build="", **run_options):
    return sanitize([program("launch_all"), source, f"-w -I{KERNELS} {build}"], *options, timeout=600, **run_options)


def scenario(words, *options, **run_options):
    return sanitize([program("scenarios"), *words.split()], "--kernels", *options, **run_options)


def marked_faults(source):
    lines = enumerate(source.read_text().splitlines(), 1)
    return [(mark[1], number) for number, line in lines if (mark := re.search(r"; +/\* ([a-z-]+) \*/$", line))]


@pytest.mark.full
@pytest.mark.parametrize("mode", ["bounds", "all"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_unusual_kernels_give_the_same_results_and_no_finding(driver, mode):
    source, env = KERNELS / "correct.cl", driver_env(driver)
    native = run([program("launch_all"), source, f"-w -I{KERNELS}"], env=env, timeout=600)
    result = launch_all(source, f"--kernels={mode}", env=env)
    result.assert_clean()
    assert result.stdout == native.stdout != ""
    assert [note.split()[1] for note in notes(result)] == ["last_group"] * (mode == "all") + ["kept_pointers"]


@pytest.mark.full
def test_so_do_kernels_in_opencl_c_2_0():
    source, env = KERNELS / "correct_2_0.cl", driver_env("intel")
    native = run([program("launch_all"), source, f"-w -I{KERNELS} -cl-std=CL2.0"], env=env, timeout=600)
    result = launch_all(source, "--kernels", build="-cl-std=CL2.0", env=env)
    result.assert_clean()
    assert result.stdout == native.stdout != ""
    assert [note for note in notes(result) if "not checked" in note] == []


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_fault_is_found_at_its_line(driver):
    source = KERNELS / "faulty.cl"
    result = launch_all(source, "--kernels", env=driver_env(driver))
    assert_found(result, marked_faults(source))
    for words in ("at offset -4 of argument 0 (in), before the start", "constant array table", "private array fixed"):
        assert words in result.stderr
    inlined = next(finding for finding in result.findings if "offset -4" in finding["message"])
    assert [frame["function"] for frame in inlined["stacks"][0]["frames"]] == ["fetch", "overruns"]


@pytest.mark.full
def test_bounds_alone_finds_every_overrun_also_after_a_return_before_a_barrier():
    source = KERNELS / "faulty.cl"
    result = launch_all(source, "--kernels=bounds")
    assert_found(result, [fault for fault in marked_faults(source) if fault[0] == "out-of-bounds"])


@pytest.mark.parametrize("options", [[], ["--deep"]], ids=["default", "deep"])
def test_a_finding_has_the_kernels_line_and_then_the_launch(options):
    result = scenario("overrun", *options)
    finding = result.only("out-of-bounds")
    assert "work-item 255 writes 4 bytes at offset 1024 of argument 0 (out), past the end" in finding["message"]
    kernel, launch = finding["stacks"]
    assert (
        kernel["frames"][0] | {"language": "kernel", "function": "poke", "file": "<source>", "line": 4}
        == kernel["frames"][0]
    )
    assert "run_poke" in [frame.get("function") for frame in launch["frames"]]
    assert "4 | out[first + step * i] = in[i] + 1;" in result.stderr
    assert result.status == 66


# A scenario, its options, and the one finding's kind, severity and words.
FINDINGS = {
    "sub_buffer": ((), "out-of-bounds", "error", "which has 512 bytes"),
    "null_buffer": ((), "out-of-bounds", "error", "argument 1 (in), which is NULL"),
    "svm": ((), "out-of-bounds", "error", "offset -68 of argument 0 (out), before the start of SVM allocation A1"),
    "in_place 1": ((), "kernel-race", "error", "there too"),
    "stripes_that_meet": ((), "queue-race", "error", "writes bytes 12 to 15"),
    "beside_a_read 127": ((), "queue-race", "error", "bytes 508 to 511"),
    "half_written 129": (UNINITIALIZED, "uninitialized-read", "warning", "reads bytes 512 to 515"),
    "half_written_and_read_back 129": (UNINITIALIZED, "uninitialized-read", "warning", "reads bytes 512 to 515"),
    "padded 1": (UNINITIALIZED, "uninitialized-read", "warning", "reads bytes 32 to 63"),
    "write_only": ((), "uninitialized-read", "warning", "was created write-only"),
}
CLEAN = ["in_place 0", "stripes", "beside_a_read 128", "half_written 128", "half_written_and_read_back 128", "padded 2"]
UNNOTICED = ["gated", "threads", "refused"]


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("words", FINDINGS)
def test_a_faulty_use_of_a_correct_kernel(words, driver):
    options, kind, severity, text = FINDINGS[words]
    result = scenario(words, *options, env=driver_env(driver))
    assert text in result.only(kind, severity)["message"]
    assert result.status == (66 if severity == "error" else 0)


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("words", CLEAN + UNNOTICED)
def test_a_correct_program_behaves_as_before(words, driver):
    result = scenario(words, *UNINITIALIZED, *(["--disable=bad-launch"] * (words == "refused")), env=driver_env(driver))
    result.assert_clean()
    assert notes(result) == []


@pytest.mark.parametrize("then", ["exit", "_exit", "abort"])
def test_a_fault_is_reported_though_no_wait_for_its_launch_was_seen(then):
    assert kernel_places(scenario(f"unseen {then}", "--leaks=off", timeout=60)) == [("out-of-bounds", [4])]


def test_an_early_exit_says_that_launches_went_unchecked():
    assert any("not seen to end" in note for note in notes(scenario("unseen _exit", "--leaks=off", timeout=60)))


@pytest.mark.parametrize("status", [1, 2], ids=["running", "submitted"])
@pytest.mark.parametrize("env", [{}, RUSTICL], ids=["pocl", "rusticl"])
def test_a_callback_that_waits_for_the_program_holds_up_no_launch(env, status):
    scenario(f"held_callback {status}", env=env, timeout=60).assert_clean()


@pytest.mark.parametrize("driver", DRIVERS)
def test_twins_do_not_keep_a_context_alive(driver):
    scenario("stripes", env=driver_env(driver) | {"AWAIT_CONTEXT": 1}, timeout=60).assert_clean()


@pytest.mark.full
def test_usm():
    assert "4 of them before the pointer" in scenario("usm", env=driver_env("intel")).only("out-of-bounds")["message"]


def test_a_kind_that_is_disabled_by_name_stays_off():
    scenario("write_only", "--disable", "uninitialized-read").assert_clean()


def test_a_linked_program_with_a_header():
    result = scenario("linked 1")
    frames = result.only("out-of-bounds")["stacks"][0]["frames"]
    assert [(frame["function"], frame["file"], frame["line"]) for frame in frames] == [
        ("put", "put.cl", 40),
        ("poke", "<source>", 3),
    ]
    assert "40 | void put(" in result.stderr


def test_a_binary_is_checked_if_its_source_was_ever_seen(tmp_path):
    for _ in range(2):
        assert kernel_places(scenario("cached 1", cwd=tmp_path)) == [("out-of-bounds", [4])]
    result = scenario("cached 0", cwd=tmp_path, env=own_cache(tmp_path))
    result.assert_clean()
    assert "PYOPENCL_NO_CACHE=1" in notes(result)[0]


@pytest.mark.parametrize(
    ("patterns", "is_checked"), [("other,p?k*", True), ("pok", False), ("*oke", True), ("oke*", False)]
)
def test_the_filter_takes_whole_names(patterns, is_checked):
    result = sanitize(
        [program("scenarios"), "in_place", "1"], env={"XPUSAN_OPTIONS": f"kernels=all,kernel_filter={patterns}"}
    )
    assert (result.kinds, notes(result)) == ([("kernel-race", "error")] * is_checked, [])


@pytest.mark.parametrize("rule", ["out-of-bounds:^poke$", "*:^put.cl$"])
def test_suppressions_match_kernels_and_their_files(rule, tmp_path):
    (tmp_path / "rules").write_text(rule)
    scenario("linked 1", "--suppressions", tmp_path / "rules").assert_clean()


def test_the_flag_never_takes_the_next_word():
    assert run([XPUSAN, "--kernels", "echo", "bounds"]).stdout == "bounds\n"
    assert "takes off|bounds|all, not 'some'" in run([XPUSAN, "--kernels=some", "true"]).stderr


def own_cache(folder):
    """An empty cache of twins, with the driver's cache where it was."""
    usual = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    return {
        "XDG_CACHE_HOME": folder / "cache",
        "POCL_CACHE_DIR": os.environ.get("POCL_CACHE_DIR", f"{usual}/pocl/kcache"),
    }


def with_compiler(folder, script):
    compiler = folder / llvm_tool("clang")
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}", **own_cache(folder)}


def test_a_second_run_compiles_nothing_and_a_damaged_entry_is_made_anew(tmp_path):
    env = with_compiler(tmp_path, f'echo >>{tmp_path}/runs; exec {shutil.which(llvm_tool("clang"))} "$@"')

    def compilations():
        scenario("overrun", env=env).only("out-of-bounds")
        return len((tmp_path / "runs").read_text())

    assert [compilations(), compilations()] == [1, 1]
    (entry,) = (tmp_path / "cache/xpusan/kernels").iterdir()
    whole = entry.read_bytes()
    for count, damaged in enumerate([whole[:100], whole.replace(b"xs_bad", b"xs_sad", 1)], 2):
        entry.write_bytes(damaged)
        assert compilations() == count


def cache_entries(folder):
    """An entry that is made anew is another file."""
    return {path: path.stat().st_ino for path in (folder / "cache/xpusan/kernels").iterdir()}


def test_a_second_run_that_takes_the_same_binary_leaves_the_cache_as_it_is(tmp_path):
    env = {"XDG_CACHE_HOME": tmp_path / "cache", "POCL_CACHE_DIR": tmp_path / "pocl"}  # which goes into its binaries

    def entries(run_name):
        (tmp_path / run_name).mkdir()
        scenario("cached 1", cwd=tmp_path / run_name, env=env).only("out-of-bounds")
        return cache_entries(tmp_path)

    assert entries("first") == entries("second")


@pytest.mark.full
def test_a_second_run_builds_no_twin_on_a_driver_with_no_cache_of_its_own(tmp_path):
    def entries():
        scenario("overrun", env=driver_env("intel") | own_cache(tmp_path)).only("out-of-bounds")
        return cache_entries(tmp_path)

    first = entries()
    (build,) = (path for path in first if b"\x7fELF" in path.read_bytes())
    assert entries() == first
    build.write_bytes(build.read_bytes()[:-1])
    assert entries()[build] != first[build]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("kill -SEGV $$", "crashed"),
        ("kill -KILL $PPID", "the helper crashed"),
        ("exec sleep 60", "not done after 1 seconds"),
    ],
)
def test_a_helper_that_fails_leaves_the_kernel_as_it_is(script, words, tmp_path):
    patience = {"XPUSAN_COMPILE_SECONDS": 1} if "sleep" in script else {}
    result = scenario("threads", env=with_compiler(tmp_path, script) | patience | {"TMPDIR": tmp_path})
    result.assert_clean()
    (note,) = notes(result)
    assert note.startswith("kernel poke was not checked inside") and words in note


def test_without_the_helper_all_else_works_and_doctor_says_so(tmp_path):
    for part in ("bin/xpusan", "lib/libxpusan.so"):
        (tmp_path / part).parent.mkdir()
        shutil.copy(BUILD / part, tmp_path / part)
    done = run([tmp_path / "bin/xpusan", "--kernels", program("scenarios"), "gated"])
    assert done.returncode == 0 and "the helper cannot be run" in done.stderr
    assert "--kernels needs" in run([tmp_path / "bin/xpusan", "doctor"]).stdout
    assert "--kernels uses LLVM" in run([XPUSAN, "doctor"]).stdout


def test_source_that_does_not_compile_gives_the_drivers_own_log(tmp_path):
    (tmp_path / "wrong.cl").write_text(f"{HEAD}{{ out[0] = missing; }}")
    result = launch_all(tmp_path / "wrong.cl", "--kernels")
    assert (result.status, notes(result)) == (2, [])
    assert "undeclared identifier 'missing'" in result.stdout and "error -11 from" in result.stderr


def test_a_changed_header_makes_a_new_twin(tmp_path):
    (tmp_path / "main.cl").write_text(f'#include "shift.h"\n{HEAD}{{ out[get_global_id(0) + SHIFT] = 1; }}')
    for shift in (0, 1):
        (tmp_path / "shift.h").write_text(f"#define SHIFT {shift}\n")
        result = launch_all(tmp_path / "main.cl", "--kernels=bounds", build=f"-I{tmp_path}")
        assert kernel_places(result) == [("out-of-bounds", [3])] * shift


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('__asm__ volatile(""); out[get_global_id(0)] = 1;', "was not checked inside: it has inline assembly"),
        ("global int *all[] = {out, more}; all[n % 2][get_global_id(0)] = 1;", "pointers that come from memory"),
        ("local char big[LARGE]; big[get_local_id(0) * n % LARGE] = 1;", "its shadow does not fit"),
    ],
)
@pytest.mark.full
def test_what_cannot_be_checked_runs_and_is_listed_once(body, words, tmp_path):
    (tmp_path / "odd.cl").write_text(f"{HEAD}{{ {body} }}")
    size = re.search(r"LOCAL_MEM_SIZE +(\d+)", run(["clinfo", "--raw"]).stdout)[1]
    result = launch_all(tmp_path / "odd.cl", "--kernels", build=f"-DLARGE={int(size) // 2}")
    result.assert_clean()
    assert [words in note for note in notes(result)] == [True]


@pytest.mark.parametrize("driver", OTHER_DRIVERS)
def test_a_spirv_program(driver, tmp_path):
    (tmp_path / "shift.cl").write_text(f"{HEAD}{{\n out[get_global_id(0) + 1] = in[3];\n}}")
    module = compile_spirv(tmp_path / "shift.cl", tmp_path, "-gline-tables-only")
    result = sanitize([program("launch_all"), module], "--kernels", env=driver_env(driver))
    assert kernel_places(result) == [("out-of-bounds", [3])], result.stderr


def test_a_terminal_shows_what_is_being_compiled():
    ours, theirs = pty.openpty()
    subprocess.run([XPUSAN, "--kernels", program("scenarios"), "stripes"], stderr=theirs, check=True, timeout=120)
    assert b"xpusan: building the twin of poke" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("way", ["immediate", "regular"])
def test_a_level_zero_module(way, tmp_path):
    source = "kernel void shift(global int *out, int by)\n{\n out[get_global_id(0) + by] = 1;\n}"
    (tmp_path / "shift.cl").write_text(source)
    module = compile_spirv(tmp_path / "shift.cl", tmp_path, "-gline-tables-only")
    command = [compile_program(KERNELS / "ze_shift.c", tmp_path, "-lze_loader"), module, way]
    correct, faulty = (sanitize([*command, by], "--kernels=bounds", env=level_zero_env(spirv=True)) for by in "01")
    correct.assert_clean()
    assert (notes(correct), kernel_places(faulty)) == ([], [("out-of-bounds", [3])]), faulty.stderr
    assert "work-item 255 writes 4 bytes at offset 1024" in faulty.stderr


@pytest.mark.full
def test_a_sycl_program_on_opencl_and_on_level_zero(tmp_path):
    binary = compile_sycl(KERNELS / "sycl_shift.cpp", tmp_path)
    for adapter in ("opencl", "legacy"):
        env = sycl_env(adapter) | {"UR_L0_DISABLE_USM_ALLOCATOR": 1}  # a block from its pool has the pool's bounds
        correct, faulty = (sanitize([binary, by], "--kernels=bounds", env=env) for by in "01")
        correct.assert_clean()
        assert "work-item 255 writes 4 bytes at offset 1024" in faulty.only("out-of-bounds")["message"]
