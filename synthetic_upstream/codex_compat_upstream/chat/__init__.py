"""Chat Completions, as OpenAI and the vendors that follow it speak it."""
