import copy

import pytest
from codex_compat_contracts.wire.meaning import request_differences

from codex_compat_contracts.wire import samples

BODY = {
    "model": "gpt-6.1-sol",
    "prompt_cache_key": "key",
    "tools": samples.TOOLS,
    "input": [*samples.model_items("seal"), *samples.client_items("other seal")],
    **samples.REQUEST_FIELDS,
}
# Nobody reads these, or they have a default that equals the sample's value.
UNREAD = {"id", "status", "annotations", "logprobs"}


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    else:
        yield path


def differences(got):
    return list(request_differences(BODY, got, got["input"]))


def test_a_faithful_copy_has_no_difference():
    assert differences(copy.deepcopy(BODY)) == []


def test_a_change_to_any_value_that_matters_is_found():
    missed = []
    for *parents, last in leaves(BODY):
        holder = got = copy.deepcopy(BODY)
        for key in parents:
            holder = holder[key]
        holder[last] = "changed"
        if last not in UNREAD and not differences(got):
            missed.append((*parents, last))

    # A cache key may be scoped, and the last update overrides the effort.
    harmless = [("prompt_cache_key",), ("reasoning", "effort")]
    # Instructions and tools are compared by their content, whichever kind of item carries them.
    carriers = {
        ("input", index) for index, item in enumerate(BODY["input"]) if item.get("role") == "developer"
    }
    harmless += [path for path in missed if path[:2] in carriers and path[-1] in ("type", "role")]
    assert sorted(set(missed) - set(harmless)) == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda items: items.insert(0, items[0]), "input[assistant message] was repeated"),
        (lambda items: items.insert(9, items.pop(0)), "was moved"),
        (lambda items: items.pop(7), "input[web_search_call] was lost"),
    ],
)
def test_repeated_moved_and_lost_items_are_named(change, named):
    got = copy.deepcopy(BODY)
    change(got["input"])

    assert any(named in line for line in differences(got))
