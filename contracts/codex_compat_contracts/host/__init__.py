"""HOST: Codex owns the native thread and its compaction; the host owns the transcript mirror."""
