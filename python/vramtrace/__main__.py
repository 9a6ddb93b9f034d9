"""The commands `vramtrace` and `analyzer` of a wheel, which become the analyzer itself."""

import os
import signal
import sys

from vramtrace._files import analyzer_path


def main() -> None:
    # Python ignores these, and a job would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    words = sys.argv[1:]
    if words[:1] == ["doctor"]:
        words[1:1] = ["--python", sys.executable]
    os.execv(analyzer_path(), [os.path.basename(sys.argv[0]), *words])


if __name__ == "__main__":
    main()
