"""TR05: the context stays usable after a real compaction, with no invented history."""
