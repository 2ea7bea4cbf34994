"""The Responses API, as the public service and the ChatGPT subscription backend speak it."""
