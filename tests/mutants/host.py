"""Faults of the reference host."""

from tests.mutants.model import Mutant


def fault(name, file, old, new, caught_by, *more_edits, **options):
    edits = [(f"host/{each}.py", a, b) for each, a, b in [(file, old, new), *more_edits]]
    return Mutant(
        f"host {name}", edits, {f"HOST.{claim}": text for claim, text in caught_by.items()}, **options
    )


TURN_END = "        if isolated:\n"
GUARD = "size = await self.guard.check(self.settings, self._engine, self._ask_model)"
SYNC_WARNING = 'log.warning("The native thread of %s was not synchronised: %s", self.mirror.key, failure)'
PROJECTION = "prompt = with_context(self._projection(bounded=bounded), request)"
COLD_RESUME = 'await connection.request("thread/resume", threadId=thread, excludeTurns=True)'
KNOWN_GENERATION = "binding.generation not in (conversation.generation, conversation.predecessor)"
UNCONFIRMED = "if not ended or self._connection.closed:"
CUT = "            self.unbind()\n            self.update(leaf=leaf)"
RELEASE = "if binding and connection and binding.thread in connection.owned:"
QUOTED = '"summary", "branch summary", "user", "assistant")'
BOTH_SUMMARIES = ("fresh-thread-gets-compaction-summary", "fresh-thread-gets-branch-summary")

OWNERSHIP = [
    fault(
        "compacts after every turn",
        "operations",
        TURN_END,
        f"        await self.compact()\n{TURN_END}",
        {
            "codex-owns-token-pressure": "under token pressure",
            "no-unrequested-compaction": "nobody had asked",
        },
    ),
    fault(
        "lets the persist hook rewrite native results",
        "recorder",
        'output = item["aggregatedOutput"] or ""',
        'output = self._as_persisted(item["aggregatedOutput"] or "")',
        {"persist-hook-skips-native-results": "one of Codex's own tools"},
    ),
]

SPEED = [
    fault(
        "sets the cap on a subscribed thread",
        "threads",
        "if thread in connection.owned:",
        "if False:",
        {"ultrafast-caps-compaction": "did not compact at 260,000"},
    ),
    fault(
        "raises a lower limit to the cap",
        "thread_config",
        "configured <= ULTRAFAST_TOKENS",
        "False",
        {"ultrafast-keeps-lower-limit": "raised a lower"},
    ),
    fault(
        "caps fast speed too",
        "thread_config",
        'if speed != "ultrafast":',
        'if speed == "standard":',
        {
            "other-speeds-keep-limit": "changed the compaction limit",
            "leaving-ultrafast-restores-limit": "still applied at fast",
            "incognito-allows-same-limit": "cannot change to that speed",
        },
    ),
    fault(
        "sends an incognito turn under the wrong limit",
        "threads",
        "raise Failure(SPEED_IS_FIXED)",
        "pass",
        {"incognito-refuses-other-limit": "The turn was sent"},
    ),
]

BYTE_GUARD = [
    fault(
        "guards the mirror only after the turn",
        "operations",
        GUARD,
        'size = "fits"',
        {"byte-guard-precedes-turn": "before the oversized mirror"},
        ("operations", TURN_END, f"        {GUARD}\n{TURN_END}"),
    ),
    fault(
        "skips the guard for heartbeats",
        "operations",
        GUARD,
        GUARD.replace("= ", '= "fits" if heartbeat else '),
        {"byte-guard-precedes-heartbeat": "before the oversized mirror"},
    ),
    fault(
        "replaces the thread when it compacts the mirror",
        "operations",
        "None if bounded else",
        'None if size != "fits" else',
        {"host-compaction-keeps-thread": "replaced the native thread"},
    ),
    fault(
        "syncs before it commits",
        "operations",
        GUARD,
        f"await self._synchronise()\n        {GUARD}",
        {"sync-follows-commit": "before it had saved"},
    ),
    fault(
        "syncs whatever the permissions",
        "operations",
        " or binding.restricted:",
        ":",
        {"no-sync-when-restricted": "restricted thread", "no-sync-when-isolated": "host-isolated turn"},
        ("operations", " and not isolated:", ":"),
    ),
    fault(
        "rolls back after a failed sync",
        "operations",
        SYNC_WARNING,
        "self.mirror.update(leaf=self.mirror.history()[-2].id)",
        {"failed-sync-undoes-nothing": "undid"},
    ),
]

