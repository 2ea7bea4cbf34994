"""The words that belong to the protocol or to Codex, and so say nothing of a user."""

import re
from functools import cache

from codex_compat.replay.recorded_items import FORMS
from codex_compat.surface.table import table
from codex_compat_upstream.reading import names
from codex_compat_upstream.responses import vocabulary

_VALUES = (
    "user assistant developer system completed in_progress incomplete failed searching generating client server "
    "commentary partial_answer final_answer summary_text reasoning_text auto low high original none minimal "
    "medium xhigh max ultra concise detailed priority flex default json_schema codex_output_schema grammar lark "
    "regex syntax definition search open_page find_in_page action query queries pattern url result "
    "revised_prompt url_citation start_index end_index turn_id create_time content_item_metadata provenance tool"
)
_SCHEMA = (
    "object array string number integer boolean null properties required items additionalProperties enum const "
    "anyOf oneOf allOf not $ref $defs $schema definitions minimum maximum exclusiveMinimum exclusiveMaximum "
    "minItems maxItems minLength maxLength uniqueItems prefixItems patternProperties propertyNames nullable "
    "examples encrypted # uri date-time"
)
_CODEX_TOOLS = (
    "functions exec wait exec_command write_stdin shell shell_command apply_patch update_plan view_image "
    "request_user_input list_mcp_resources list_mcp_resource_templates read_mcp_resource web run image_gen "
    "imagegen collaboration multi_agent_v1 spawn_agent wait_agent send_message send_input followup_task "
    "close_agent interrupt_agent list_agents cmd command login workdir working_directory env timeout_ms "
    "yield_time_ms max_output_tokens justification sandbox_permissions path plan step task_name message exit_code "
    "duration_seconds chars limit"
)
_WORD = re.compile(r"[\w$#-]+")


@cache
def public_words() -> frozenset[str]:
    forms = (vocabulary.ITEMS, vocabulary.TOOLS, vocabulary.INPUT_PARTS, vocabulary.OUTPUT_PARTS)
    fields = (inner or () for form in (*forms, vocabulary.INNER_FIELDS) for inner in form.values())
    places = (_WORD.findall(place) for entry in table().entries for place in entry.places)
    return names(f"{_VALUES} {_SCHEMA} {_CODEX_TOOLS}").union(
        FORMS, vocabulary.FRAME_FIELDS, *forms, *fields, *places
    )


def public_part(place: str) -> str:
    return _WORD.sub(
        lambda word: word[0] if word[0] in public_words() else "…", re.sub(r"[^\w$#.\[\] -]", "_", place)
    )
