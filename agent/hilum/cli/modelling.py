"""`hilum train`, `hilum evaluate` and `hilum recipe`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hilum import about
from hilum.cli.common import Id, Recipe, explained, modelling, printable, progress_bar


def _columns(help: str) -> Any:
    return typer.Option(metavar="A,B", help=help)


Tables = Annotated[
    list[Path], typer.Argument(metavar="TABLE...", help="CSV, xlsx or Parquet. They join on the id.")
]
Site = Annotated[str | None, typer.Option(metavar="COLUMN", help="The hospital, for results by site.")]
Patient = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The patient, if one has several rows.", show_default="patient_id"),
]
Readers = Annotated[list[str] | None, _columns("Each reader's label, for Fleiss' kappa.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="CONDITION", help="Only rows with, say, ward=A,B or age>=18. Repeat it."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="For splits, models and bootstraps.")]


def train(
    tables: Tables,
    label: Annotated[str, typer.Option(metavar="COLUMN", help="What to predict.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.html, metrics.json and model.hilum.")],
    recipe: Recipe = "diagnosis",
    id: Id = None,
    site: Site = None,
    patient: Patient = None,
    readers: Readers = None,
    drop: Annotated[list[str] | None, _columns("Columns that are not features. * matches any text.")] = None,
    keep: Annotated[list[str] | None, _columns("More features than the recipe takes.")] = None,
    where: Where = None,
    positive: Annotated[list[str] | None, _columns("The positive labels; all others are negative.")] = None,
    order: Annotated[
        list[str] | None, _columns("The grades, from the lowest; other rows are left out.")
    ] = None,
    balance: Annotated[
        bool, typer.Option("--balance", help="Cut each class to the smallest one's size.")
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="A small part of the search, for a first look.")
    ] = False,
    seed: Seed = 0,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, max=256, show_default="all cores")
    ] = None,
) -> None:
    """Search a recipe's models, test the winner on unseen patients, and save it with its report."""
    with modelling(), progress_bar() as progress:
        from hilum.modelling import train

        metrics = train(
            *tables,
            label=label,
            out=out,
            recipe=recipe,
            id=id,
            site=site,
            patient=patient,
            readers=_split(readers),
            drop=_split(drop),
            keep=_split(keep),
            where=where or (),
            positive=_split(positive),
            order=_split(order),
            balance=balance,
            quick=quick,
            seed=seed,
            jobs=jobs or -1,
            progress=progress,
        )
    _summarise(metrics, out, "Trained without {0}, tested there")


def evaluate(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A model.hilum.")],
    tables: Tables,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.html and metrics.json.")] = Path(
        "evaluation"
    ),
    label: Annotated[str | None, typer.Option(metavar="COLUMN", show_default="as in training")] = None,
    id: Id = None,
    site: Site = None,
    patient: Patient = None,
    readers: Readers = None,
    where: Where = None,
    seed: Seed = 0,
) -> None:
    """Test a saved model on new patients."""
    with modelling():
        from hilum.modelling import evaluate

        metrics = evaluate(
            bundle,
            *tables,
            out=out,
            label=label,
            id=id,
            site=site,
            patient=patient,
            readers=_split(readers),
            where=where or (),
            seed=seed,
        )
    _summarise(metrics, out, "At {0}")


def recipe(name: Annotated[str, typer.Argument(help="diagnosis, covid-vs-cap, corads or severity.")]) -> None:
    """Print a recipe, to copy and edit."""
    from hilum.modelling.recipe import recipe_file

    with explained(ValueError):
        print(recipe_file(name).read_text("utf-8"), end="")


def _split(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def _summarise(metrics: dict[str, Any], out: Path, at_site: str) -> None:
    from hilum.modelling.features import describe_unused

    def auc(figures: dict[str, Any]) -> str:
        if figures.get("auc") is None:
            return "no AUC" + f". {figures['remark']}" * ("auc" not in figures)
        if figures["auc_low"] is None:
            return "AUC {auc:.3f}, n = {n}".format(**figures)
        return "AUC {auc:.3f} (95% interval {auc_low:.3f} to {auc_high:.3f}), n = {n}".format(**figures)

    clinical = metrics["clinical_features"]
    lines = [
        *metrics["notes"],
        *([describe_unused(metrics["not_features"])] if metrics["not_features"] else []),
        *(
            [f"Clinical features: {', '.join(clinical[:40])}{' ...' * (len(clinical) > 40)}"]
            if clinical
            else []
        ),
        f"Classes of {metrics['label']}: "
        + ", ".join(f"{name} (n = {n})" for name, n in metrics["classes"].items())
        + ".",
        f"Model: {metrics['model']}.",
        *(f"{at_site.format(name)}: {auc(figures)}." for name, figures in metrics["sites"].items()),
        f"Test: {auc(metrics['test'])}.",
        *(f"Caution: {each}" for each in metrics["cautions"]),
        f"The report is {out / 'report.html'}. {about.NOTICE}",
    ]
    print(*map(printable, lines), sep="\n")
