"""Has a release write the fixtures of tests/test_released.py. usage: record.py XPUSAN FOLDER

Run it once for each release, into a new folder. What a release wrote is never changed afterwards, except that this
machine's folders become /app and /tools, and that JSON loses its white space."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import CASES, ROOT, TOOLS, compile_program, run
from test_cases import Case
from test_libraries import robot_program

SAVED_CASES = ("queue-race__two_queues", "lock-order__submit_and_recycle", "handle-leak__chained_event")
PROGRAMS = ROOT / "tests/programs/report"


def main(xpusan, target, scratch):
    def keep(name, text):
        for folder, neutral in ((scratch, "/app/build"), (ROOT, "/app"), (TOOLS, "/tools")):
            text = text.replace(str(folder), neutral)
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text)

    def keep_report(name, *words, env=None):
        done = run([xpusan, *words[:1], "--json", scratch / "json", *words[1:]], env=env, cwd=ROOT)
        keep(name, json.dumps(json.loads((scratch / "json").read_text()), separators=(",", ":")) + "\n")
        return done

    rules = []

    def keep_baseline(name, command, options=(), env=None):
        text = keep_report(f"baselines/{name}.json", "--gen-suppressions", *options, *command, env=env).stderr
        rules.extend(re.findall(r"^# to suppress it:\n(.*\n)", text, re.M))

    for case in map(Case, sorted(CASES.glob("*__*.c*"))):
        if case.says["expect"] != "none" and "_PREFIX" not in case.says["build"]:
            env = dict(setting.split("=", 1) for setting in case.words("env"))
            keep_baseline(case.source.stem, [case.build(scratch), "bug"], case.words("options"), env)
    keep_baseline("renamed_library", [robot_program(scratch, "libompl.so.17")])
    keep_baseline("short_stacks", [compile_program(PROGRAMS / "ring.c", scratch)])
    keep_baseline("python", ["/usr/bin/python3", "-B", PROGRAMS / "races.py", "first", "second", "leak"])
    keep("generated.supp", "".join(sorted(set(rules))))

    (scratch / "rules").write_text("handle-leak:^main$\n")
    job = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 5}
    for rank, name in enumerate([*SAVED_CASES, SAVED_CASES[0]]):
        options = ["--save", scratch / f"rank{rank}", "--trace", os.devnull, "--suppressions", scratch / "rules"]
        run([xpusan, *options, scratch / name, "bug"], env={**job, "SLURM_PROCID": rank}, cwd=ROOT)
        keep(f"runs/{rank}.run", next((scratch / f"rank{rank}").iterdir()).read_text())
    formats = ["--junit", scratch / "junit"]
    keep("merged.txt", keep_report("merged.json", "report", *formats, target / "runs").stderr)
    keep("merged.xml", (scratch / "junit").read_text())


if __name__ == "__main__":
    os.environ["OCL_ICD_VENDORS"] = "pocl.icd"
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(folder))
