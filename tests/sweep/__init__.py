"""The sweep: faults that nobody picked, played live against the contracts. See docs/detection.md."""
