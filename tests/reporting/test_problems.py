"""Failures become problems, an answer and an exit code."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from codex_compat.reporting.outcome import exit_code, headline
from codex_compat.reporting.problems import explained
from codex_compat.reporting.problems.words import words
from codex_compat.reporting.terminal import print_summary
from codex_compat.results.failures import SEVERITIES, kinds, rank
from tests.reporting.samples import case, command, failed, fault, run_of, saved

STORIES = [f"WIRE.story-{number}" for number in range(8)]


def everywhere(name, **fields):
    return fault(name, seen_in=STORIES, **fields)


def problems(*results, seen=()):
    invariant = [failed("WIRE.transparency", *seen, invariant=True)] if seen else []
    others = [case(story) for story in STORIES if story not in {result.contract for result in results}]
    return explained(run_of(*results, *others, *invariant)).problems


def places(found):
    return sorted(sorted(each.place for each in problem.failures) for problem in found)


@pytest.mark.parametrize(
    "causes",
    [
        [["renamed headers.a", "renamed headers.b"], ["lost request-headers.a", "lost request-headers.b"]],
        [
            ["lost store", "lost text.verbosity", "lost service_tier"],
            ["changed model"],
            ["changed reasoning.effort"],
            ["added user"],
        ],
        [["lost stream_options"], ["lost client_metadata.thread_id", "lost client_metadata.session_id"]],
        [["lost input[function_call].namespace", "lost input[custom_tool_call].namespace"], ["lost usage.x"]],
        [["lost store", "lost input[a].w", "lost input[b].x", "lost tools[c].y", "lost tools[d].z"]],
        [["lost store"], ["lost input[a].w", "lost input[b].w"], [f"lost tools[c].{name}" for name in "xyz"]],
        [
            ["lost output[image_generation_call]", "added output[assistant message]"],
            ["changed error[400].code"],
        ],
    ],
)
def test_differences_that_look_alike_are_one_problem(causes):
    found = problems(seen=[everywhere(name) for cause in causes for name in cause])

    assert places(found) == sorted(sorted(name.partition(" ")[2] for name in cause) for cause in causes)


def test_a_gateway_that_writes_its_own_headers_has_one_problem_each_way():
    waits = fault("changed error[429]", sent="status 429, Retry-After", arrived="status 429")
    outgoing = [
        everywhere("lost request-headers.session-id"),
        everywhere("changed request-headers.user-agent"),
    ]

    found = problems(failed(STORIES[0], waits, "lost headers.etag", "changed error[400]"), seen=outgoing)

    assert [len(each) for each in places(found)] == [1, 2, 2]


def test_a_lost_field_and_all_that_follows_from_it_are_one_problem():
    first, second, _ = problems(
        failed(STORIES[0], "refused-by-provider missing-parameter input[].call_id"),
        failed(STORIES[1], fault("claim-broken The tool never ran.", severity="critical")),
        failed(STORIES[2], "hang before the provider is asked, over http"),
        seen=[
            fault("lost input[function_call].call_id", seen_in=STORIES[:2]),
            everywhere("lost headers.etag"),
        ],
    )

    assert first.title.startswith("input[function_call].call_id is lost") and first.severity == "critical"
    assert len(first.failures) == 3 and len(second.failures) == 1


def test_what_every_case_shows_explains_no_failure_however_common():
    answers = [failed(story, "wrong-answer text") for story in STORIES]

    seen = [everywhere("lost request-headers.session-id"), everywhere("credential-leaked into the log")]

    assert len(problems(*answers, seen=seen)) == 3


def test_a_place_in_words_goes_with_the_path_that_changed():
    paths = [
        fault(f"changed {it}", seen_in=STORIES[:2]) for it in ("instructions", "input[a].content[text].text")
    ]

    assert len(problems(failed(STORIES[0], "changed non-Latin text"), seen=paths)) == 1


@pytest.mark.parametrize(("over_http", "number"), [("request-failed", 1), ("not-cancelled", 2)])
def test_a_story_that_fails_without_saying_why_goes_with_its_twin(over_http, number):
    twins = failed(STORIES[0], over_http), failed(STORIES[0], "lost usage", transport="websocket")

    assert len(problems(*twins)) == number


def test_a_fault_of_every_story_does_not_take_in_the_others_in_a_small_run():
    stories = ["WIRE.a", "WIRE.b"]
    seen = [fault("changed instructions", seen_in=stories), fault("lost instructions", seen_in=["WIRE.c"])]
    results = [
        failed("WIRE.a", "history-wrong text"),
        failed("WIRE.b", "stream-buffered text"),
        case("WIRE.c"),
    ]

    report = explained(run_of(*results, failed("WIRE.transparency", *seen, invariant=True)))

    assert places(report.problems) == [["instructions"], ["instructions", "text"], ["text"]]


def test_a_failed_premise_blocks_its_case_and_is_no_second_failure(tmp_path):
    stop = "request-failed a compaction gets status 503 before the provider is asked"
    run = run_of(
        failed("TR05.manual-compaction", stop), failed("TR05.forked-thread", fault(stop, premise=True))
    )

    report = json.loads((saved(tmp_path, run) / "report.json").read_text())

    [problem] = report["problems"]
    assert problem["blocked"] == ["TR05.forked-thread [codex, http]"]
    assert [result["blocked_by"] for result in report["results"]] == [None, problem["id"]]
    assert [it["standing"] for it in report["answer"]["abilities"]] == ["no", "unknown"]
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"
    assert "1 fail, 1 blocked" in (tmp_path / "report.md").read_text()


def test_a_problem_that_only_blocks_cases_still_fails_the_run(tmp_path):
    run = run_of(*(failed(story, fault("request-failed a turn", premise=True)) for story in STORIES))

    assert exit_code(run) == 1
    assert ElementTree.parse(saved(tmp_path, run) / "junit.xml").getroot().get("failures") == "1"


def test_what_stops_a_plain_turn_blocks_every_story_on_that_transport():
    first, second = problems(
        failed("WIRE.turn", "request-failed a turn gets status 502 before the provider is asked"),
        failed(STORIES[0], "provider-not-reached"),
        failed(STORIES[1], "claim-broken Codex got no limits."),
        failed(STORIES[2], "hang while the provider is answering, over websocket", transport="websocket"),
    )

    assert (len(first.cases), len(first.blocked), len(second.cases)) == (3, 2, 1)


@pytest.mark.parametrize(
    ("severity", "codes"), [("critical", [1, 1, 1]), ("major", [0, 1, 1]), ("minor", [0, 0, 1])]
)
def test_the_gate_fails_on_its_severity_and_worse(tmp_path, severity, codes):
    run = saved(tmp_path / "run", run_of(failed("WIRE.a", fault("lost store", severity=severity))))

    def merged(*more):
        return command("merge", run, "--out", tmp_path / "all", *more).exit_code

    assert [merged("--fail-on", gate) for gate in SEVERITIES] == codes
    assert merged() == merged("--fail-on", "critical", "--require", "WIRE") == 1


def test_a_gateway_that_restores_nothing_does_not_simply_pass(capsys):
    run = run_of(
        case("WIRE.turn"),
        case("CL02.history-never-lost-silently", notes={"foreign state": "forwarded and rejected"}),
        case("TR05.native-compaction", "unsupported", unclaimed=("restore",)),
    )

    print_summary(run, None)

    shown = " ".join(capsys.readouterr().out.split())
    assert shown.startswith("With this gateway, a Codex user can yes take turns")
    assert (
        "no continue a compacted thread on another provider: the turn fails with the provider's 400" in shown
    )
    assert "restore +1 case if the gateway rebuilds history" in shown and "2 of 2 cases passed" in shown
    assert headline(explained(run)).word != "Passed"


@pytest.mark.parametrize("ending", [{"interrupted": True}, {"snapshots_updated": True}])
def test_a_run_that_is_no_evidence_says_yes_to_nothing(ending):
    [ability] = explained(run_of(case("WIRE.turn"), **ending)).answer.abilities

    assert ability.standing == "unknown"


def test_codes_follow_only_what_exists():
    assert {
        name for kind in kinds().values() for name in kind.follows
    } <= kinds().keys() | words().areas.keys()


FAILURES = st.builds(
    lambda code, place, **fields: replace(fault(code, **fields), place=place),
    st.sampled_from([*kinds(), "my-own"]),
    st.sampled_from(["", "store", "input[a].b", "headers.a", "error"]) | st.text("ab.[] ", max_size=6),
    severity=st.sampled_from(SEVERITIES),
    premise=st.booleans(),
    seen_in=st.lists(st.sampled_from(STORIES), max_size=2),
)


@given(st.dictionaries(st.sampled_from([*STORIES, "WIRE.turn"]), st.lists(FAILURES, min_size=1, max_size=3)))
def test_every_failure_is_in_one_problem_that_is_as_severe_whatever_the_order(drawn):
    results = [failed(contract, *failures) for contract, failures in drawn.items()]

    found = problems(*results)

    assert [it.severity for it in found] == sorted((it.severity for it in found), key=rank)
    assert places(found) == places(problems(*reversed(results)))
    for result in results:
        for each in result.failures:
            [owner] = (it for it in found if each.identity in [own.identity for own in it.failures])
            assert result.label in owner.cases and rank(owner.severity) <= rank(each.severity)


def test_the_harm_is_that_of_the_title_whatever_the_baseline_knows():
    known = replace(fault("wrong-provider relay"), known="A socket stays bound.")
    new = fault("changed model", severity="critical")

    [problem] = problems(
        *(failed(*each, transport="websocket") for each in zip(STORIES, (known, new), strict=False))
    )

    assert problem.failures[0].place == "model"
    assert problem.title.startswith(kinds()["wrong-provider"].title)
    assert problem.harm == kinds()["wrong-provider"].harm


def test_a_worse_failure_adds_its_harm_to_that_of_the_title():
    [problem] = problems(
        failed(STORIES[0], fault("claim-broken The tool never ran.", severity="critical", harm="Worse.")),
        seen=[fault("lost input[function_call].call_id", seen_in=STORIES[:1], harm="Mild.")],
    )

    assert problem.title.startswith("input[function_call].call_id") and problem.harm == "Mild. Worse."


def test_a_loss_that_the_provider_refuses_says_that_the_turn_fails():
    [problem] = problems(
        *(failed(story, "refused-by-provider missing messages[].signature") for story in STORIES[1:3]),
        seen=[fault("lost input[reasoning]", seen_in=STORIES[:3], harm="It forgets.")],
    )

    assert problem.harm == f"It forgets. {kinds()['refused-by-provider'].harm}"


def test_a_flattened_namespace_and_the_tools_that_it_breaks_are_one_problem():
    seen = [
        fault("changed output[function_call].name", seen_in=STORIES[:1], severity="critical"),
        fault("lost output[function_call].namespace", seen_in=STORIES[:4]),
    ]

    [problem] = problems(failed(STORIES[1], "tool-broken an MCP tool"), seen=seen)

    assert problem.title.startswith("output[function_call].name is changed")


def test_a_problem_of_several_situations_says_so_and_no_sentence_twice(capsys):
    alike = (fault(f"not-cancelled at {story}", message="It went on.") for story in STORIES[:3])

    print_summary(run_of(*map(failed, STORIES, alike)), None)

    shown = capsys.readouterr().out
    assert "has left: at WIRE.story-0 and 2 more" in shown and shown.count("It went on.") == 1


def test_two_faults_are_not_one_for_ending_in_the_same_event():
    ending = "status 200, last event response.incomplete"
    states = ("answer completed", "stream broke")
    alike = (fault(f"request-failed a turn gets nothing after the {it}", arrived=ending) for it in states)

    assert len(problems(*map(failed, STORIES, alike))) == 2


def test_a_refusal_does_not_go_with_unpaired_calls_of_other_cases():
    refused = failed(STORIES[0], "refused-by-provider string_above_max_length tools[].function.name")

    assert len(problems(refused, seen=[fault("calls-unpaired", seen_in=STORIES[1:2])])) == 2


def test_history_that_a_broken_summary_replaces_goes_with_the_broken_ending():
    seen = [fault("changed ending", seen_in=STORIES[:3], severity="critical")]

    assert len(problems(failed(STORIES[0], "history-lost after a failed compaction"), seen=seen)) == 1


def test_a_problem_is_of_one_transport_only_if_something_passed_on_the_other():
    run = run_of(
        failed("EXPLORE.a", "stream-buffered text"), failed("EXPLORE.b", "lost store", transport="websocket")
    )

    assert [it.title for it in explained(run).problems if "only" in it.title] == []
