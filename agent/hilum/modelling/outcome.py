"""All that a run of `train` or `evaluate` found, from which its files are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hilum import about
from hilum.bundles.model import Model
from hilum.bundles.steps import Index
from hilum.modelling.columns import CLINICAL, kind_of
from hilum.modelling.dataset import Dataset
from hilum.modelling.metrics import Estimate, Performance, Predictions, performance
from hilum.modelling.search import Search
from hilum.modelling.shortcuts import QUESTIONS, shortcuts
from hilum.modelling.univariate import Alone, each_alone
from hilum.modelling.validation import Site, Trial, pooled

FEW_PATIENTS = 30
TELLING_AUC = 0.7
FOREIGN = (
    "The table is from another pipeline, not from hilum extract. Hilum cannot compute its features in the "
    "same way, so the node refuses to serve this model."
)


@dataclass(eq=False)
class Outcome:
    """`trials` and `search` are there after training. `apart` are test rows of the first split."""

    data: Dataset
    model: Model
    method: str
    protocol: str
    predictions: Predictions
    abstentions: int
    sites: Sequence[Site]
    training: dict[str, list[Alone]]
    apart: Index
    servable: bool
    bootstraps: int
    seed: int
    trials: Sequence[Trial] = ()
    search: Search | None = None
    unused: dict[str, str] = field(default_factory=dict)
    _judged: dict[bytes, Performance] = field(default_factory=dict)

    def judge(self, predictions: Predictions) -> Performance:
        key, data = b"".join(each.tobytes() for each in vars(predictions).values()), self.data
        if key not in self._judged:
            self._judged[key] = performance(
                data.target, data.y, data.patients, predictions, self.bootstraps, self.seed
            )
        return self._judged[key]

    @property
    def test(self) -> Performance:
        return self.judge(self.predictions)

    @cached_property
    def leaders(self) -> dict[str, Predictions]:
        """The best model of each set of features, if there are several sets."""
        found = pooled([trial.leaders for trial in self.trials]) if self.trials else {}
        return found if len(found) > 1 else {}

    @cached_property
    def shortcuts(self) -> dict[str, Estimate]:
        return shortcuts(self.data, self.seed)

    @cached_property
    def testing(self) -> dict[str, list[Alone]]:
        data, names = self.data, list(self.training)
        return each_alone(data.values(names)[self.apart], data.y[self.apart], data.target, names)

    @property
    def site_aucs(self) -> dict[str, Estimate]:
        found = {
            site.name: self.judge(site.predictions).overall["auc"] for site in self.sites if site.predictions
        }
        return {name: auc for name, auc in found.items() if not math.isnan(auc.value)}

    @property
    def confusion(self) -> Index:
        count, answers = len(self.data.target.classes), self.predictions
        cells = self.data.y[answers.rows] * count + answers.classes
        return np.bincount(cells, minlength=count**2).reshape(count, count)

    @property
    def cautions(self) -> list[str]:
        found = [] if self.servable else [FOREIGN]
        if not self.test.overall["auc"].low > 0.5:
            found.append("The model is not shown to be better than chance: the AUC's interval reaches 0.5.")
        if (fewest := int(self.confusion.sum(axis=1).min())) < FEW_PATIENTS:
            found.append(f"The smallest class has only {fewest} test patients, so these figures are rough.")
        for name, at_site in self.site_aucs.items():
            if at_site.low <= 0.5 or at_site.high < self.test.overall["auc"].low:
                found.append(
                    f"At {name} the AUC is {at_site.value:.2f}: the model may not carry over to another site."
                )
        for key, auc in self.shortcuts.items():
            if auc.value >= TELLING_AUC:
                found.append(f"{QUESTIONS[key]} with an AUC of {auc.value:.2f}. The model may rely on that.")
        fed = self.data.clinical_sources(self.model.features)
        unfed = [name for name in self.model.features if kind_of(name) == CLINICAL and name not in fed]
        if unfed and self.servable:
            found.append(
                f"The node will never have {', '.join(unfed[:10])}. "
                "It fills only columns that are named after "
                "a clinical value and its unit, such as CRP (mg/L)."
            )
        if edited := self.data.edited.sum():
            found.append(f"{edited} rows have edited masks. On automatic ones, the model may do worse.")
        if self.trials and not self.sites:
            found.append(
                "No other site was tested. Models of this kind are often far worse at a new hospital."
            )
        return found

    def metrics(self) -> dict[str, Any]:
        """The contents of metrics.json."""
        data, target = self.data, self.data.target
        sites = {
            site.name: {"n": len(site.rows), "remark": site.remark}
            | (self._figures(site.predictions) if site.predictions else {})
            | {"sets": {name: self._figures(each) for name, each in site.leaders.items() if self.leaders}}
            for site in self.sites
        }
        return {
            "notice": about.NOTICE,
            "label": target.column,
            "kind": target.kind,
            "classes": dict(
                zip(target.classes, np.bincount(data.y, minlength=len(target.classes)).tolist(), strict=True)
            ),
            "model": self.method,
            "features": list(self.model.features),
            "clinical_features": [name for name in data.names if kind_of(name) == CLINICAL],
            "thresholds": dict(zip(target.endpoint_names, self.model.thresholds.tolist(), strict=True)),
            "servable": self.servable,
            "protocol": self.protocol,
            "sites": sites,
            "shortcuts": _flat(self.shortcuts),
            "test": self._figures(self.predictions)
            | {"confusion": self.confusion.tolist(), "abstentions": self.abstentions},
            "sets": {name: self._figures(each) for name, each in self.leaders.items()},
            "cautions": self.cautions,
            "notes": data.notes,
            "not_features": self.unused,
        }

    def _figures(self, predictions: Predictions) -> dict[str, Any]:
        judged, names = self.judge(predictions), self.data.target.endpoint_names
        endpoints = dict(zip(names, map(_flat, judged.endpoints), strict=True))
        return {"n": len(predictions.rows), **_flat(judged.overall), "endpoints": endpoints}


def _flat(estimates: dict[str, Estimate]) -> dict[str, float | None]:
    return {
        name + ending: None if math.isnan(value) else round(value, 6)
        for name, estimate in estimates.items()
        for ending, value in zip(("", "_low", "_high"), estimate, strict=True)
    }
