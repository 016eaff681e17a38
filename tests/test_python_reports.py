"""Baselines, suppressions and report formats for findings that have Python frames."""

import json
import re
import shutil

import html5lib
import junitparser
import pytest
from support import ROOT, XPUSAN, run, sanitize

PYTHON = ["/usr/bin/python3", "-B"]
RACES = ROOT / "tests/programs/report/races.py"
LEAKS = """import ctypes
cl = ctypes.CDLL("libOpenCL.so.1")
cl.clCreateContextFromType.restype = ctypes.c_void_p
context = ctypes.c_void_p(cl.clCreateContextFromType(None, ctypes.c_uint64(1), None, None, None))
"""
LEAK = "cl.clCreateUserEvent(context, None)"


def generated_rules(result):
    return re.findall(r"^# to suppress it:\n(.*)$", result.stderr, re.M)


def functions(findings):
    return sorted(finding["location"]["function"] for finding in findings)


def run_script(folder, body, *options, name="app.py", **run_options):
    (folder / name).write_text(f"{LEAKS}{body}\ncl.clReleaseContext(context)\n")
    return sanitize([*PYTHON, name], *options, cwd=folder, **run_options)


def test_a_baseline_of_one_race_shows_another_and_survives_an_edit(tmp_path):
    script = shutil.copy(RACES, tmp_path)
    (tmp_path / "baseline").write_text(json.dumps(sanitize([*PYTHON, script, "first"]).report))
    (tmp_path / "races.py").write_text("# moved\n" * 7 + RACES.read_text())
    result = sanitize([*PYTHON, script, "second", "first"], "--baseline", tmp_path / "baseline")
    assert (result.status, functions(result.findings), len(result.report["hidden"])) == (66, ["second"], 1)
    assert "sharper" not in result.stderr


def test_a_generated_rule_covers_its_own_race_and_no_other_of_the_binding(tmp_path):
    (rule,) = generated_rules(sanitize([*PYTHON, RACES, "second"], "--gen-suppressions"))
    assert rule == "queue-race:^tests/programs/report/races.py:second$"
    (tmp_path / "rules").write_text(rule)
    result = sanitize([*PYTHON, RACES, "first", "second"], "--suppressions", tmp_path / "rules")
    assert (len(result.findings), functions(result.report["hidden"])) == (1, ["second"])


@pytest.mark.parametrize("name", ["app.py", "応用 #1.py"])
def test_each_generated_rule_hides_one_finding_in_a_module_a_method_or_a_lambda(tmp_path, name):
    body = f"""
{LEAK}
{LEAK}
class Job:
    def تشغيل(self):
        {LEAK}
        (lambda: {LEAK})()
Job().تشغيل()"""
    rules = generated_rules(run_script(tmp_path, body, "--gen-suppressions", name=name))
    assert sorted(rule.rpartition(":")[2] for rule in rules) == ["11$", "6$", "7$", "Job.تشغيل$"]
    for rule in rules:
        (tmp_path / "rules").write_text(rule)
        result = run_script(tmp_path, body, "--suppressions=rules", name=name)
        assert (len(result.findings), len(result.report["hidden"])) == (3, 1), rule


def test_a_fingerprint_has_nothing_that_differs_between_versions_of_python(tmp_path):
    plain = run_script(tmp_path, f"class Job:\n    def run():\n        {LEAK}\nJob.run()")
    nested = run_script(tmp_path, f"class Job:\n    def run():\n        [{LEAK} for _ in 'a']\nJob.run()")
    other = run_script(tmp_path, f"class Job:\n    def walk():\n        {LEAK}\nJob.walk()")
    plain, nested, other = (result.only("handle-leak")["fingerprint"] for result in (plain, nested, other))
    assert plain == nested != other


def test_functions_of_one_name_have_their_own_rule_fingerprint_and_report(tmp_path):
    body = f"""
class First(
    object,
):
    source = '''
kernel void f(global int *a) {{
if (*a) *a = *a > 1 ? 0 : 1;
}}'''
# class Remark:
    @staticmethod
    def run(
    ):
        def helper(): pass
        {LEAK}
    class Inner:
        async def run(): {LEAK}
if True:
    def run():
        {LEAK}
class Second:
\tif True:
\t\tdef run():
\t\t\t{LEAK}
First.run(), run(), Second.run(), next(First.Inner.run().__await__(), None)"""
    result = run_script(tmp_path, body, "--gen-suppressions", "--save=runs")
    rules = sorted(generated_rules(result))
    assert rules == [f"handle-leak:^app.py:{scope}run$" for scope in ("First.Inner.", "First.", "Second.", "")]
    assert len({finding["fingerprint"] for finding in result.findings}) == 4
    for rule, totals in (rules[1], "3 errors, 1 suppressed"), ("*:^app.py:*run$", "0 errors, 4 suppressed"):
        (tmp_path / "rules").write_text(rule)
        text = run([XPUSAN, "report", "--suppressions=rules", "runs"], cwd=tmp_path).stderr
        assert text.endswith(f"xpusan: {totals}\n") and "xpusan: also" not in text


