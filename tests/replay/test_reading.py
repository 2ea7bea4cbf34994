import codecs
import json
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codex_compat.errors import HarnessError
from codex_compat.recording.compression import compress_like_codex, zstd
from codex_compat.replay import passages as planning
from codex_compat.replay.conversation import items_in
from codex_compat.replay.passages import passages
from codex_compat.replay.reading import read_rollout
from codex_compat.replay.recorded_items import FORMS, NOWHERE
from codex_compat.replay.rollout_files import MAX_BYTES
from codex_compat.replay.sending import paired
from codex_compat.replay.stand_ins import with_stand_ins
from codex_compat_upstream.reading import text_of
from codex_compat_upstream.responses.items import unpaired_in
from tests.replay import made_up
from tests.replay.made_up import encoded, item, meta, said, saved, turn

CLEAN = encoded(made_up.of_every_kind("word"))
BASE_ID, FORK_ID = (f"01a2d527-ab56-7f51-b66c-cfd829ec251{digit}" for digit in "34")


def read(folder, content):
    (folder / "given").write_bytes(content)
    return read_rollout(folder / "given")


def texts(conversation, role):
    return [text_of(each["content"]) for each in items_in(conversation.steps) if each.get("role") == role]


@pytest.mark.parametrize(
    "saved_as",
    [
        compress_like_codex,
        lambda content: zstd.compress(content[:999]) + zstd.compress(content[999:]),
        lambda content: codecs.BOM_UTF8 + content,
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: content.decode().encode("utf-16"),
        lambda content: content.rstrip(b"\n"),
        lambda content: content + b"\n  \n",
    ],
    ids=["zstd", "two frames", "BOM", "CRLF", "UTF-16", "no last newline", "blank lines"],
)
def test_however_it_was_saved_it_reads_the_same(tmp_path, saved_as):
    assert read(tmp_path, saved_as(CLEAN)) == read(tmp_path, CLEAN)


def test_what_is_left_out_is_named_by_its_line(tmp_path):
    conversation, left_out = read(tmp_path, CLEAN[:-20])

    assert left_out == [
        "the last line, which is cut short",
        "1 item of an unknown type or form (line 21)",
        "1 line of an unknown type or form (line 22)",
    ]
    assert conversation.requests == read(tmp_path, CLEAN).conversation.requests - 1


