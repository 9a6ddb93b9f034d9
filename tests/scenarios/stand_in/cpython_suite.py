"""Runs a module of CPython's own tests, with an array alive so that holder scans have work.

It prints those that fail here and pass untraced. usage: cpython_suite.py MODULE
"""

import os
import signal
import subprocess
import sys
import unittest

import cupy


def passes_untraced(test):
    command = [sys.executable, "-m", "unittest", getattr(test, "test_case", test).id()]
    return not subprocess.run(command, env={"PATH": os.environ["PATH"]}).returncode


# A shell ignores it for a job in the background.
signal.signal(signal.SIGINT, signal.default_int_handler)
array = cupy.ndarray()
result = unittest.main(f"test.{sys.argv[1]}", argv=[sys.argv[0]], exit=False).result
assert result.testsRun > 20
print("harmed:", [test for test, _ in result.failures + result.errors if passes_untraced(test)])
