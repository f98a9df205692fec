"""An export of app reviews to a report, cold and after an aspect is added: python benchmarks/descriptions_cost.py"""

import resource
import shutil

import pandas as pd
from common import ASPECTKIT, DATA, ROOT, WORK, measured

EXPORT = DATA / "appstore" / "youtube.csv.gz"
HERE = WORK / "descriptions-cost"
ADDED = '\n[aspects.comments]\ndescription = "reading and writing comments"\n'


def analyse(title: str) -> None:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = measured(*ASPECTKIT, "analyse", EXPORT, "--describe", HERE / "apps.toml", "--out", HERE / "out")
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{title}: {cost['seconds']:.0f} s, {used:.0f} processor seconds, {cost['gigabytes']:.1f} GB", flush=True)


def main() -> None:
    shutil.rmtree(HERE, ignore_errors=True)
    HERE.mkdir(parents=True)
    description = (ROOT / "features" / "labels" / "descriptions" / "apps.toml").read_text(encoding="utf-8")
    (HERE / "apps.toml").write_text(description, encoding="utf-8")
    analyse("Cold")
    predictions = pd.read_csv(HERE / "out" / "predictions.csv")
    stars = pd.read_csv(EXPORT).iloc[:, 0]
    complains = (predictions == "negative").any(axis=1)
    low, high = complains[stars <= 2].mean(), complains[stars == 5].mean()
    print(f"With a complaint: {low:.1%} of the reviews with one or two stars, and {high:.1%} of those with five")
    (HERE / "apps.toml").write_text(description + ADDED, encoding="utf-8")
    analyse("One aspect more")


if __name__ == "__main__":
    main()
