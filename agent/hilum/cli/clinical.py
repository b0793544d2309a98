"""`hilum clinical`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.common import NO_MATCH, Config, Data, explained, passed_over, settings_from


def clinical(
    sheet: Annotated[Path, typer.Argument(help="CSV or xlsx, with patient_id, date and the values.")],
    remove: Annotated[bool, typer.Option("--remove", help="Withdraw these values instead.")] = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Give the node clinical values. Findings of studies that they belong to are updated."""
    from hilum.clinical.sheet import read_observations
    from hilum.node import clinical
    from hilum.node.ledger import Ledger, LedgerError

    settings = settings_from(config, data=data)
    with explained(LedgerError, ValueError):
        ledger = Ledger.existing(settings.data)
        observations, unused = read_observations(sheet)
        with ledger.write() as session:
            if remove:
                print(f"Withdrew {clinical.withdraw(session, observations)} of {len(observations)} values.")
                return
            clinical.store(session, observations, "sheet")
            same_id, matched = clinical.count_studies(session, observations, settings.matching)
    patients = len({each.patient_id for each in observations})
    print(
        f"Stored {len(observations)} values of {patients} patients. They belong to {matched} studies so far."
    )
    if same_id > matched:
        print(f"{same_id - matched} more studies have one of their ids. {NO_MATCH}")
    passed_over(unused)
