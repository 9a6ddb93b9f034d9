"""Prints each include that goes against the layout, and fails. usage: include_order.py SOURCE"""

import graphlib
import re
import sys
from pathlib import Path

# In each list a folder may include only itself and those before it.
ORDERS = [
    ["schema", "include"]
    + [f"tracer/{name}" for name in ["core", "stacks", "python", "sources", "session"]],
    ["schema"]
    + [
        f"analyzer/{name}"
        for name in ["base", "input", "engine", "report", "predict", "diagnose", "output", "cli"]
    ],
    ["schema", "analyzer/base", "analyzer/sandbox"],
    ["schema/basics.h", "schema/quantities.h", "simulator"],
]
# These see nothing of the engine but its summary. A prediction may play the events again, and
# an export is made of them.
AFTER_THE_ENGINE = re.compile(r"analyzer/(report|diagnose|output(?!/export))/")


def place(order, path):
    return next((i for i, part in enumerate(order) if f"{path}/".startswith(f"{part}/")), None)


def is_allowed(path, header):
    if AFTER_THE_ENGINE.match(path) and re.match(r"analyzer/engine/(?!summary/)", header):
        return False
    places = [(place(order, path), place(order, header)) for order in ORDERS]
    return any(None not in pair and pair[1] <= pair[0] for pair in places)


source = Path(sys.argv[1])
faults = []
folders = graphlib.TopologicalSorter()
for top in "schema", "tracer", "analyzer", "simulator":
    for file in sorted((source / top).rglob("*.[ch]")):
        path = file.relative_to(source)
        for header in re.findall(r'^#include "(.+/.+)"', file.read_text(), re.MULTILINE):
            if not is_allowed(str(path), header):
                faults.append(f"{path} includes {header}")
            if Path(header).parent != path.parent:
                folders.add(str(path.parent), str(Path(header).parent))
try:
    folders.prepare()
except graphlib.CycleError as error:
    faults.append("folders include each other: " + ", ".join(error.args[1]))
sys.exit("\n".join(faults) or 0)
