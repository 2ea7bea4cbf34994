"""`python -m benchmarks [NAME...]` prints a Markdown table of the named benchmarks, or of all."""

import importlib
import sys
from pathlib import Path

NAMES = sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py") if file.stem != "measure")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(NAMES)}.")
print("| Work | Ours | Beside | Ratio | Goal | |\n|---|--:|--:|--:|--:|---|")
for name in sys.argv[1:] or NAMES:
    for row in importlib.import_module(f"benchmarks.{name}").rows():
        figures = (
            f"{row.ours:.3g} {row.unit} | {row.beside:.3g} {row.unit} | {row.ratio:.2f} | {row.at_most:.2f}"
        )
        print(f"| {row.work} | {figures} | {'met' if row.ratio <= row.at_most else 'missed'} |", flush=True)
