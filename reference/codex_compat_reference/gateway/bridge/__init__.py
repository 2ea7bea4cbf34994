"""Speaking Responses to Codex for a provider that speaks Chat Completions or Anthropic Messages.

    Codex  ->  request, history, tools  ->  prompt  ->  chat_request, anthropic_request  ->  provider
    Codex  <-  answer, refusals                     <-  chat_stream, anthropic_stream    <-  provider

`exchange` joins the two lines. The rest of the gateway sees only Responses, so restoring, pools and sockets
work on a bridge as they do elsewhere. `seals` carry through Codex what the provider must get back.
"""
