import base64
import json
import re
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from codex_compat.clients.payloads import AWKWARD_TEXT
from codex_compat.replay.public_words import public_part
from codex_compat.replay.stand_ins import StandIns

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abcXY_1é", min_size=1), inner),
    max_leaves=10,
)


def stand_in(text, key="text"):
    return StandIns().of(text, key)


def structure(value):
    if isinstance(value, dict | list):
        return type(value), [
            structure(part) for part in (value.values() if isinstance(value, dict) else value)
        ]
    return value if isinstance(value, bool) else (type(value), len(value) if isinstance(value, str) else 0)


@given(st.text() | st.just(AWKWARD_TEXT))
def test_a_text_keeps_its_length_and_the_kind_of_each_character(text):
    def shape(words):
        return [(unicodedata.category(each), len(each.encode())) for each in re.sub(r"\\u\w{4}", "", words)]

    assert shape(stand_in(text)) == shape(text)


@given(
    st.lists(
        st.sampled_from(["ahoyeiu", "AHOYEIU", "0427", "密码计划", "ивет", "😀🚀", " ", "/"]), max_size=80
    ),
    st.data(),
)
def test_a_stand_in_tells_only_the_shape(kinds, data):
    one, other = ("".join(data.draw(st.sampled_from(kind)) + "." for kind in kinds) for _ in range(2))

    assert stand_in(f"{one} ") == stand_in(f"{other} ")


@given(JSON, st.booleans())
def test_json_in_a_text_keeps_its_structure(value, escaped):
    text = json.dumps([value], ensure_ascii=escaped)

    assert structure(json.loads(stand_in(text, "arguments"))) == structure([value])


@given(st.sets(st.text("ab1_é", max_size=3), max_size=60))
def test_different_names_stay_different(names):
    stand_ins = StandIns()

    assert len({stand_ins.of(name, "name") for name in names}) == len(names)


def test_what_gateways_react_to_stays():
    text = "<think>secret</think>\n\ndata: [DONE] &amp; %s \\n <|endoftext|> *** Begin Patch"

    assert re.fullmatch(re.escape(text).replace("secret", "[b-z]{6}"), stand_in(text))


def test_a_picture_stays_one_of_its_type_and_size():
    picture = "data:image/jpeg;base64," + base64.b64encode(b"private" * 300).decode()

    new = stand_in(picture, "image_url")

    content = base64.b64decode(new.removeprefix("data:image/jpeg;base64,"), validate=True)
    assert (len(new), content[:3], b"private" in content) == (len(picture), b"\xff\xd8\xff", False)


def test_a_place_keeps_only_public_words():
    assert (
        public_part("input[function_call].acme.content[input_text]")
        == "input[function_call].….content[input_text]"
    )
