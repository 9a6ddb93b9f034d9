"""Starts each framework's hooks as its modules are imported."""

import atexit
import sys

from _vramtrace import arrivals, native


def tick() -> None:
    native.ask_for_ticks(False)
    arrivals.welcome_those_present()


atexit.register(native.retire)
arrivals.await_modules(
    {
        module: attach
        for name, framework in list(sys.modules.items())
        if name.startswith("_vramtrace.for_")
        for module, attach in framework.ON_IMPORT.items()
    }
)