BOUNDED_FALLBACK = [
    fault(
        "bounds history in the middle of a turn",
        "projection",
        'if entries[index].kind == "user":',
        "if True:",
        {"fallback-runs-on-whole-turns": "not a run of whole recent turns"},
    ),
    fault(
        "keeps the native thread under the fallback",
        "operations",
        "None if bounded else await",
        "await",
        {"fallback-bounds-native-thread": "ANSWER-1, which the bounded history"},
    ),
    fault(
        "sends everything on a suppressed retry",
        "byte_guard",
        '            return "too large"\n        try:',
        '            self._mirror.unbind()\n            return "fits"\n        try:',
        {"fallback-bounds-native-thread": "ANSWER-1, which the bounded history"},
    ),
    fault(
        "falls back in silence",
        "operations",
        'RESEND_NOTICE if bounded else ""',
        '""',
        {
            "fallback-tells-user": "not asked to resend",
            "failed-compaction-is-logged-not-counted": "not logged",
        },
        ("byte_guard", "log.warning(", "log.info("),
    ),
    fault(
        "cuts the request under the fallback",
        "operations",
        PROJECTION,
        PROJECTION.replace("request)", "request[:5000])"),
        {"fallback-changes-nothing-else": "cut the request"},
    ),
]

EXPLICIT_COMPACTION = [
    fault(
        "answers the compact command by itself",
        "host",
        "return await self.compact(key)",
        'return {"answer": "", "notice": "Compacted."}',
        {"explicit-compaction-is-native": "sent no thread/compact/start"},
    ),
    fault(
        "takes the end of the turn for a completion",
        "native_compaction",
        "if not completed:",
        "if False:",
        {"compaction-needs-its-completion": "never completed"},
    ),
    fault(
        "reports every compaction as done",
        "host",
        "async with self._fenced(key) as operation:\n            await operation.compact()",
        "async with self._fenced(key) as operation:\n"
        "            with contextlib.suppress(Failure):\n"
        "                await operation.compact()",
        {
            "failed-turn-fails-compaction": "the compaction turn had failed",
            "closed-client-fails-compaction": "the connection had closed",
            "cancelling-fails-compaction": "success for a cancelled",
        },
    ),
    fault(
        "interrupts the wrong turn",
        "native_compaction",
        "turnId=turn)",
        "turnId=self._thread)",
        {"timeout-interrupts-compaction": "another turn"},
    ),
    fault(
        "releases the fence as soon as it interrupts",
        "native_compaction",
        "self._settings.interrupt_grace_seconds",
        "0.1",
        {
            "fence-holds-until-terminal": "while the compaction was running",
            "unconfirmed-interrupt-retires-connection": "connection was still open",
        },
        ("native_compaction", UNCONFIRMED, "if False:"),
    ),
    fault(
        "ignores the reply to its interrupt",
        "native_compaction",
        "_first_of([ending, confirmation],",
        "_first_of([ending],",
        {"confirmed-interrupt-releases-fence": "still held"},
    ),
    fault(
        "takes a lost connection for the end of a turn",
        "native_turn",
        "        except Exception:\n",
        "        except Failure:\n            return answer\n        except Exception:\n",
        {"retirement-fails-other-turns": "reported as a success"},
    ),
    fault(
        "forgets the history on a new client",
        "threads",
        "        if not self._mirror.conversation.incognito:\n",
        "        if thread not in connection.owned:\n"
        "            return await self.start(config)\n"
        "        if not self._mirror.conversation.incognito:\n",
        {"retry-uses-new-client": "lost the conversation's history"},
    ),
    fault(
        "keeps a remote thread after retiring",
        "operations",
        "if connection.remote:",
        "if False:",
        {"remote-retirement-detaches-thread": "may still be compacting"},
    ),
]

