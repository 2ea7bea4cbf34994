"""Faults in finding and reading the history that Codex wrote."""

import io
import json
import os
from pathlib import Path

from msgspec import Raw
from msgspec.structs import replace

from codex_compat_reference.gateway.codex_home import base_rollout
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.history import compaction_seal, is_history, is_question
from codex_compat_reference.gateway.rollout_files import Line, incomplete, prefix_missing
from tests.mutants.insides import after, replacing, wrapping
from tests.mutants.model import mutant

READING = wrapping("gateway.rollout._history_before")
CHECKING_THE_PATH = wrapping("gateway.codex_home._managed_file")


def payload(line):
    return json.loads(bytes(line.payload))


def kept_by(line):
    return payload(line)["replacement_history"] if line.type == "compacted" else []


def seals_in(line):
    return [seal for item in kept_by(line) if (seal := compaction_seal(item))]


@replacing("gateway.rollout_files._decode_line")
def ignoring_ordinals(decode):
    return lambda raw: replace(decode(raw), ordinal=None)


@wrapping("gateway.history.without_id")
def dropping_every_id(_, item):
    return {name: value for name, value in item.items() if name != "id"}


@mutant(
    READING,
    {"TR05.nothing-later-leaks": "^history-wrong items that do not belong:"},
    also=[dropping_every_id],
)
def restores_what_came_after_the_compaction_too(_, seal, lines, limit):
    items = [payload(line) for line in lines if line.type == "response_item"]
    return list(filter(is_history, items))


@mutant(
    READING, {"TR05.multiple-checkpoints": "^history-lost compacted history, after a switch:"}, cases="http"
)
def restores_only_since_the_previous_compaction(read, seal, lines, limit):
    since = []
    for line in lines:
        if seal in seals_in(line):
            return read(seal, [*since, line], limit)
        if line.type == "compacted":
            questions = filter(is_question, kept_by(line))
            since = [Line("response_item", Raw(json.dumps(question))) for question in questions]
        else:
            since.append(line)
    return read(seal, since, limit)


@mutant(READING, {"TR05.unmatched-compaction": "^restore-unchecked a seal that nothing matches:"})
def matches_a_seal_by_its_beginning(read, seal, lines, limit):
    lines = list(lines)
    alike = (found for line in lines for found in seals_in(line) if found[:40] == seal[:40])
    return read(next(alike, seal), lines, limit)


@mutant(
    wrapping("gateway.rollout._check_nothing_is_missing"),
    dict.fromkeys(
        ("TR05.multiple-checkpoints", "TR05.legacy-history"),
        "^restore-unchecked the turns before the first compaction missing:",
    ),
    also=[ignoring_ordinals],
)
def passes_a_suffix_off_as_the_history(*_):
    pass


@mutant(
    after("gateway.rollout_files.RolloutReader._files"),
    dict.fromkeys(
        ("TR05.forked-thread", "TR05.reverted-turns-stay-gone"), "^history-wrong items that do not belong:"
    ),
    also=[ignoring_ordinals],
)
def reads_a_base_file_past_its_end(files):
    return [(path, None) for path, _ in files]


@mutant(
    after("gateway.rollout_files._open"),
    {"TR05.incomplete-file": "^restore-unchecked the answer's line cut:"},
    also=[ignoring_ordinals],
)
def skips_lines_that_it_cannot_parse(file):
    with file:
        return io.BytesIO(b"".join(line for line in file if line.endswith(b"}\n")))


@mutant(
    wrapping("gateway.rollout_files.RolloutReader._meta"),
    {"TR05.conflicting-rows": "^restore-unchecked a row that names another thread's file:"},
)
def trusts_the_index_about_whose_file_it_is(read_meta, reader, path):
    meta = read_meta(reader, path)
    reader._thread = meta.id
    return meta


@mutant(
    after("gateway.rollout_files.RolloutReader.changed"),
    {"TR05.growing-file": "^refusal-unclear no advice to retry:"},
)
def calls_a_growing_file_damaged(changed):
    if changed:
        raise incomplete()
    return False


@mutant(
    after("gateway.codex_home._managed_file"),
    dict.fromkeys(("TR05.native-files-untouched", "CL02.websocket-continuation"), "^native-files-changed "),
)
def rewrites_the_rollout_that_it_reads(path):
    path.write_bytes(path.read_bytes().replace(b'":', b'": ', 1))
    return path


@mutant(CHECKING_THE_PATH, {"TR05.archived-history": "^restore-failed the parent's file compressed:"})
def cannot_read_compressed_rollouts(check, home, path):
    if not path.exists():
        raise prefix_missing()
    return check(home, path)


@mutant(
    CHECKING_THE_PATH,
    {"TR05.path-outside-history": "^restore-unchecked a symlink out of the history folders:"},
)
def follows_symlinks_out_of_the_history_folders(check, home, path):
    looks_inside = Path(os.path.normpath(path)).is_relative_to(home / "sessions")
    return path if looks_inside and path.exists() else check(home, path)


@mutant(
    wrapping("gateway.codex_home._sqlite_home"),
    {"TR05.moved-index": "^request-failed a turn gets status 400 before the provider is asked:"},
)
def ignores_sqlite_home(_, home):
    return home


@mutant(
    wrapping("gateway.codex_home.thread_rollout"),
    {"TR05.only-the-index-finds-history": "^restore-unchecked no row in the index:"},
)
def searches_for_a_thread_that_has_no_row(look_up, home, thread):
    try:
        return look_up(home, thread)
    except Refusal as refusal:
        if refusal.code != "compaction_unmatched":
            raise
        return base_rollout(home, thread)


@mutant(
    wrapping("gateway.codex_home.base_rollout"),
    {"TR05.conflicting-files": "^history-lost compacted history, after a switch:"},
)
def takes_the_first_file_with_the_parents_name(find, home, rollout_id):
    return min(home.glob(f"*sessions/**/rollout-*{rollout_id}.jsonl"), default=None) or find(home, rollout_id)
