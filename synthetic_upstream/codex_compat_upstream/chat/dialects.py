"""Each vendor's own rules and errors. No vendor has them all, so a bridge is judged by one dialect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from codex_compat_upstream.chat import vendor_rules as rules
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.replies import Json, Rejection

_GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
_MAXIMUM_LENGTH = (
    "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens."
)


@dataclass(frozen=True)
class Dialect:
    rules: tuple[Callable[[Exchange], None], ...] = ()
    # A thought is sent when it is scripted, in every answer, never, or sealed in a call's signature.
    reasoning: Literal["scripted", "always", "never", "signed"] = "scripted"
    error: Callable[[Rejection], Json] = lambda rejection: rejection.error
    errors_in_array: bool = False
    overflow: str = _MAXIMUM_LENGTH
    # By OpenAI's code, the errors that this vendor gives in another way.
    troubles: Mapping[str | None, Rejection] = field(default_factory=dict)
    # Usage comes on the finish chunk, whether or not it was asked for.
    usage_on_finish: bool = False
    counts_cache_hits: bool = False


DIALECTS = {
    "base": Dialect(),
    "openai": Dialect((rules.openai_fields, rules.openai_messages), reasoning="never"),
    "deepseek": Dialect(
        (
            rules.functions_only,
            rules.no_developer_role,
            rules.object_schemas,
            rules.reasoning_in_current_turn,
        ),
        reasoning="always",
        error=lambda rejection: {**rejection.error, "code": rejection.type},
        troubles={"insufficient_quota": Rejection(402, "Insufficient Balance")},
        usage_on_finish=True,
        counts_cache_hits=True,
    ),
    "kimi": Dialect(
        (rules.functions_only, rules.kimi_tools, rules.no_empty_assistant, rules.reasoning_with_calls),
        reasoning="always",
        error=lambda rejection: {"message": rejection.message, "type": rejection.type},
        overflow="Invalid request: Your request exceeded model token limit: {window} (requested: {tokens})",
        troubles={
            "insufficient_quota": Rejection(
                429, "You exceeded your current token quota.", type="exceeded_current_quota_error"
            ),
            "server_is_overloaded": Rejection(
                429, "The engine is currently overloaded.", type="engine_overloaded_error"
            ),
        },
        usage_on_finish=True,
    ),
    "qwen": Dialect(
        (rules.functions_only, rules.no_developer_role, rules.one_leading_system, rules.vllm_tools),
        error=lambda rejection: {
            **rejection.error,
            "type": "BadRequestError" if rejection.status == 400 else rejection.type,
            "code": rejection.status,
        },
    ),
    "gemini": Dialect(
        (rules.functions_only, rules.signed_calls),
        reasoning="signed",
        error=lambda rejection: {
            "code": rejection.status,
            "message": rejection.message,
            "status": _GOOGLE_STATUSES.get(rejection.status, "INTERNAL"),
        },
        errors_in_array=True,
        overflow="The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).",
    ),
}
