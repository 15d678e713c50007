"""Each command on a small input, as a process and as a call in a warm one.

    python -m benchmarks.commands

The difference is the start: Python, the imports and loading the compiled loops. Exits with 1 if a
target is missed.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

from benchmarks import archives
from benchmarks.harness import check, row, timed
from benchmarks.processes import run_command, run_python
from benchmarks.trained import disaggregator, identifier
from wattprint.cli import app
from wattprint.data import Home, simulator


def cases(root):
    """Each one's arguments, and the most seconds that it may take."""
    for name in ("day", "month", "labelled", "audio"):
        (root / name).mkdir()
    archives.one_meter(day := root / "day", 1)
    archives.one_meter(month := root / "month", 30)
    archives.one_meter(labelled := root / "labelled", 14, appliances=True)
    archives.long_audio(audio := root / "audio", 1)
    recordings = simulator.write_recordings(Home(archives.SEED), root / "recordings")
    out, model = ("--out", root / "out"), ("--out", root / "model")
    return {
        "`--help`": (["--help"], 0.3),
        "`inspect` of a month": (["inspect", month], None),
        "`backfill` of a day, starter model": (["backfill", day, *out], 3),
        "The same with `stepnet` and a battery": (
            ["backfill", day, "--model", disaggregator(battery=True), *out],
            3,
        ),
        "`backfill` of a month, starter model": (["backfill", month, *out], None),
        "`report` of that month": (["report", root / "out"], None),
        "`backfill` of a minute at 30 kHz": (
            ["backfill", audio, "--model", identifier(), *out],
            None,
        ),
        "`train` on a month of mains alone": (["train", month, *model], None),
        "`train` on two sub-metered weeks": (["train", labelled, *model], None),
        "`train` on 64 recordings": (["train", recordings, *model], None),
        "`evaluate` that model": (["evaluate", recordings, "--model", root / "model"], None),
        "`demo`": (["demo", "--out", root / "demo"], None),
    }


def call(arguments):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert not app(list(map(str, arguments)), standalone_mode=False)


def main():
    floor = min(run_python("-c", "import apache_beam, numba, sklearn").seconds for _ in range(3))
    print(f"Only importing Beam, numba and scikit-learn: {floor:.2f} s\n")
    row("", "process, s", "call, s")
    targets = []
    with tempfile.TemporaryDirectory() as root:
        for name, (arguments, most) in cases(Path(root)).items():
            # The first call compiles.
            call_s, _ = timed(lambda own=arguments: call(own), 2)
            process_s = min(run_command(*arguments).seconds for _ in range(3 if most else 1))
            row(name, f"{process_s:.2f}", f"{call_s:.2f}")
            targets += [(name, process_s, None, most)] if most else []
    return int(False in [check(*target) for target in targets])


if __name__ == "__main__":
    sys.exit(main())
