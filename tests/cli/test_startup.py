import importlib.util
import subprocess
import sys

import pytest

LOAD_TRITON = """
from facegan.cli.startup import loading_libraries
with loading_libraries():
    import triton
"""
THREADS_OF_RECONSTRUCT = """
import os, sys
from facegan.cli.main import app
assert "numpy" not in sys.modules
try:
    app(["reconstruct", "missing.jpg", "-o", "out"])
except SystemExit:
    print(os.environ["OPENBLAS_NUM_THREADS"])
"""


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="this build of torch has no Triton")
def test_no_leak_is_reported_at_exit():
    assert subprocess.run([sys.executable, "-c", LOAD_TRITON], capture_output=True, check=True).stderr == b""


def test_reconstruct_leaves_the_other_cores_to_its_workers(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    assert subprocess.check_output([sys.executable, "-c", THREADS_OF_RECONSTRUCT]).strip() == b"1"
