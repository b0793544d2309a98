import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from hilum.node import overview, worklist
from hilum.node.ledger import Ledger, LedgerError
from hilum.node.spool import Spool
from hilum.node.tables import Table


@pytest.fixture
def ledger(tmp_path):
    folder = tmp_path / "100% odd? #name"
    folder.mkdir()
    Ledger(folder).migrate()
    return Ledger.existing(folder)


def test_the_migrations_build_the_tables_that_the_code_uses(ledger):
    with ledger.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_a_ledger_from_a_newer_release_is_left_alone(ledger):
    with ledger.write() as session:
        session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(LedgerError, match="newer Hilum"):
        ledger.migrate()


def test_a_ledger_of_the_first_release_opens_whole(tmp_path):
    first, outcome = Ledger(tmp_path), '{"priority": "high"}'
    first.migrate("1")
    with first.write() as session:
        for row in (
            "study VALUES (1, '1.2.3', NULL)",
            "series VALUES (1, 1, '1.2.3.4', 'P1', 'A1', '2', 'Chest', 'CT1', 5, 6, 1, 1, 'analysed', NULL)",
            "instance VALUES (1, 'one', 'digest')",
            f"job VALUES (1, 'ab', 1, 'P1', 'in', NULL, 'analysed', 1, 6, 6, 7, 8, 9, NULL, '{outcome}')",
            "delivery VALUES (1, 1, 'PACS@host:104', 'sr.dcm', 'pending', 0, 0, 0, NULL, NULL)",
        ):
            session.connection().exec_driver_sql(f"INSERT INTO {row}")
    ledger = Ledger.existing(tmp_path)
    worklist.Backfill(ledger, Spool(tmp_path)).step()
    with ledger.read() as session:
        (series,) = overview.list_series(session, 10)
        (line,), counts = worklist.search(session, worklist.Query(words="a1"))
        assert (line.series.patient_id, line.state, counts.priority["high"]) == ("P1", "analysed", 1)
    expected = {"patient_id": "P1", "state": "delivering", "priority": "high", "images": 1}
    assert {key: series[key] for key in expected} == expected
