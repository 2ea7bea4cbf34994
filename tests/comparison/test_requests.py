import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat.clients.scripted import message, request_body
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import compaction, say
from tests.comparison.crossed import BODY, HEADERS, at, cross, harms, harms_of, paths, setting

LEAVES = [path for path in paths(BODY) if not isinstance(at(BODY, path), dict | list)]
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 9)
    | st.sampled_from(["", "type", "message", "compaction", "ASK-9"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "role", "text", "name"]), inner)
    ),
    max_leaves=4,
)


def plain(*items):
    return request_body("gpt-6.1-sol", "thread", items)


def test_a_faithful_copy_has_no_difference():
    assert harms_of() == []


def test_a_change_to_any_value_that_matters_is_found():
    missed = {path for path in LEAVES if not harms_of(BODY, say("ANSWER-1"), there=setting(path, "changed"))}

    # Ids and the cache key may be replaced, and the last update overrides the effort.
    allowed = {path for path in missed if path[-1] in ("id", "status") or path[0] == "client_metadata"}
    allowed |= {("prompt_cache_key",), ("reasoning", "effort"), ("stream",), ("text", "format", "name")}
    # An empty result may be given a placeholder.
    allowed |= {path for path in missed if at(BODY, path) == ""}
    # Instructions and tools are compared by their content, whichever kind of item carries them.
    carriers = {
        ("input", index) for index, item in enumerate(BODY["input"]) if item.get("role") == "developer"
    }
    allowed |= {path for path in missed if path[:2] in carriers and path[-1] in ("type", "role")}
    assert sorted(missed - allowed, key=str) == []


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from([path for path in paths(BODY) if len(path) < 5]), JSON)
def test_anything_anywhere_is_compared_without_an_error(path, value):
    assert all(" was " in each or " were " in each for each in harms_of(there=setting(path, value)))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda body: body["input"].insert(1, body["input"][1]), "input[assistant message] was repeated"),
        (lambda body: body["input"].insert(9, body["input"].pop(1)), "input[assistant message] was moved"),
        (lambda body: body["input"].pop(8), "input[web_search_call] was lost"),
        (
            lambda body: body["input"].insert(1, message("assistant", "Yes.")),
            "input[assistant message] was added",
        ),
        (lambda body: body["input"].append(message("user", "Go on.")), "input[last user message] was added"),
        (lambda body: body["input"].insert(0, message("user", "ASK-7")), "input[foreign message] was added"),
        (lambda body: body["input"][-2].update(role="system"), "input[developer message].role was changed"),
        (
            lambda body: body["input"].insert(0, message("developer", body["instructions"])),
            "instructions was repeated",
        ),
        (
            lambda body: body["input"][2].update(call_id="call_9"),
            "input[function_call_output].call_id was changed",
        ),
        (lambda body: body["tools"].append(body["tools"][0]), "tools[function] was repeated"),
        (
            lambda body: body["tools"][0]["parameters"].update(minProperties=1),
            "tools[function].parameters.minProperties was added",
        ),
        (lambda body: body.update(temperature=0.7), "temperature was added"),
        (lambda body: body.update(max_output_tokens=4096), "max_output_tokens was added"),
        (
            lambda body: body["stream_options"].update(include_usage=True),
            "stream_options.include_usage was added",
        ),
        (lambda body: body.pop("stream_options"), "stream_options was lost"),
    ],
)
def test_one_fault_is_named_once(change, named):
    assert harms_of(there=change) == [named]


def renames_calls(body):
    for item in body["input"]:
        item.update({"call_id": f"x{item['call_id']}"} if "call_id" in item else {})


def hoists_instructions(body):
    body["instructions"] += f"\n\n{body['input'].pop(-2)['content'][0]['text']}"


def splits_a_text(body):
    body["input"][0]["content"] = [{"type": "input_text", "text": text} for text in ("ASK", "-1")]


@pytest.mark.parametrize(
    "change",
    [
        renames_calls,
        hoists_instructions,
        splits_a_text,
        lambda body: body["tools"].reverse(),
        lambda body: body["tools"][0].update(
            description=f"  {body['tools'][0]['description'].replace(' ', '   ')}\n"
        ),
        lambda body: body["tools"][0]["parameters"]["required"].reverse(),
        lambda body: body["input"][0].update(content="ASK-1"),
        lambda body: body["input"].insert(0, message("user", "Be brief.")),
        lambda body: body.update(tool_choice=None, truncation="disabled", max_output_tokens=64000, user="u"),
    ],
)
def test_a_harmless_rewrite_is_no_harm(change):
    assert harms_of(there=change) == []


def test_one_lost_call_does_not_make_the_other_ids_look_changed():
    def drop_first_call(body):
        renames_calls(body)
        body["input"] = [item for item in body["input"] if item.get("call_id") != "xcall_1"]

    assert harms_of(there=drop_first_call) == [
        "input[function_call] was lost",
        "input[function_call_output] was lost",
    ]


def test_what_the_table_lacks_must_still_arrive():
    newer = copy.deepcopy(BODY) | {"moderation": {"level": 2}}
    headers = HEADERS | {"x-codex-new": "1", "x-for-the-gateway": "1"}

    found = harms_of(
        newer,
        there=lambda body: body.pop("moderation"),
        headers=headers,
        heads=lambda it: [it.pop(name) for name in headers if name.startswith("x-")],
    )

    assert found == ["request-headers.x-codex-new was lost", "moderation was lost"]


@pytest.mark.parametrize(
    ("restored", "found"), [("ASK-1 ANSWER-1", []), ("ASK-1", ["input[compaction] was lost"])]
)
def test_a_compaction_may_be_replaced_by_all_that_it_holds(restored, found):
    provider = Provider("official", "key")
    history = (message("user", "ASK-1"), message("assistant", "ANSWER-1"))
    first = cross(provider, plain(*history, {"type": "compaction_trigger"}), compaction())
    later = plain(history[0], *first.items, message("user", "ASK-2"))

    second = cross(provider, later, say("ANSWER-2"), there=setting(("input", 1), message("user", restored)))

    assert harms([first, second], provider) == found


def test_a_cache_key_may_be_replaced_but_must_last():
    def two_turns(*keys):
        provider = Provider("official", "key")
        bodies = (plain(message("user", "ASK-1")), plain(message("user", "ASK-1"), message("user", "ASK-2")))
        changes = (setting(("prompt_cache_key",), key) for key in keys)
        return harms([cross(provider, body, say("Yes."), there=next(changes)) for body in bodies], provider)

    assert two_turns("own", "own") == []
    assert two_turns("first", "second") == ["prompt_cache_key was lost"]


@pytest.mark.parametrize(
    ("arrived", "found"),
    [("[Old] ASK-1", []), ("ASK-1 ASK-1", ["input[user message].content[text].text was changed"])],
)
def test_a_question_that_a_compaction_kept_may_be_called_old(arrived, found):
    provider = Provider("official", "key")
    first = cross(provider, plain(message("user", "ASK-1"), {"type": "compaction_trigger"}), compaction())
    later = plain(message("user", "ASK-1"), *first.items, message("user", "ASK-2"))

    second = cross(provider, later, say("ANSWER-2"), there=setting(("input", 0), message("user", arrived)))

    assert harms([first, second], provider) == found
