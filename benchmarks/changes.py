"""Whether the report finds what happened, and nothing else: python benchmarks/changes.py [MODEL]

The app exports are read with MODEL, or else with the description `apps`. A known change counts if a clear one has its
version or day, and its keywords are in the name and in at least half of the reviews. Then the YouTube export's dates
and versions are shuffled, which leaves nothing to find; and a model-written complaint is added to 25 of its reviews,
which are moved to three days at random.
"""

import re
import sys

import numpy as np
from common import DATA, WORK, aspectkit

from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._changes import Change, find_changes
from aspectkit.pipeline.report.findings._periods import Calendar, day_name
from aspectkit.pipeline.report.findings._releases import read_releases
from aspectkit.pipeline.report.findings._report import Options, read_analysis
from aspectkit.pipeline.report.findings._terms import TermIndex

REPORTS = 100
PLANTED = 25
KNOWN = {
    "youtube": {
        "11.30": "sync|audio|sound",
        "11.35": "comment",
        "11.43": "freez",
        "11.47": "crash",
        "11.47.1": "subscri",
        "12.03": "double|skip|10 sec",
        "12.06": r"\b(sign|log)",
        "2017-02-12": "play|load|work",
    },
    "snapchat": {"2023-02-01": "black|bar|full screen"},
}
COMPLAINTS = [
    ["the subtitles are gone", "no subtitles on any video", "subtitles disappeared", "captions and subtitles missing"],
    ["my phone overheats", "it overheats in minutes", "overheating badly", "the ipad gets hot and overheats"],
    ["chromecast will not connect", "can't cast to my chromecast", "casting fails", "chromecast icon is missing"],
    ["my history is empty", "watch history was wiped", "lost all my history", "history shows nothing"],
    ["I was charged twice", "charged again after cancelling", "an extra charge on my card", "double billing"],
]


def analysed(app: str) -> Analysis:
    source = ["--model", sys.argv[1]] if sys.argv[1:] else ["--describe", "apps"]
    aspectkit("analyse", DATA / "appstore" / f"{app}.csv.gz", *source, "--out", WORK / "changes" / app)
    return read_analysis(WORK / "changes" / app / "predictions.csv", Options(), None)


def print_known(app: str, analysis: Analysis) -> None:
    changes = [change for change in analysis.changes.values() if change.terms]
    first = analysis.topics[next(iter(analysis.priorities))]
    print(f"\n{app}: {len(changes)} clear changes. To fix first: {first.name}")
    print("| Known change | Place | Name | Reviews | Expected |\n|---|---|---|---|---|")
    for when, keywords in KNOWN[app].items():
        for place, change in enumerate(changes, 1):
            version = None if change.version is None else analysis.releases.names[change.version]
            holding = [bool(re.search(keywords, analysis.export.texts[r].lower())) for r in change.topic.reviews]
            is_named = re.search(keywords, change.topic.name.lower()) and np.mean(holding) >= 0.5
            if is_named and when in (version, change.period and change.period.days[0]):
                print(f"| {when} | {place} | {change.topic.name} | {len(holding)} | {change.expected:.0f} |")


def clear_changes(index: TermIndex, dates: list[str], versions: list[str], complaints: np.ndarray) -> list[Change]:
    calendar = Calendar(dates)
    changes = find_changes(index, calendar, read_releases(versions, calendar.days), complaints)
    return [change for change in changes if change.terms]


def finds_planted(analysis: Analysis, complaints: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether a change holds most of the planted reviews, and is mostly those."""
    export = analysis.export
    texts, dates, versions = list(export.texts), list(export.days), list(export.versions)
    rows, neighbour = rng.choice(len(texts), PLANTED, replace=False), rng.integers(len(texts))
    sentences = COMPLAINTS[rng.integers(len(COMPLAINTS))]
    for row in rows:
        texts[row] += f" . {rng.choice(sentences)}"
        dates[row] = day_name(int(analysis.calendar.days[neighbour] - rng.integers(3)))
        versions[row] = export.versions[neighbour]
    changes = clear_changes(TermIndex(texts), dates, versions, complaints)
    return any(2 * np.isin(c.topic.reviews, rows).sum() > max(len(c.topic.reviews), PLANTED) for c in changes)


def main() -> None:
    youtube = analysed("youtube")
    print_known("youtube", youtube)
    print_known("snapchat", analysed("snapchat"))
    export, rng = youtube.export, np.random.default_rng(0)
    index, complaints = TermIndex(export.texts), (export.stars <= 3) | youtube.verdicts.complains
    false_alarms = found = 0
    for _ in range(REPORTS):
        dates, versions = (rng.permutation(column).tolist() for column in (export.days, export.versions))
        false_alarms += bool(clear_changes(index, dates, versions, complaints))
        found += finds_planted(youtube, complaints, rng)
    print(f"\n| Of {REPORTS} reports | |\n|---|---|")
    print(f"| Shuffled: call any change clear | {false_alarms} |\n| Find the planted problem | {found} |")


if __name__ == "__main__":
    main()
