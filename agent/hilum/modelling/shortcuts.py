"""How far a model could get without looking at the lungs: by the site, or by which values are missing."""

import numpy as np
from scipy.stats import rankdata
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hilum.bundles.steps import Index, Matrix
from hilum.modelling import splits
from hilum.modelling.candidates import quietly
from hilum.modelling.dataset import Dataset
from hilum.modelling.metrics import Estimate, Flags
from hilum.modelling.statistics import delong

FOLDS = 5
QUESTIONS = {
    "site_predicts_label": "The site predicts the label",
    "missing_values_predict_label": "The pattern of missing values predicts the label",
    "editing_predicts_label": "Whether the masks were edited predicts the label",
    "features_predict_site": "The features predict the site",
}


def shortcuts(data: Dataset, seed: int) -> dict[str, Estimate]:
    """The AUC of a cross-validated logistic regression, for each question that applies."""

    def auc(x: Matrix | Flags, y: Index, endpoints: Flags, rows: Flags | slice = slice(None)) -> Estimate:
        model = make_pipeline(StandardScaler(), SimpleImputer(keep_empty_features=True), LogisticRegression())
        x, y, patients = x[rows].astype(np.float64), y[rows], data.patients[rows]
        with quietly():
            folds = splits.folds(y, patients, FOLDS, 1, seed)
            probabilities = cross_val_predict(model, x, y, cv=folds, method="predict_proba")
        scores = probabilities @ endpoints.T
        for _, test in folds:  # by rank, or the folds' different intercepts would pull the AUC below a half
            scores[test] = (rankdata(scores[test].round(9), axis=0) - 0.5) / len(test)
        return delong(endpoints.T[y], scores, patients).estimate

    found, missing = {}, np.isnan(data.x)
    if splits.fewest_patients(data.y, data.patients, len(data.target.classes)) < 2:
        return {}
    if data.sites is not None:
        found["site_predicts_label"] = auc(
            data.sites[:, None] == np.unique(data.sites), data.y, data.target.endpoints
        )
    if 0 < data.edited.sum() < len(data.y):
        found["editing_predicts_label"] = auc(data.edited[:, None], data.y, data.target.endpoints)
    if missing.any():
        patterns = np.unique(missing, axis=1)
        found["missing_values_predict_label"] = auc(patterns, data.y, data.target.endpoints)
    if data.sites is not None:
        large = [
            each for each in np.unique(data.sites) if len(set(data.patients[data.sites == each])) >= 2 * FOLDS
        ]
        if len(large) > 1:
            site = np.searchsorted(large, data.sites)
            found["features_predict_site"] = auc(
                data.x, site, np.eye(len(large), dtype=bool), np.isin(data.sites, large)
            )
    return found
