"""Faults in restoring compacted history, and in Trace."""

from tests.mutants.model import Mutant

RESTORE, HISTORY, STORE = "gateway/restore.py", "gateway/history.py", "gateway/store.py"
ROLLOUT, FILES, HOME = "gateway/rollout.py", "gateway/rollout_files.py", "gateway/codex_home.py"
TRACE, TURN, SOCKET = "gateway/trace.py", "gateway/turn.py", "gateway/socket_relay.py"
SNAPSHOT = "differs from the contract's snapshot"
FORWARDED = "forwarded instead of refused"
STUCK = "did not continue"

NO_ORDINAL_CHECK = (FILES, "if line.ordinal not in (None, expected):", "if False:")
NO_PREFIX_CHECK = (ROLLOUT, "if not items or absent_from(items, filter(is_question, kept)):", "if False:")

MUTANTS = [
    Mutant(
        "restores messages without tool calls",
        [(RESTORE, "paired(self._source(seal))", "[i for i in self._source(seal) if 'call_id' not in i]")],
        {"TR05.native-compaction": SNAPSHOT, "TR05.mid-turn-compaction": "in place of"},
    ),
    Mutant(
        "keeps Codex's copies of the restored questions",
        [(HISTORY, "before = absent_from(source, items[:at])", "before = items[:at]")],
        {"TR05.gateway-compaction": "Duplicate item|" + SNAPSHOT},
    ),
    Mutant(
        "restores old instructions",
        [(HISTORY, "return not is_instruction(item) and kind_of", "return 'tools' not in item and kind_of")],
        {"TR05.gateway-compaction": "RULES-1", "TR05.old-instructions-stay-out": "RULES-1"},
        cases="http",
    ),
    Mutant(
        "takes an old AGENTS.md for conversation",
        [(HISTORY, '    "# AGENTS.md instructions",\n', ""), (HISTORY, '    "<environment_context>",\n', "")],
        {"TR05.old-instructions-stay-out": "RULES-0"},
    ),
    Mutant(
        "keeps its records in memory",
        [(STORE, "sqlite3.connect(self._path,", "sqlite3.connect(':memory:',")],
        {"TR05.source-survives-restart": "cannot be restored"},
    ),
    Mutant(
        "drops an older seal from its record",
        [(TURN, "if is_history(item)]", "if is_history(item) and not compaction_seal(item)]")],
        {"TR05.record-builds-on-native-history": SNAPSHOT},
    ),
    Mutant(
        "restores up to the newest compaction",
        [
            (ROLLOUT, "                return items\n", "                whole = items\n"),
            (HISTORY, ' or item.get("role", "assistant") != "assistant"', ""),
            (
                ROLLOUT,
                '    raise cannot_restore("compaction_unmatched",',
                '    return whole\n    raise cannot_restore("",',
            ),
        ],
        {"TR05.nothing-later-leaks": "ANSWER-2"},
    ),
    Mutant(
        "rewrites the rollout that it reads",
        [
            (
                HOME,
                "    return real\n",
                "    real.write_bytes(real.read_bytes().replace(b'\":', b'\": ', 1))\n    return real\n",
            )
        ],
        {
            "TR05.native-files-untouched": "changed Codex's own files",
            "CL02.websocket-continuation": "history that Codex had written was changed",
        },
    ),
    Mutant(
        "removes all reasoning",
        [(RESTORE, "foreign.__contains__", "bool")],
        {"TR05.foreign-reasoning-is-removed": "in place of .*THOUGHT-2"},
    ),
    Mutant(
        "passes a suffix off as the history",
        [NO_ORDINAL_CHECK, NO_PREFIX_CHECK],
        {"TR05.multiple-checkpoints": FORWARDED, "TR05.legacy-history": FORWARDED},
    ),
    Mutant(
        "restores only since the previous compaction",
        [
            (ROLLOUT, "if not seals or inherited:", "if seal not in seals:"),
            (ROLLOUT, "in kept if is_history(item)]", "in kept if is_question(item)]"),
        ],
        {"TR05.multiple-checkpoints": SNAPSHOT},
        cases="http",
    ),
    Mutant(
        "reads a base file past its end",
        [
            NO_ORDINAL_CHECK,
            (FILES, "end.end_byte_offset if end else None", "None"),
            (FILES, "if end and expected != end.end_ordinal_exclusive:", "if False:"),
        ],
        {"TR05.forked-thread": SNAPSHOT, "TR05.reverted-turns-stay-gone": SNAPSHOT},
    ),
    Mutant(
        "cannot read compressed rollouts",
        [(HOME, 'path if path.exists() else f"{path}.zst"', "path")],
        {"TR05.archived-history": "compressed, the thread " + STUCK},
    ),
    Mutant(
        "ignores sqlite_home",
        [(HOME, "index = _sqlite_home(home) /", "index = home /")],
        {"TR05.moved-index": STUCK},
    ),
    Mutant(
        "drops images from tool results",
        [
            (
                RESTORE,
                "else without_id(item) for",
                "else without_id(item | {'output': item['output'][:-1]} if isinstance(item.get('output'), list) else item) for",
            )
        ],
        {"TR05.images-and-tools-return": SNAPSHOT},
    ),
    Mutant(
        "restores calls that have no result",
        [(RESTORE, "paired(self._source(seal))", "self._source(seal)")],
        {"TR05.unanswered-call-stays-out": "No tool output found"},
    ),
    Mutant(
        "matches a seal by its beginning",
        [(ROLLOUT, "if seal in seals:", "if any(found[:40] == seal[:40] for found in seals):")],
        {"TR05.unmatched-compaction": FORWARDED},
    ),
    Mutant(
        "gives a recorded source to any thread",
        [(STORE, "digest = ? AND thread = ?", "digest = ? AND ? IS NOT NULL")],
        {"TR05.seal-under-wrong-thread": "recorded seal, the request was " + FORWARDED},
    ),
    Mutant(
        "searches for a thread that has no row",
        [(HOME, "    if not rows:\n", "    if not rows:\n        return base_rollout(home, thread)\n")],
        {"TR05.only-the-index-finds-history": FORWARDED},
    ),
    Mutant(
        "follows symlinks out of the history folders",
        [(HOME, "os.path.realpath(", "os.path.normpath(")],
        {"TR05.path-outside-history": "symlink.*" + FORWARDED},
    ),
    Mutant(
        "trusts the index about whose file it is",
        [(FILES, "if meta.id != self._thread:", "if False:")],
        {"TR05.conflicting-rows": FORWARDED},
    ),
    Mutant(
        "takes the first file with the parent's name",
        [(HOME, "if len(found) > 1:", "if False:"), (HOME, "found.pop()", "min(found)")],
        {"TR05.conflicting-files": "FORGED-1"},
    ),
    Mutant(
        "skips lines that it cannot parse",
        [NO_ORDINAL_CHECK, (FILES, "if not raw.isspace():", "if raw.endswith(b'}\\n'):")],
        {"TR05.incomplete-file": FORWARDED},
    ),
    Mutant(
        "calls a growing file damaged",
        [
            (
                ROLLOUT,
                "            if not reader.changed():\n                return source",
                "            if reader.changed():\n                raise incomplete()\n            return source",
            )
        ],
        {"TR05.growing-file": "does not say to retry"},
    ),
    Mutant(
        "has no limits on restoring",
        [
            ("gateway/config.py", "history_bytes: Positive = 64", "history_bytes: Positive = 640"),
            ("gateway/config.py", "context_bytes: Positive = 8", "context_bytes: Positive = 80"),
        ],
        {"TR05.history-size-limit": FORWARDED, "TR05.context-size-limit": FORWARDED},
    ),
    Mutant(
        "keeps an open socket on its first provider",
        [(SOCKET, "switched = turn.provider is not self._link.provider", "switched = False")],
        {"CL02.websocket-continuation": "the client got", "CL02.switch-with-trace": "the client got"},
        cases="websocket",
    ),
    Mutant(
        "restores a seal for its own issuer too",
        [(RESTORE, "        asked = set(seals)\n", "        return set(seals)\n")],
        {"CL02.there-and-back": SNAPSHOT, "CL02.there-and-back-reopened": SNAPSHOT},
    ),
    Mutant(
        "compacts without the restored history",
        [
            (
                RESTORE,
                "paired(self._source(seal))",
                "paired(self._source(seal)) * (items[-1].get('type') != 'compaction_trigger')",
            )
        ],
        {"CL02.compact-again-after-switch": "never saw"},
        cases="http",
    ),
    Mutant(
        "reuses the first source for every seal",
        [(RESTORE, "paired(self._source(seal))", "vars(splice).setdefault('source', self._source(seal))")],
        {"CL02.threads-never-cross": "in place of"},
    ),
    Mutant(
        "traces the client's request as the upstream one",
        [(TRACE, "parse_reply(self.upstream_request, dict)", "parse_reply(self.request, dict)")],
        {"TR05.trace-shows-both": "upstream request is shown with a seal"},
    ),
    Mutant(
        "traces the restored request as the client's",
        [(TRACE, "parse_reply(self.request, dict)", "parse_reply(self.upstream_request, dict)")],
        {"TR05.trace-shows-both": "keeps the encrypted item"},
        cases="http",
    ),
    Mutant(
        "attributes every record to the first provider",
        [(TRACE, "for name in names}", "for name in names} | {'provider': 'official'}")],
        {"CL02.switch-with-trace": "Trace names"},
    ),
    Mutant(
        "traces the client's key",
        [
            (TRACE, "redacted(self.headers)", "{str(k): v for k, v in self.headers.items()}"),
            (TRACE, ", client_key])", "])"),
        ],
        {"TR05.trace-hides-credentials": "client key"},
    ),
]