COLD_AND_WARM = [
    fault(
        "treats a cold compaction as a turn",
        "threads",
        COLD_RESUME,
        "await self.resume(taken := await self.turn_config())",
        {
            "cold-compaction-sets-nothing-up": "ran a prompt hook",
            "cold-compaction-releases-thread": "saw no thread/unsubscribe",
        },
        profile={"deadline_seconds": 6},
    ),
    fault(
        "resumes with a stale policy",
        "threads",
        "if config.instructions:",
        "if False:",
        dict.fromkeys(["warm-compaction-returns-what-it-took", "cold-compaction-releases-thread"], "RULES-2"),
    ),
    fault(
        "claims the newest config after a warm compaction",
        "threads",
        "connection.owned[thread] = taken",
        "connection.owned[thread] = await self.turn_config()",
        {"warm-compaction-returns-what-it-took": "changed the thread's ownership"},
    ),
]

ROTATION = [
    fault(
        "adopts no predecessor",
        "threads",
        KNOWN_GENERATION,
        "binding.generation != conversation.generation",
        {"rotation-keeps-thread": "another thread"},
    ),
    fault(
        "adopts any generation",
        "threads",
        KNOWN_GENERATION,
        "False",
        {"rotation-adopts-only-predecessor": "'generation'"},
    ),
    fault(
        "adopts without the usual checks",
        "threads",
        "if adopted != self.terms(binding.thread):",
        "if adopted == binding and adopted != self.terms(binding.thread):",
        {"rotation-adopts-only-predecessor": "'tools'"},
    ),
]

REWIND = [
    fault(
        "keeps the thread across a cut",
        "mirror",
        CUT,
        "            self.update(leaf=leaf)",
        {
            "rewind-erases-turns": "the rewind had erased",
            "branch-switch-erases-turns": "the other branch",
            "rewind-releases-thread": "still subscribed",
        },
        ("host", RELEASE, "if False:"),
    ),
    fault(
        "unbinds before it knows that a cut holds",
        "host",
        "history = operation.mirror.history()",
        "history = operation.mirror.history()\n            operation.mirror.unbind()",
        {"invalid-cut-keeps-thread": "cost the conversation", "rolled-back-cut-keeps-thread": "cost the"},
    ),
]

PROJECTIONS = [
    fault(
        "projects no summaries",
        "projection",
        QUOTED,
        '"user", "assistant")',
        dict.fromkeys([*BOTH_SUMMARIES, "engine-projection-keeps-summaries"], "never saw .*SUMMARY-1"),
    ),
    fault(
        "runs history and request together",
        "projection",
        '\\n</earlier>\\n\\nThe current request:\\n{request}"',
        '\\n{request}"',
        dict.fromkeys(BOTH_SUMMARIES, "not quoted apart"),
    ),
    fault(
        "projects a summary of any size",
        "projection",
        "if len(summaries) > room:",
        "if False:",
        {"oversized-summary-is-cut": "ASK-1 failed.*(exceeds|length)"},
    ),
    fault(
        "projects arguments and masks results",
        "projection",
        'return f"<{type(value).__name__}>"',
        "return value",
        {"bootstrap-hides-argument-values": "holds the value", "bootstrap-keeps-results-unmasked": "masked"},
        ("projection", "{entry.text}", "{entry.text.replace('sk-proj-', '***')}"),
    ),
]

MIRROR = [
    fault(
        "saves reasoning as an answer",
        "recorder",
        'Entry("thinking",',
        'Entry("assistant",',
        {"mirror-keeps-typed-reasoning": "reasoning as assistant"},
    ),
    fault(
        "lists what a native compaction kept",
        "recorder",
        'Entry("native compaction", "completed")',
        'Entry("native compaction", f"completed {self._mirror.history()}")',
        {"mirror-records-compaction-without-summary": "ASK-1 once"},
    ),
    fault(
        "acts on every completion",
        "recorder",
        "        if item_id not in self._compacting:\n            return False\n        self._compacting.remove(",
        "        self._compacting.discard(",
        {
            "repeated-completion-counts-once": "counted 2 times",
            "repeated-completion-acts-once": "restored 2 times",
        },
    ),
]

MUTANTS = [
    *OWNERSHIP,
    *SPEED,
    *BYTE_GUARD,
    *BOUNDED_FALLBACK,
    *EXPLICIT_COMPACTION,
    *COLD_AND_WARM,
    *ROTATION,
    *REWIND,
    *PROJECTIONS,
    *MIRROR,
]
