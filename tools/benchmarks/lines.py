"""How the tracer's and the analyzer's time follow the number of lines that allocate."""

import os
import sys
import tempfile

from common import ANALYZER, HERE, TRACER, measure, report, simulated

for mode in ["one_function", "many_functions", "leaks"]:
    for lines in 8_000, 80_000:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            job = [sys.executable, HERE / "long_source.py", mode, lines]
            added = measure(simulated(TRACER, *job))[0] - measure(simulated(*job))[0]
            print(
                f"{mode}, {lines} lines: recording adds {added:.2f} s,",
                f"and drops {report('trace.db')['events']['dropped']};",
                f"the report takes {measure([ANALYZER, 'report', 'trace.db'])[0]:.2f} s",
                flush=True,
            )
