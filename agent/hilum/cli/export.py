"""`hilum export`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.common import Config, Data, explained, fail, printable, settings_from


def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    config: Config = None,
    data: Data = None,
) -> None:
    """Write the reviewed studies, with their masks and labels, as a cohort to extract from or train on."""
    from hilum.node import audit, export
    from hilum.node.ledger import Ledger, LedgerError
    from hilum.node.spool import Spool

    folder = settings_from(config, data=data).data
    with explained(LedgerError):
        ledger = Ledger.existing(folder)
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(out.iterdir()):
            fail(f"{out} is not empty. An old case could pass for a reviewed one.")
        with ledger.write() as session:
            audit.record_command(session, "exported the reviewed studies")
        names = [path.name for path in export.export(ledger, Spool(folder), out)]
    print(printable(f"Wrote {names.count('ct.nii.gz')} reviewed studies to {out}. They are patient data."))
    if "skipped.txt" in names:
        print("skipped.txt there lists others, and why they were left out.")
