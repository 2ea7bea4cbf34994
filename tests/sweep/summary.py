"""What a sweep found."""

from collections import Counter, defaultdict

# The share of harmful faults that must be caught.
GOAL = 0.98


class Summary:
    def __init__(self, planned, trials):
        self._planned = Counter(each.fault.expected for each in planned)
        self._trials = defaultdict(list)
        for trial in trials:
            self._trials[trial.fault.expected, trial.outcome].append(trial)
        self.caught = self._trials["harmful", "alarm"]
        self.survivors = self._trials["harmful", "silence"] + self._trials["harmful", "error"]
        self.tolerated = self._trials["harmless", "silence"]
        self.false_alarms = self._trials["harmless", "alarm"] + self._trials["harmless", "error"]
        self.idle = self._trials["harmful", "never struck"] + self._trials["harmless", "never struck"]

    @property
    def meets_goal(self):
        struck = len(self.caught) + len(self.survivors)
        return bool(struck or self.tolerated) and len(self.caught) >= GOAL * struck and not self.false_alarms

    def lines(self):
        yield from _listed("Survivors", self.survivors)
        yield from _listed("False alarms", self.false_alarms)
        yield from _listed("Never struck", self.idle)
        harmful, harmless = (
            len(self.caught) + len(self.survivors),
            len(self.tolerated) + len(self.false_alarms),
        )
        codes = Counter(trial.code for trial in self.caught).most_common()
        yield "Generated: " + ", ".join(f"{count} {kind}" for kind, count in sorted(self._planned.items()))
        yield f"Harmful:   {len(self.caught)} of {harmful} caught ({len(self.caught) / (harmful or 1):.1%})"
        yield "           as " + ", ".join(f"{code} {count}" for code, count in codes)
        yield f"Harmless:  {len(self.false_alarms)} of {harmless} raised an alarm"
        yield f"Apart:     {len(self.idle)} never struck"


def _listed(title, trials):
    alike = defaultdict(list)
    for trial in trials:
        alike[trial.fault.place, trial.fault.change].append(trial)
    yield from [title] * bool(trials)
    for (place, change), same in sorted(alike.items()):
        when = "; ".join(f"{trial.fault.transport}, {trial.fault.moment}" for trial in same)
        yield f"  {place} {change} ({when})"
        if same[0].outcome in ("alarm", "error"):
            yield f"      {same[0].case} {same[0].code or 'error'} {same[0].reason[-300:]!r}"
    yield from [""] * bool(trials)
