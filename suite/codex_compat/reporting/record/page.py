"""record.md."""

from collections import defaultdict

from codex_compat.reporting.builds import is_identified
from codex_compat.reporting.markdown import SIGNATURE
from codex_compat.reporting.outcome import BUILT_IN_FEATURES
from codex_compat.reporting.record.model import Attempt, RealItem, Record, RecordedRun, Scenario
from codex_compat.reporting.record.words import words_in
from codex_compat.reporting.text import gist, markdown_table, markdown_text
from codex_compat.results.model import Verdict

MAX_CELL = 300


class Page:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._words = words_in(record.language)
        self._page = self._words["page"]
        self._list = self._page["separator"].join
        self._meanings = self._words.get("features", BUILT_IN_FEATURES)

    def render(self) -> str:
        record, page = self._record, self._page
        sections = {
            "abilities": [self._abilities()],
            "problems": [self._problems()],
            "features": [self._features()],
            "real_environment": [self._real_environment(), page["levels"]],
            "build": [self._build()],
            "assumptions": ["\n".join(f"- {assumption}" for assumption in record.assumptions)],
            "first_failures": [self._first_failures()],
            "runs": [self._table("run started build scope cases", list(map(self._run, record.runs)))],
            "scenarios": self._scenarios(),
            "integrity": [page["integrity_text"]],
        }
        blocks = [SIGNATURE, "# " + markdown_text(page["title"].format(subject=record.subject.title))]
        blocks.append("\n".join(f"- {markdown_text(line)}" for line in self.summary()))
        for heading, content in sections.items():
            blocks += [f"## {page[heading]}", *content]
        return "\n\n".join(blocks) + "\n"

    def summary(self) -> list[str]:
        record, page = self._record, self._page
        verified = [feature.name for feature in record.features if feature.standing == "verified"]
        others = [feature.name for feature in record.features if feature.standing != "verified"]
        statuses = [item.status for item in record.real_environment]
        failed = statuses.count("failed") + statuses.count("attested-failing")
        elsewhere = [str(run.number) for run in record.runs if run.differs_in]
        unresolved = sum((it.first, *it.retests)[-1].verdict != "pass" for it in record.first_failures)
        lines = [
            record.partial and page["partial"],
            page["verified"].format(names=self._list(verified)) if verified else page["nothing_verified"],
            others and page["not_verified"].format(names=self._list(others)),
            page["counts"].format(counts=self._counts(record.counts)),
            record.problems and page["problem_count"].format(problems=len(record.problems)),
            unresolved and page["unresolved"].format(cases=unresolved),
            page["open_items"].format(open=statuses.count("open"), total=len(statuses)),
            failed and page["failed_items"].format(failed=failed),
            not is_identified(record.subject) and page["unidentified"],
            elsewhere and page["other_builds"].format(numbers=self._list(elsewhere)),
        ]
        return [line for line in lines if isinstance(line, str)]

    def _table(self, columns: str, rows: list[list[str]]) -> str:
        return markdown_table([self._words["columns"][name] for name in columns.split()], rows)

    def _counts(self, counts: dict[Verdict, int]) -> str:
        named = (f"{self._words['verdicts'][verdict]} {number}" for verdict, number in counts.items())
        return self._list(named) or self._page["no_cases"]

    def _abilities(self) -> str:
        numbers = {problem.id: str(number) for number, problem in enumerate(self._record.problems, 1)}
        rows = [
            [
                self._words.get("abilities", {}).get(it.text, it.text),
                self._words["can"][it.standing],
                self._list(map(numbers.__getitem__, it.problems)),
                it.remark,
            ]
            for it in self._record.abilities
        ]
        return self._table("ability standing problem remark", rows)

    def _problems(self) -> str:
        rows = [
            [
                f"{number}. {it.title}",
                self._words["severities"][it.severity],
                " ".join([it.harm, *it.reasons]),
                str(len(it.cases)),
                it.evidence or "",
            ]
            for number, it in enumerate(self._record.problems, 1)
        ]
        return (
            self._table("problem severity remark cases evidence", rows) if rows else self._page["no_problems"]
        )

    def _features(self) -> str:
        standings = self._words["standings"]
        rows = [
            [it.name, self._meanings.get(it.name, ""), standings[it.standing], self._counts(it.counts)]
            for it in self._record.features
        ]
        return self._table("feature meaning standing cases", rows)

    def _real_environment(self) -> str:
        rows = [
            [item.text, item.level, self._words["statuses"][item.status], self._basis(item)]
            for item in self._record.real_environment
        ]
        return self._table("item level status basis", rows)

    def _basis(self, item: RealItem) -> str:
        if said := item.attestation:
            files = self._list(said.evidence)
            basis = self._page["attestation"].format(
                by=said.by, date=said.date, version=said.desktop_version, files=files
            )
            uncounted = self._page["uncounted"] if item.status == "open" else ""
            return "; ".join(filter(None, (uncounted, basis, said.note)))
        notes = (f"{name}: {value}" for name, value in item.notes.items())
        return "; ".join([self._page["by_run"].format(number=item.run), *notes]) if item.run else ""

    def _build(self) -> str:
        record, subject, words = self._record, self._record.subject, self._words["facts"]
        backend = record.isolation.backend
        facts = {
            "date": record.date,
            "subject": subject.title,
            "version": subject.version,
            "commit": subject.commit,
            "dirty": None if subject.dirty is None else words["yes" if subject.dirty else "no"],
            "artifact": subject.artifact_sha256,
            "profile": subject.profile_sha256,
            "capabilities": self._list(subject.capabilities) or words["none"],
            "codex": record.codex_version,
            "suite": record.suite_version,
            "contracts": record.contracts_sha256,
            "isolation": (
                backend
                if record.isolation.subject_isolated
                else words["not_isolated"].format(backend=backend)
            ),
        }
        if silences := [it.silence_seconds for it in record.scenarios if it.silence_seconds]:
            facts["silence"] = f"{min(silences):g} s"
        rows = [[words[name], value or words["unknown"]] for name, value in facts.items()]
        return markdown_table(["", ""], rows)

    def _first_failures(self) -> str:
        rows = [
            [
                failure.case,
                f"{self._attempt(failure.first)} — {gist(failure.first.message, MAX_CELL)}",
                "; ".join(map(self._attempt, failure.retests)) or self._page["not_retested"],
                failure.first.evidence or "",
            ]
            for failure in self._record.first_failures
        ]
        return self._table("case first retests evidence", rows) if rows else self._page["no_failures"]

    def _attempt(self, attempt: Attempt) -> str:
        phrase = "attempt_elsewhere" if self._record.runs[attempt.run - 1].differs_in else "attempt"
        return self._page[phrase].format(number=attempt.run, verdict=self._words["verdicts"][attempt.verdict])

    def _run(self, run: RecordedRun) -> list[str]:
        words, build = self._words["runs"], run.subject
        named = " ".join(filter(None, (build.title, (build.artifact_sha256 or build.commit or "")[:12])))
        differs = words["differs"].format(build=named, names=self._list(run.differs_in))
        limits = [
            run.selection and f"-k {run.selection}",
            run.shard and f"--shard {run.shard}",
            None if run.finished else words["unfinished"],
        ]
        return [
            str(run.number),
            run.started,
            differs if run.differs_in else words["this_build"],
            self._list(filter(None, limits)) or words["whole"],
            self._counts(run.counts),
        ]

    def _scenarios(self) -> list[str]:
        rows: dict[str, list[list[str]]] = defaultdict(list, {it.name: [] for it in self._record.features})
        for scenario in self._record.scenarios:
            rows[scenario.feature].append(self._scenario(scenario))
        blocks = []
        for feature, its_rows in rows.items():
            blocks.append("### " + markdown_text(f"{feature} {self._meanings.get(feature, '')}"))
            blocks.append(self._table("scenario client transport level verdict remark", its_rows))
        return blocks

    def _scenario(self, scenario: Scenario) -> list[str]:
        words = self._words
        remark = (
            " ".join(scenario.reasons)
            if scenario.verdict == "known-failure"
            else gist(scenario.message, MAX_CELL)
        )
        return [
            scenario.contract,
            words["clients"][scenario.client],
            scenario.transport or "",
            scenario.level,
            words["verdicts"][scenario.verdict],
            words["doubts"][scenario.doubt] if scenario.doubt else remark,
        ]
