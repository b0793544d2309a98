"""Clinical values, and what matches them to a study."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("series", sa.Column("issuer", sa.String(), nullable=True))
    op.add_column("series", sa.Column("studied_at", sa.Double(), nullable=True))
    op.create_index(op.f("ix_series_patient_id"), "series", ["patient_id"], unique=False)
    op.add_column("job", sa.Column("clinical", sa.JSON(), nullable=True))
    op.create_table(
        "observation",
        sa.Column("patient_id", sa.String(), nullable=False),
        sa.Column("issuer", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("taken_at", sa.Double(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("patient_id", "issuer", "name", "taken_at"),
    )
