"""The reader's kinds of review beside 200 model-labelled Snapchat reviews: python benchmarks/descriptions_kinds.py"""

from pathlib import Path

import pandas as pd
from common import DATA
from descriptions import reader
from sklearn.metrics import classification_report

from aspectkit.pipeline.reader._reading import KINDS

if __name__ == "__main__":
    labels = pd.read_csv(Path(__file__).with_name("descriptions") / "kinds.csv", keep_default_na=False)
    texts = pd.read_csv(DATA / "appstore" / "snapchat.csv.gz")["reviews"][labels["row"]].tolist()
    predicted = reader("apps", []).members["reader"].kinds(texts, None)
    print(classification_report(labels["kinds"].str.get_dummies(" ")[list(KINDS)], predicted, target_names=KINDS))
