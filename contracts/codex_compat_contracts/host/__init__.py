"""HOST: Codex owns the native thread and its compaction; the host owns the transcript mirror.

The test_with_engine_ files run last and together, since changing its context engine can take a host long.
"""
