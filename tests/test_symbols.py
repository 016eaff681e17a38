"""Frames: names, lines, whose code they are, and how the text report shows them."""

import shutil

import pytest
from logs import Log, launch, stack_printed_by
from support import ROOT, compile_program, marked_line, run

SOURCE = ROOT / "tests/programs/report/places.cpp"


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("places"))


def report_on(program, folder, *options):
    result = launch(folder, Log().finding("use-after-release", stack_printed_by(program)), *options)
    return result, result.findings[0]["stacks"][0]["frames"]


def assert_names_the_inlined_call(frames):
    assert [(frame["function"], frame["file"], frame["line"]) for frame in frames[:2]] == [
        ("audio::Pool<int>::grow", str(SOURCE), marked_line(SOURCE, "INLINED")),
        ("audio::load", str(SOURCE), marked_line(SOURCE, "CALLER")),
    ]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("g++", ["-O0", "-gdwarf-4", "-no-pie"]), ("g++", ["-O2", "-gsplit-dwarf"]), ("clang++", ["-O2"])],
)
def test_each_compilers_output_gives_inlined_frames_and_one_fingerprint(tmp_path, places, compiler, flags):
    result, frames = report_on(compile_program(SOURCE, tmp_path, *flags, compiler=compiler), tmp_path)
    assert_names_the_inlined_call(frames)
    assert result.findings[0]["fingerprint"] == report_on(places, tmp_path)[0].findings[0]["fingerprint"]


def test_the_text_marks_and_quotes_the_users_line_and_folds_system_frames(tmp_path, places):
    text = report_on(places, tmp_path)[0].stderr
    line = marked_line(SOURCE, "INLINED")
    assert f"  > #0 audio::Pool<int>::grow  tests/programs/report/places.cpp:{line}\n" in text
    assert f"{line} | print_stack(); /* INLINED */\n" in text
    assert "frames in system headers …" in text and "stl_algo" not in text and "libc" not in text


def test_a_separate_debug_file_is_found(tmp_path, places):
    program = shutil.copy(places, tmp_path)
    run(["objcopy", "--only-keep-debug", program, "places.debug"], cwd=tmp_path)
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=places.debug", program], cwd=tmp_path)
    assert_names_the_inlined_call(report_on(program, tmp_path)[1])


def test_without_debug_information_frames_keep_their_names_and_the_report_says_what_to_do(tmp_path, places):
    run(["objcopy", "--strip-debug", places, tmp_path / "bare"])
    result, frames = report_on(tmp_path / "bare", tmp_path)
    assert frames[0]["function"] == "audio::load" and "line" not in frames[0]
    assert "build with -g" in result.stderr


def test_a_rebuilt_module_gives_no_wrong_lines(tmp_path, places):
    log = Log()
    log.module(str(places), build_id="00" * 20)
    result = launch(tmp_path, log.finding("use-after-release", stack_printed_by(places)))
    assert set(result.findings[0]["stacks"][0]["frames"][0]) == {"module", "offset"}
    assert "is not the build that ran" in result.stderr


def test_a_leak_in_a_runtime_says_whose_it_is_and_folds_its_frames(tmp_path, places):
    runtime = [("/opt/intel/lib/libur_adapter_level_zero.so.0", 16), *[("/opt/intel/lib/libsycl.so.8", 32)] * 5]
    called = launch(tmp_path, Log().finding("handle-leak", runtime + stack_printed_by(places)))
    assert called.findings[0]["library"] == "libur_adapter_level_zero.so.0"
    assert "… 5 frames in the SYCL runtime …" in called.stderr and "> #6 audio::Pool<int>::grow" in called.stderr
    assert "this leak is in the SYCL runtime" in launch(tmp_path, Log().finding("handle-leak", runtime)).stderr
    assert "library" not in launch(tmp_path, Log().finding("handle-leak", stack_printed_by(places))).findings[0]


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_debug_information_gives_inlined_frames(tmp_path, places, method):
    done = run(["objcopy", f"--compress-debug-sections={method}", places, tmp_path / "packed"])
    assert done.returncode == 0, done.stderr
    assert_names_the_inlined_call(report_on(tmp_path / "packed", tmp_path)[1])


@pytest.mark.parametrize("options", [[], ["-5"]])
def test_debug_information_that_dwz_has_shared_gives_inlined_frames(tmp_path, places, options):
    programs = [shutil.copy(places, tmp_path / name) for name in ("one", "two")]
    done = run(["dwz", *options, "-m", tmp_path / "shared.debug", *programs])
    assert done.returncode == 0, done.stderr
    assert_names_the_inlined_call(report_on(programs[0], tmp_path)[1])


def test_split_debug_information_that_is_lost_gives_lines_and_advice(tmp_path):
    program = compile_program(SOURCE, tmp_path, "-gsplit-dwarf")
    (split,) = tmp_path.glob("*.dwo")
    split.unlink()
    result, frames = report_on(program, tmp_path)
    assert frames[0]["line"] == marked_line(SOURCE, "INLINED")
    assert "inlined frames are missing. Keep its .dwo files" in result.stderr and "with -g" not in result.stderr
