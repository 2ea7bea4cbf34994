"""The forms in which OpenAI's services refuse a parameter."""

import re

from codex_compat_upstream.replies import Rejection

REASONING_MODEL = re.compile(r"gpt-[5-9]|o\d|codex")


def missing(param: str) -> Rejection:
    return Rejection(400, f"Missing required parameter: '{param}'.", "missing_required_parameter", param)


def unknown(param: str) -> Rejection:
    return Rejection(400, f"Unknown parameter: '{param}'.", "unknown_parameter", param)


def wrong_type(param: str, wanted: str) -> Rejection:
    return Rejection(400, f"Invalid type for '{param}': expected {wanted}.", "invalid_type", param)


def invalid_value(param: str, value: object, rule: str) -> Rejection:
    return Rejection(400, f"Invalid value for '{param}': '{value}'.", "invalid_value", param, rule=rule)


def too_long(param: str, value: str, limit: int) -> Rejection:
    message = f"Invalid '{param}': string too long. The maximum length is {limit}, not {len(value)}."
    return Rejection(400, message, "string_above_max_length", param)


def bad_name(param: str, pattern: str) -> Rejection:
    message = f"Invalid '{param}': string does not match pattern '^{pattern}$'."
    return Rejection(400, message, "invalid_value", param, rule="bad_tool_name")


def not_for_model(param: str) -> Rejection:
    message = f"Unsupported parameter: '{param}' is not supported with this model."
    return Rejection(400, message, "unsupported_parameter", param)
