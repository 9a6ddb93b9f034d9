"""Prints the library folders of NVIDIA's wheels that this Python sees, each after a colon."""

import sys
from pathlib import Path

folders = [folder for entry in sys.path for folder in sorted(Path(entry).glob("nvidia/*/lib"))]
print("".join(f":{folder}" for folder in folders))
