import re

from support import ROOT, run


def test_the_demo_shows_each_of_its_findings_and_ends_with_a_clean_run():
    done = run([ROOT / "scripts/demo"], timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    *faulty, clean = done.stdout.split("\n=== ")[1:]
    kinds = ["handle-leak", "cross-context", "double-lock", "queue-race", "reentrant-execution"]
    assert [re.search(r"SUMMARY: xpusan: (\S+)", part)[1] for part in faulty] == kinds
    assert "best_ms=" in clean and "xpusan:" not in clean
