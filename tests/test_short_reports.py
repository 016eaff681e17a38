"""Reports stay short and readable: folded findings, the page's table and drawings, and people's own names."""

import json
import re

import html5lib
import pytest
from browser import evaluate_in
from logs import Log, launch, stack_printed_by
from support import ROOT, compile_program, marked_line, sanitize

SOURCE = ROOT / "tests/programs/report/repeats.c"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def repeats(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("repeats"), "-O0", "-lOpenCL")


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return stack_printed_by(compile_program(SOURCE.with_name("places.cpp"), tmp_path_factory.mktemp("places")))


def page_at(path):
    return html5lib.HTMLParser(strict=True, namespaceHTMLElements=False).parse(path.read_text())


def place(mark):
    return f"tests/programs/report/repeats.c:{marked_line(SOURCE, mark)}"


def test_the_text_folds_findings_of_one_function_and_the_json_keeps_each(repeats):
    result = sanitize([repeats], env={"GITHUB_ACTIONS": "true"}, cwd=ROOT)
    assert len(result.findings) == result.stderr.count("::error file=") == 5
    assert sorted(re.findall(r"^SUMMARY: .* in (.*)", result.stderr, re.M)) == ["leak_once", "leak_thrice"]
    folded = re.findall(r"^xpusan: also handle-leak (.*): 1 plan ", result.stderr, re.M)
    assert len(set(folded)) == 3 and sum(line.startswith(f"{place('HELPER')}, called from ") for line in folded) == 1
    assert all(place(mark) in result.stderr for mark in ("FIRST", "SECOND", "CALLER"))
    assert sanitize([repeats], "--gen-suppressions").stderr.count("ERROR") == 5


def test_an_error_or_another_kind_is_never_folded_and_folded_lines_have_an_end(tmp_path, frames):
    log = Log().finding("queue-race", frames, severity="warning").finding("queue-race", frames)
    for offset in range(300):
        log.finding("deadlock", [("[driver]", offset), *frames])
    result = launch(tmp_path, log)
    assert len(result.findings) == 302
    assert re.findall(r"==(\w+): xpusan: (.*)", result.stderr) == [
        ("WARNING", "queue-race"),
        ("ERROR", "queue-race"),
        ("ERROR", "deadlock"),
    ]
    assert (result.stderr.count("xpusan: also"), result.stderr.count("are left out; --json has each")) == (100, 1)


def test_the_page_opens_with_a_table_of_all_findings_and_folds_them_below(repeats, tmp_path):
    sanitize([repeats], "--html", tmp_path / "page.html", cwd=ROOT)
    main = page_at(tmp_path / "page.html").find(".//main")
    rows = main[0].findall(".//tr[@data-finding]")
    assert sorted(row[3].text for row in rows) == ["leak_once"] * 2 + ["leak_thrice"] * 3
    assert [row.get("data-finding") for row in rows] == [f.get("id") for f in main.findall(".//details[@data-kind]")]
    assert len(main.findall("details[@data-kind]")) == 2
    assert {summary.text for summary in main.findall("details[@class='family']/summary")} == {
        "2 more of this kind in leak_thrice",
        "1 more of this kind in leak_once",
    }


@pytest.mark.full
def test_a_row_or_a_search_opens_a_folded_finding_in_chromium(frames, tmp_path):
    log = Log()
    for offset, kind in enumerate(["deadlock"] * 3 + ["bad-unlock"] * 2):
        log.finding(kind, [("[driver]", offset), *frames], message=f"number_{offset}")
    launch(tmp_path, log, "--html", "page.html")
    script = """{
      const visible = (selector) => [...document.querySelectorAll(selector)].map(e => Number(e.checkVisibility()));
      const before = visible(".finding");
      document.querySelectorAll("#overview button")[1].click();
      const clicked = visible(".finding");
      const search = Object.assign(document.querySelector("[type=search]"), {value: "number_4"});
      search.dispatchEvent(new Event("input", {bubbles: true}));
      return [before, clicked, visible(".finding"), visible("[data-finding]")].map(flags => flags.join(""));
    }"""
    seen = evaluate_in((tmp_path / "page.html").as_uri(), script, tmp_path / "profile")
    assert seen == ["10010", "11110", "00001", "00001"]


def test_a_race_is_drawn_in_the_order_of_its_commands_with_readable_kernel_names(repeats, tmp_path):
    result = sanitize([repeats, "race"], "--leaks=off", "--html", tmp_path / "html", "--trace", tmp_path / "trace")
    (finding,) = result.findings
    assert "kernel image::Blur<float> " in finding["message"]
    assert "_ZTS" not in json.dumps(finding) + (tmp_path / "trace").read_text()
    race = page_at(tmp_path / "html").find(".//details[@data-kind='queue-race']")
    labels = [text.text for text in race.iter(f"{SVG}text")]
    assert labels.index("clEnqueueFillBuffer") < labels.index("kernel image::Blur<float>")
    assert labels.count("out of order") == 2
    assert [side[0].text.split()[0] for side in race.find("div[@class='sides']")] == ["clEnqueueFillBuffer", "kernel"]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z5saxpyPfS_i", "saxpy"),
        ("_ZTSN12_GLOBAL__N_15ScaleE", "Scale"),
        ("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_EUlNS0_2idILi1EEEE_", "main::{lambda#1}::{lambda#1}"),
        (
            "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIZZ4mainENKUlRNS0_7handlerEE_clES4_E9VectorAddEE",
            "__pf_kernel_wrapper<main::{lambda#1}::VectorAdd>",
        ),
        ("_ZTSZZ4mainENKUlRN4sy", "_ZTSZZ4mainENKUlRN4sy"),
        ("scale_Z5saxpyPfS_i", "scale_Z5saxpyPfS_i"),
    ],
)
def test_kernel_names_are_demangled_in_findings_and_notes(tmp_path, symbol, name):
    log = Log().finding("queue-race", 1, message=f"kernel {symbol}, again")
    log.unchecked(f"kernel {symbol} has no source")
    report = launch(tmp_path, log).report
    assert report["findings"][0]["message"] == f"kernel {name}, again"
    assert report["unchecked"][0]["message"] == f"kernel {name} has no source"


@pytest.mark.parametrize("name", ["画像処理", "معالجة", "обработка", "🧪"])
def test_long_names_in_any_script_are_cut_between_characters(tmp_path, name):
    sides = [{"frames": 1, "actor": queue, "subject": "a" + name * 40} for queue in ("Q1", "Q2")]
    log = Log("./app", "a" + name * 500).finding("queue-race", *sides, message=f"kernel {name} _Z{name}")
    result = launch(tmp_path, log, "--html=html", "--junit=junit", "--sarif=sarif")
    for text in (result.stderr, *((tmp_path / output).read_text() for output in ("html", "junit", "sarif"))):
        assert f"kernel {name} _Z{name}" in text and "\\x" not in text
    assert "out of order" not in (tmp_path / "html").read_text()