def test_a_fingerprint_has_the_package_and_not_the_checkouts_name(tmp_path):
    def fingerprint(checkout, package):
        for name in ".git/HEAD", "__init__.py", f"{package}/__init__.py":
            (tmp_path / checkout / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / checkout / name).touch()
        return run_script(tmp_path / checkout / package, LEAK).only("handle-leak")["fingerprint"]

    assert fingerprint("here", "unit") == fingerprint("there", "unit") != fingerprint("here", "system")


def test_a_baseline_tells_two_tests_apart_however_deep_their_common_helpers_go(tmp_path):
    body = f"""
def helper(depth):
    helper(depth - 1) if depth else {LEAK}
def test_old():
    helper(5)
def test_new():
    helper(5)
"""
    (tmp_path / "baseline").write_text(json.dumps(run_script(tmp_path, body + "test_old()").report))
    assert run_script(tmp_path, body + "test_old()", "--baseline=baseline").status == 0
    assert run_script(tmp_path, body + "test_new()", "--baseline=baseline").status == 66


def test_one_line_is_one_finding_however_a_library_gets_there(tmp_path):
    body = f"""import threading, concurrent.futures
def job():
    {LEAK}
thread = threading.Thread(target=job)
thread.start(), thread.join()
concurrent.futures.ThreadPoolExecutor().submit(job).result()"""
    assert run_script(tmp_path, body).only("handle-leak")["count"] == 2


def test_every_format_names_the_test_and_leads_to_the_python_line(tmp_path):
    (tmp_path / ".git").mkdir()
    test = "test_app.py::test_処理[<b>&]"
    body = f"def serve():\n    {LEAK}\n    {LEAK}\nserve()"
    env = {"PYTEST_CURRENT_TEST": f"{test} (call)", "GITHUB_ACTIONS": "true"}
    result = run_script(tmp_path, body, "--sarif=sarif", "--junit=junit", "--html=html", env=env)
    assert [finding["test"] for finding in result.findings] == [test] * 2
    assert f"\n  test: {test}\n" in result.stderr and f"(test {test})\n" in result.stderr
    assert sorted(re.findall(r"^::error file=app.py,line=(\d+),", result.stderr, re.M)) == ["6", "7"]
    results = json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"]
    places = [result["locations"][0]["physicalLocation"] for result in results]
    assert {(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places} == {("app.py", 6), ("app.py", 7)}
    (suite,) = junitparser.JUnitXml.fromfile(str(tmp_path / "junit"))
    assert [test in case.name and test in case.result[0].text for case in list(suite)[1:]] == [True] * 2
    page = html5lib.HTMLParser(strict=True, namespaceHTMLElements=False).parse((tmp_path / "html").read_text())
    assert [row[4].text for row in page.findall(".//tr[@data-finding]")] == [test] * 2
    assert [item.text for item in page.iter("dd")].count(test) == 2


@pytest.mark.parametrize("change", ["os.remove(__file__)", "open(__file__, 'w').close()"])
def test_a_source_file_that_is_gone_leaves_its_name_and_line(tmp_path, change):
    result = run_script(tmp_path, f"import os\n{change}\n{LEAK}", "--html=html", "--sarif=sarif", "--junit=junit")
    assert result.only("handle-leak")["location"] == {"function": "<module>", "file": "app.py", "line": 7}
    assert "SUMMARY: xpusan: handle-leak app.py:7 in <module>\n" in result.stderr
    assert "app.py:7" in (tmp_path / "html").read_text()


def test_the_line_at_which_one_package_calls_another_is_not_folded(tmp_path):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "inner.py").write_text("def a(*rest): b(*rest)\ndef b(make, context): make(context, None)\n")
    (packages / "outer.py").write_text(
        "import inner\ndef a(*rest): b(*rest)\ndef b(*rest): c(*rest)\ndef c(*rest): inner.a(*rest)\n"
    )
    result = run_script(tmp_path, "import outer; outer.a(cl.clCreateUserEvent, context)", env={"PYTHONPATH": packages})
    assert re.search(r"#\d+ c +\S*outer.py:4\n +… 2 frames in outer …\n +> ", result.stderr), result.stderr
