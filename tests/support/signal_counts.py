"""Signals a job under `run`, by its group and by our pid, and prints how often each signal came."""

import os
import signal
import subprocess
import sys

JOB = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(flush=True)
signal.sigwait([signal.SIGTERM])
print("twice" if signal.sigtimedwait([signal.SIGTERM], 0.3) else "once")
"""

for send in os.killpg, os.killpg, os.killpg, os.kill:
    command = [sys.argv[1], "run", "--", sys.executable, "-c", JOB]
    run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    run.stdout.readline()
    send(run.pid, signal.SIGTERM)
    print(run.communicate()[0], end="")
