import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from hilum.node.ledger import Ledger, LedgerError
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
