"""Alembic's entry. `Ledger.migrate` lends its connection, so that an upgrade is one transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
