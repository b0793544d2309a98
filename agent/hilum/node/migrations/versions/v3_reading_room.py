"""The worklist, reviews, priors, flags and accounts. The node fills the worklist of older studies."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("who", sa.String(), nullable=False),
        sa.Column("address", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("entry_id", sa.Integer(), nullable=True),
        sa.Column("detail", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_audit_entry_id"), "audit", ["entry_id"], unique=False)
    op.create_index(op.f("ix_audit_who"), "audit", ["who"], unique=False)
    op.create_table(
        "credential",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("token_role", sa.String(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index(op.f("ix_credential_name"), "credential", ["name"], unique=False)
    op.create_table(
        "pull",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("method", sa.String(), nullable=False),
        sa.Column("study_instance_uid", sa.String(), nullable=False),
        sa.Column("series", sa.JSON(), nullable=False),
        sa.Column("images", sa.Integer(), nullable=True),
        sa.Column("error", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_pull_images"), "pull", ["images"], unique=False)
    op.create_table(
        "user",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("password", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "fetch",
        sa.Column("series_id", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("tried", sa.JSON(), nullable=False),
        sa.Column("note", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["series_id"],
            ["series.id"],
        ),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_index(op.f("ix_fetch_due_at"), "fetch", ["due_at"], unique=False)
    op.create_table(
        "returned",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("series_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("taken", sa.Boolean(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["series_id"],
            ["series.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("series_id", "digest"),
    )
    op.create_index(op.f("ix_returned_taken"), "returned", ["taken"], unique=False)
    op.create_table(
        "review",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("series_id", sa.Integer(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("images", sa.String(), nullable=False),
        sa.Column("reader", sa.String(), nullable=False),
        sa.Column("verdict", sa.String(), nullable=False),
        sa.Column("label", sa.String(), nullable=True),
        sa.Column("corads", sa.Integer(), nullable=True),
        sa.Column("comment", sa.String(), nullable=False),
        sa.Column("masks", sa.String(), nullable=True),
        sa.Column("reissues", sa.Boolean(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["job.id"],
        ),
        sa.ForeignKeyConstraint(
            ["series_id"],
            ["series.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_review_series_id"), "review", ["series_id"], unique=False)
    op.create_table(
        "entry",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("series_id", sa.Integer(), nullable=False),
        sa.Column("shelf", sa.String(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("trouble", sa.Boolean(), nullable=False),
        sa.Column("seen_by", sa.String(), nullable=True),
        sa.Column("review_id", sa.Integer(), nullable=True),
        sa.Column("text", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["review_id"],
            ["review.id"],
        ),
        sa.ForeignKeyConstraint(
            ["series_id"],
            ["series.id"],
        ),
        sa.ForeignKeyConstraint(
            ["study_id"],
            ["study.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_entry_order",
        "entry",
        ["shelf", "rank", "state", "trouble", "received_at", "study_id", "text"],
        unique=False,
    )
    op.create_index(op.f("ix_entry_study_id"), "entry", ["study_id"], unique=False)
    op.add_column("delivery", sa.Column("body", sa.LargeBinary(), nullable=True))
    op.add_column("delivery", sa.Column("commitment", sa.String(), nullable=True))
    op.add_column("delivery", sa.Column("transactions", sa.String(), nullable=True))
    op.create_index(op.f("ix_delivery_delivered_at"), "delivery", ["delivered_at"], unique=False)
    op.add_column("job", sa.Column("prior", sa.JSON(), nullable=True))
    op.add_column("job", sa.Column("review_id", sa.Integer(), nullable=True))
    op.add_column("job", sa.Column("outages", sa.Integer(), nullable=True))
    op.add_column("job", sa.Column("removed", sa.Boolean(), nullable=True))
    op.create_index(op.f("ix_job_published_at"), "job", ["published_at"], unique=False)
    op.add_column("series", sa.Column("patient_name", sa.String(), nullable=True))
    op.add_column("series", sa.Column("birth_date", sa.String(), nullable=True))
    op.add_column("series", sa.Column("sex", sa.String(), nullable=True))
    op.add_column("series", sa.Column("pressed", sa.Boolean(), nullable=True))
    op.add_column("series", sa.Column("route", sa.JSON(), nullable=True))
    op.add_column("series", sa.Column("removed", sa.Boolean(), nullable=True))
    op.create_index(op.f("ix_series_removed"), "series", ["removed"], unique=False)
    op.add_column("study", sa.Column("fetched_until", sa.Double(), nullable=True))
    op.add_column("study", sa.Column("pulled", sa.Boolean(), server_default=sa.text("0"), nullable=False))
