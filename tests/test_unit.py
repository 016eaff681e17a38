import pytest
from support import BUILD, ROOT, run

SUITES = sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c") if path.stem != "main")


@pytest.mark.parametrize("suite", SUITES)
def test_check_suite_passes(suite):
    done = run([BUILD / "tests/unit" / suite], timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
