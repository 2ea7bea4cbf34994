"""HOST: Codex owns the native thread and its compaction; the host owns the transcript mirror.

The test_engine_ files run one after another, since changing its context engine can take a host long.
"""
