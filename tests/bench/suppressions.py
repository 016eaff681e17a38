"""What many suppressions cost on many findings: the time of a whole run, with its symbols and its text report."""

import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
MOST_SECONDS, MOST_GROWTH = 2, 2.5
RULE_SHAPES = ("handle-leak:^load_{}_part$", "*:oad_{}_par", "handle-leak:^load*_{}_*part$", "*:vendor_{}/*.cpp")


def command(folder: Path, rules: int) -> list[str | Path]:
    """A program that leaks in twice as many functions as there are rules. Three rules of four hide one leak each."""
    names = [f"load_{number}_part" for number in range(2 * rules)]
    functions = [f"void {name}(void) {{ leak(); }}" for name in names]
    leak = 'static char objects[1 << 16], *next = objects; void leak(void) { xpusan_created("plan", next++); }'
    main = ["int main(void) {", *(f"{name}();" for name in names), "}"]
    (folder / "leaks.c").write_text("\n".join(["#include <xpusan.h>", leak, *functions, *main]))
    subprocess.run(["gcc", "-g", f"-I{BUILD}/include", "leaks.c", "-o", "leaks"], cwd=folder, check=True)
    (folder / "rules").write_text("\n".join(RULE_SHAPES[n % len(RULE_SHAPES)].format(n) for n in range(rules)))
    return [BUILD / "bin/xpusan", "--suppressions", folder / "rules", folder / "leaks"]


def best_seconds(rules: int) -> float:
    times = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as text:
        words = command(Path(folder), rules)
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run(words, stderr=text, check=False)
            times.append(time.perf_counter() - start)
        text.seek(0)
        assert text.read().endswith(f"{rules * 5 // 4} errors, {rules * 3 // 4} suppressed\n".encode())
    return min(times)


def suppressions() -> None:
    few, many = best_seconds(1_000), best_seconds(10_000)
    print(f"1,000 rules on 2,000 findings take {few:.2f} s")
    print(f"10,000 rules on 20,000 findings take {many:.2f} s (at most {MOST_SECONDS})")
    print(f"each finding then takes {many / 10 / few:.2f} times as long (at most {MOST_GROWTH})")
