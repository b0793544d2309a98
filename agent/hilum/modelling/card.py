"""The model card that a bundle carries."""

from hilum import about
from hilum.bundles.bundle import About
from hilum.modelling.columns import CLINICAL, kind_of
from hilum.modelling.outcome import Outcome
from hilum.modelling.report.parts import shown

_KEEPS_ROWS = {"rbf", "mean_of_nearest", "median_of_nearest"}


def write_card(outcome: Outcome, facts: About) -> str:
    model, target, overall = outcome.model, outcome.model.target, outcome.test.overall
    clinical = [name for name in model.features if kind_of(name) == CLINICAL]
    limits = list(outcome.cautions)
    if _KEEPS_ROWS & {step.operation for step in model.steps}:
        limits.append(
            "This kind of model holds training patients' scaled features, without ids. "
            "Share it as you would the table."
        )
    if facts.provenance:
        limits.append(about.WEIGHTS_LICENCE)
    sections = {
        "Use": [
            f"Predicts {target.column}: {', '.join(target.titles)}. "
            "For chest CT of adults like the training patients.",
            f"Raises a study's priority for: {', '.join(facts.flagged) or 'no class'}.",
            "Abstains on a case far outside its training data, or with over half of its features missing.",
        ],
        "Model": [
            f"{facts.method}. Trained on {facts.patients} patients by Hilum {facts.hilum}, "
            f"recipe {facts.recipe['name']}.",
            f"{len(model.features)} features, {len(clinical)} of them clinical"
            + (f": {', '.join(clinical)}." if clinical else "."),
            *(
                f"Threshold for {name}: {each:.3f}."
                for name, each in zip(target.endpoint_names, model.thresholds, strict=True)
            ),
            *(
                f"Version of the {name}: {each}."
                for name, each in (facts.provenance.versions if facts.provenance else {}).items()
            ),
        ],
        "Test, with 95% intervals": [
            outcome.protocol,
            ", ".join(
                f"{name} {shown(overall[name.lower()])}" for name in ("AUC", "Sensitivity", "Specificity")
            )
            + ".",
            *(
                f"Trained without {site.name} and tested on its {len(site.rows)} rows: "
                f"AUC {shown(outcome.judge(site.predictions).overall['auc'])}."
                for site in outcome.sites
                if site.predictions
            ),
        ],
        "Limits": limits,
    }
    body = (
        f"## {title}\n\n" + "".join(f"- {line}\n" for line in lines)
        for title, lines in sections.items()
        if lines
    )
    return "\n".join([f"# Model of {target.column}\n\n{about.NOTICE}\n", *body])
