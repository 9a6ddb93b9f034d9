"""Says why a GPU job's memory grows or runs out.

A job needs none of this. The marks tell the tracer what it cannot see by itself, and do nothing
when it is absent; record() and report() are for notebooks.
"""

from vramtrace._files import include_folder, tracer_path
from vramtrace._marks import block_freed, block_made, compiled, named_range, step
from vramtrace._notebook import Report, record, report

__all__ = [
    "Report",
    "block_freed",
    "block_made",
    "compiled",
    "include_folder",
    "named_range",
    "record",
    "report",
    "step",
    "tracer_path",
]
