"""AUTH: a gateway that forwards Codex's own ChatGPT login to the official provider."""
