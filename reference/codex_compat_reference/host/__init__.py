"""A host around the Codex app-server: Codex owns the native thread, the host owns the transcript mirror."""