def test_a_cut_zstd_file_gives_its_start(tmp_path):
    packed = compress_like_codex(encoded(made_up.long_rollout(3000, 20)))

    conversation, left_out = read(tmp_path, packed[: len(packed) // 2])

    assert 1000 < conversation.requests < 6000
    assert left_out[0] == "the end of the zstd file, which is cut short"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no Codex rollout"),
        (b'{"name": "package"}', "no Codex rollout"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not JSON in UTF-8 at line 1"),
        (CLEAN.replace(b"Rules", b"\xe9"), "not JSON in UTF-8 at line 3"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 50, "damaged zstd"),
        (encoded([meta()]), "no request"),
    ],
    ids=["empty", "other JSON", "a picture", "Latin-1", "zstd", "no turn"],
)
def test_anything_else_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(HarnessError, match=cause):
        read(tmp_path, content)


def test_an_item_that_is_nested_too_deeply_is_left_out(tmp_path):
    deep = encoded([item("web_search_call", action="here")]).replace(b'"here"', b"[" * 900 + b"]" * 900)

    _, left_out = read(tmp_path, encoded([meta(), *turn(1)]) + deep)

    assert left_out == ["1 item of an unknown type or form (line 9)"]


def test_a_zstd_bomb_is_refused_at_the_limit(tmp_path):
    tracemalloc.start()
    with pytest.raises(HarnessError, match="more than 64 MB"):
        read(tmp_path, zstd.compress(b" " * 2**24) * 4000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 4 * MAX_BYTES


def test_a_large_file_is_refused(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(100 * MAX_BYTES)

    with pytest.raises(HarnessError, match="more than 64 MB"):
        read_rollout(tmp_path / "large")


def test_the_first_format_had_bare_items(tmp_path):
    heading = {"id": "0", "timestamp": "2025-08-01", "instructions": "Be brief."}
    items = [each["payload"] for each in turn(1) if each["type"] == "response_item"]

    conversation, left_out = read(tmp_path, encoded([heading, {"record_type": "state"}, *items]))

    assert (conversation.shape, conversation.requests, left_out) == ("old", 2, [])
    assert texts(conversation, "developer") == ["Be brief."]


@pytest.mark.parametrize("base", ["beside it", "archived and packed", "missing", "itself"])
def test_a_fork_continues_its_base_if_that_is_there(tmp_path, base):
    (day := tmp_path / "sessions/2027/01/02").mkdir(parents=True)
    (archive := tmp_path / "archived_sessions").mkdir()
    earlier = encoded(each | {"ordinal": number} for number, each in enumerate([meta(), *turn(1), *turn(2)]))
    if base == "beside it":
        (day / f"rollout-x-{BASE_ID}.jsonl").write_bytes(earlier)
    elif base == "archived and packed":
        (archive / f"rollout-x-{BASE_ID}.jsonl.zst").write_bytes(zstd.compress(earlier))
    start = {"thread_id": FORK_ID if base == "itself" else BASE_ID, "end_ordinal_exclusive": 8}

    conversation, left_out = read_rollout(
        saved(day, [meta(history_base=start), *turn(3)], f"rollout-x-{FORK_ID}.jsonl")
    )

    found = base not in ("missing", "itself")
    assert texts(conversation, "user") == [*["Question 1"] * found, "Question 3"]
    assert len(left_out) == (not found)


def test_no_path_or_address_that_a_rollout_names_is_kept(tmp_path):
    outside = saved(tmp_path, [each | {"ordinal": 0} for each in turn(1)], f"rollout-x-{BASE_ID}.jsonl")
    (folder := tmp_path / "report").mkdir()
    start = {"thread_id": str(outside.with_suffix("")), "end_ordinal_exclusive": 8}
    lines = [meta(history_base=start), said("user", "Look.", images=["https://pictures.invalid/a.png"])]

    conversation, _ = read_rollout(saved(folder, lines))

    assert texts(conversation, "user") == ["Look."]
    assert [*items_in(conversation.steps)][-1]["content"][1]["image_url"] == NOWHERE


def test_ids_that_another_provider_gave_are_mended(tmp_path):
    call = item("function_call", id="chatcmpl-1", call_id="call_0", name="shell", arguments="{}")
    result = item("function_call_output", call_id="call_0", output="")

    conversation, _ = read_rollout(saved(tmp_path, [meta(), said("user", "Go."), call, result, call, result]))

    items = list(items_in(conversation.steps))
    assert (unpaired_in(items), [each for each in items if "id" in each]) == ([], [])


def test_a_long_conversation_costs_no_more_than_its_size(tmp_path, monkeypatch):
    def bytes_sent(passage):
        held, total = 0, 0
        for step in passage.steps:
            held = 0 if step.name == "forget" else held + step.size
            total += held * step.asks
        return total

    monkeypatch.setattr(planning, "WHOLE_REQUESTS", 10)
    small, large = (
        read_rollout(saved(tmp_path, made_up.long_rollout(turns, 2000, 250))).conversation
        for turns in (60, 600)
    )

    assert sum(map(bytes_sent, passages(large))) < 12 * sum(map(bytes_sent, passages(small)))
    played = [step for passage in passages(large) for step in passage.steps if step.asks]
    assert {step.line for step in played} == {step.line for step in large.steps if step.asks}
    whole = [len(texts(passage, "assistant")) for passage in passages(large) if passage.requests == 1]
    assert [count for count in whole if count > 10] == [250, 250, 100]


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id", "x"]), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_no_damage_to_a_value_crashes_the_reader(tmp_path, data):
    lines = json.loads(json.dumps(made_up.of_every_kind("word")))
    for _ in range(4):
        payload = data.draw(st.sampled_from(lines))["payload"]
        key = data.draw(
            st.sampled_from([*payload, "role", "source", "encrypted_content", "execution", "tools"])
        )
        payload[key] = data.draw(JSON | st.sampled_from([*FORMS, "assistant", "server"]))

    for passage in passages(with_stand_ins(read_rollout(saved(tmp_path, lines)).conversation)):
        assert (
            unpaired_in(list(paired([each for each in items_in(passage.steps) if "call_id" in each]))) == []
        )
