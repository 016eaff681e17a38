"""Correct programs in the styles of applications give no finding."""

import functools
import re

import pytest
from support import ROOT, compile_program, sanitize

PROGRAMS = ROOT / "tests/programs/styles"
STYLES = [
    pytest.param(source, style, id=style)
    for source in sorted(PROGRAMS.glob("*.cpp"))
    for style in re.findall(r"^STYLE\((\w+)\)", source.read_text(), re.MULTILINE)
]
OPTIONS = {"failed_builds_and_calls": ["--disable", "bad-launch"]}  # it has launches refused on purpose


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(source):
        return compile_program(source, tmp_path_factory.mktemp("styles"), "-O0", "-std=c++20", "-lOpenCL")

    return build


@pytest.mark.parametrize(("source", "style"), STYLES)
def test_a_correct_program_is_silent(built, source, style):
    result = sanitize([built(source), style], *OPTIONS.get(style, []))
    result.assert_clean()
    assert result.report["unchecked"] == []


@pytest.mark.full
@pytest.mark.parametrize(("source", "style"), STYLES)
def test_a_correct_program_passes_with_deep(built, source, style):
    result = sanitize([built(source), style], "--deep", *OPTIONS.get(style, []))
    hands_over_by_future = style == "one_job_wanders_through_a_pool"  # an atomic, which the warning does not see
    allowed = {("concurrent-use", "warning")} if hands_over_by_future else set()
    assert result.status == 0 and set(result.kinds) <= allowed, result.stderr
