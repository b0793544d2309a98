"""`hilum clinical`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.common import Config, Data, explained, printable, settings_from


def clinical(
    sheet: Annotated[Path, typer.Argument(help="CSV or xlsx, with patient_id, date and the values.")],
    config: Config = None,
    data: Data = None,
) -> None:
    """Give the node clinical values. Findings of studies that they belong to are updated."""
    from hilum.clinical.sheet import read_observations
    from hilum.node.clinical import store
    from hilum.node.ledger import Ledger, LedgerError

    with explained(LedgerError, ValueError):
        ledger = Ledger.existing(settings_from(config, data=data).data)
        observations, unknown = read_observations(sheet)
        with ledger.write() as session:
            studies = store(session, observations, "sheet")
    patients = len({each.patient_id for each in observations})
    print(
        f"Stored {len(observations)} values of {patients} patients. "
        f"The node has {studies} studies with their ids."
    )
    if unknown:
        print(printable(f"Not known, and passed over: {', '.join(unknown[:20])}."))
