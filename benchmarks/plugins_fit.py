"""Fit and validate the two small models in the shipped plugins, and write each to its model.json.

python -m benchmarks.plugins_fit SHARED FOLDS

FOLDS is the folder of `hilum train-segmenter --cross-validate`, so that no scan is segmented by a network
that saw its patient.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict

from hilum import find_series
from hilum.analysis.pipeline import examine
from hilum.modelling.statistics import delong
from hilum.segmentation.training.cases import Case
from hilum.segmentation.training.sources import read_cases
from hilum.sheets.table import read_table
from hilum_diagnosis import THRESHOLD, features
from hilum_severity.risk import extent_term

PLUGINS = Path(__file__).parents[1] / "plugins"
PNEUMONIA = ("covid_", "unoutlined_covid", "unoutlined_other_pneumonia")


def out_of_fold_studies(shared, folds):
    """The name, the patient and the study of each volume that is not declined."""
    for case in read_cases(shared / "masks"):
        if isinstance(case, Case) and (path := shared / "masks" / case.name / "ct.nii.gz").exists():
            result = examine(*find_series(path), device="auto", segmenter=f"hilum:{folds}/fold{case.fold}")
            if result.analysis:
                yield case.name, case.patient, result.analysis.study


def auc(truth, scores, patients=None):
    return "AUC {:.3f} ({:.3f}-{:.3f})".format(*delong(truth, scores, patients).estimate)


def save(plugin, **model):
    (PLUGINS / plugin / "model.json").write_text(json.dumps(model, indent=2) + "\n")


def fit_diagnosis(shared, folds):
    names, patients, x = zip(
        *((*ids, features(study)) for *ids, study in out_of_fold_studies(shared, folds)), strict=True
    )
    x, y = np.array(x), np.array([name.startswith(PNEUMONIA) for name in names])
    patients = np.unique(patients, return_inverse=True)[1]
    model = LogisticRegression(class_weight="balanced")
    found = cross_val_predict(model, x, y, groups=patients, cv=LeaveOneGroupOut(), method="predict_proba")[
        :, 1
    ]
    called = found >= THRESHOLD
    print(f"diagnosis, leaving each of {len(set(patients))} patients out: {auc(y, found, patients)}")
    print(
        f"  found in {called[y].sum()} of {y.sum()} scans with pneumonia, "
        f"and {called[~y].sum()} of {(~y).sum()} without"
    )
    for row in np.flatnonzero(called != y):
        print(f"  wrong: {names[row]}, with {np.expm1(x[row, 0]):.0f} ml of opacity")
    model.fit(x, y)
    assert (model.coef_ > 0).all()
    weights, intercept = model.coef_[0].round(4).tolist(), round(model.intercept_[0], 4)
    save("hilum_diagnosis", intercept=intercept, weights=weights, patients=len(set(patients)))


def fit_severity(shared):
    table = read_table(shared / "tables/chassagnon2021/clinical.csv")
    x, y = (
        np.array([[extent_term(each)] for each in table["Disease_extent"].numbers]),
        table["severe"].numbers == 1,
    )
    known, model = np.equal(table["split"].texts, "train"), LogisticRegression(C=np.inf)
    folded = cross_val_predict(
        model, x, y, cv=StratifiedKFold(5, shuffle=True, random_state=0), method="predict_proba"
    )
    print(f"severity, five folds of {len(y)}: {auc(y, folded[:, 1])}")
    found, truth = model.fit(x[known], y[known]).predict_proba(x[~known])[:, 1], y[~known]
    print(f"  fitted on {known.sum()}, tested on the published {len(truth)}: {auc(truth, found)}")
    for third in np.array_split(found.argsort(), 3):
        print(f"  a third of them: predicted {found[third].mean():.0%}, observed {truth[third].mean():.0%}")
    print(f"  extent ran from {x.min() ** 2:.1f}% to {x.max() ** 2:.1f}%")
    save("hilum_severity", intercept=round(model.intercept_[0], 4), weight=round(model.coef_[0, 0], 4))


if __name__ == "__main__":
    fit_severity(Path(sys.argv[1]))
    fit_diagnosis(*map(Path, sys.argv[1:]))
