"""A bundle as a plugin."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hilum.analysis.extraction import MIN_REGION_ML, Provenance, feature_row, regions
from hilum.analysis.findings import MAX_LABEL, NOT_APPLICABLE, Detail, Finding, one_line
from hilum.analysis.plugins import Plugin, name_from
from hilum.analysis.study import Study
from hilum.bundles.bundle import Bundle, load_bundle
from hilum.bundles.explanation import shap_values
from hilum.bundles.steps import Matrix

TOP_FEATURES = 3


def load_model(path: str | os.PathLike[str]) -> Plugin:
    """The plugin for a bundle, named after its file. Raises ValueError if Hilum cannot serve it."""
    bundle = load_bundle(path)
    if bundle.about.provenance is None:
        raise ValueError(
            "It was trained on a table from another pipeline, "
            "whose features Hilum cannot compute in the same "
            "way. Train it on a table from hilum extract."
        )
    return Plugin(
        name_from(Path(path).stem), bundle.version, _Served(bundle, bundle.about.provenance).finding
    )


@dataclass(frozen=True)
class _Served:
    bundle: Bundle
    provenance: Provenance

    def finding(self, study: Study) -> Finding:
        model, extraction = self.bundle.model, self.provenance.extraction
        if difference := self.provenance.difference(Provenance.of(extraction, study.segmenter)):
            raise ValueError(f"It was trained with {difference}. Extract the cohort and train again.")
        values = feature_row(study, extraction, model.inputs)
        for column, (name, factor) in self.bundle.about.clinical.items():
            values[column] = study.clinical.get(name, np.nan) / factor
        row = np.array([[values.get(name, np.nan) for name in model.inputs]])
        known = model.feature_values(row)[0]
        missing = [name for name, value in zip(model.features, known, strict=True) if np.isnan(value)]
        notes = [f"Missing: {', '.join(missing)}."] if missing else []
        if objection := model.objections(row)[0]:
            # A model of opacities has nothing to say of clear lungs, and that leaves no doubt about them.
            needed = {region for _, region, _ in regions(study, extraction, missing)}
            opaque = {study.opacities, study.ground_glass, study.consolidation}
            if needed and needed <= opaque and study.opacities.ml < MIN_REGION_ML:
                return self._words(NOT_APPLICABLE, ["There are no opacities for the model to judge."])
            return self._words("not assessed", [f"The model abstains. {objection}", *notes], abstains=True)
        return self._answer(
            row, known, [f"{each} They were estimated from the training data." for each in notes]
        )

    def _answer(self, row: Matrix, known: Matrix, notes: list[str]) -> Finding:
        model, target = self.bundle.model, self.bundle.model.target
        probabilities = model.probabilities(row)
        chosen = int(target.decide(probabilities, model.thresholds)[0])
        binary = target.kind == "binary"
        about = 1 if binary else chosen
        shap = shap_values(model, model.prepare(row)[0])[:, about]
        reasons = [
            f"{model.features[each]} ({'missing' if np.isnan(known[each]) else f'{known[each]:.4g}'}) "
            f"{'raises' if shap[each] > 0 else 'lowers'} the probability of {target.titles[about]} "
            f"by about {abs(shap[each]):.2g}."
            for each in np.argsort(-np.abs(shap), kind="stable")[:TOP_FEATURES]
            if shap[each]
        ]
        shares = [
            Detail(one_line(f"Probability of {name}", MAX_LABEL), each)
            for name, each in zip(target.titles, probabilities[0], strict=True)
        ]
        category = Detail(self._label, one_line(target.classes[chosen]))
        if binary:
            main, details = (
                shares[1],
                {"category": category, "threshold": Detail("Threshold", model.thresholds[0])},
            )
        else:
            main, details = category, {f"probability_{place}": each for place, each in enumerate(shares, 1)}
        flagged = [place for place, name in enumerate(target.classes) if name in self.bundle.about.flagged]
        flag = chosen in flagged
        if target.kind == "ordinal" and (point := min(flagged, default=0) - 1) >= 0:
            score, threshold = target.scores(probabilities)[0, point], model.thresholds[point]
            flag = flag or score >= threshold
            notes.append(
                f"{target.endpoint_names[point]} has a probability of {score:.2g}, "
                f"and flags from {threshold:.2g}."
            )
        return Finding(
            main.label,
            main.value,
            flag=flag,
            basis=self._basis,
            reasons=tuple(one_line(each) for each in (*reasons, *notes)),
            details=details,
            probability=probabilities[0, about],
        )

    def _words(self, value: str, reasons: list[str], *, abstains: bool = False) -> Finding:
        lines = tuple(one_line(each) for each in reasons)
        return Finding(self._label, value, basis=self._basis, reasons=lines, abstains=abstains)

    @property
    def _label(self) -> str:
        return one_line(f"Predicted {self.bundle.model.target.column}", MAX_LABEL)

    @property
    def _basis(self) -> str:
        facts = self.bundle.about
        return one_line(f"Trained model, on {facts.patients} patients; {facts.validation}")
