"""Collections, instances, grids, their images and the checks' figures."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, ForeignKey, Integer, LargeBinary, String, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "collection",
        Column("id", Integer, primary_key=True),
        Column("name", String, nullable=False, unique=True),
        Column("origin", String, nullable=False),
        Column("axes", String, nullable=False),
    )
    op.create_table(
        "slot",
        Column("collection", Integer, ForeignKey("collection.id"), primary_key=True),
        Column("slot", Integer, primary_key=True),
        *(Column(name, Integer) for name in ("camera", "rotation", "light", "focus")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "instance",
        Column("id", Integer, primary_key=True),
        Column("collection", Integer, ForeignKey("collection.id"), nullable=False),
        Column("category", String, nullable=False),
        Column("number", Integer, nullable=False),
        UniqueConstraint("collection", "category", "number"),
    )
    op.create_table(
        "series",
        Column("id", Integer, primary_key=True),
        Column("uuid", String, nullable=False, unique=True),
        Column("kind", String, nullable=False),
        Column("collection", Integer, ForeignKey("collection.id"), nullable=False),
        Column("instance", Integer, ForeignKey("instance.id")),
        Column("background", Integer),
        Column("suffix", String, nullable=False),
        *(Column(name, Integer, nullable=False) for name in ("planned", "stored", "doubts")),
        Column("complete", Boolean, nullable=False),
        Column("present", LargeBinary, nullable=False),
        UniqueConstraint("instance", "background"),
    )
    op.create_table(
        "image",
        Column("series", Integer, ForeignKey("series.id"), primary_key=True),
        Column("slot", Integer, primary_key=True),
        Column("sha256", LargeBinary, nullable=False),
        Column("size", Integer, nullable=False),
        *(Column(name, Integer) for name in ("time_ms", "brightness", "sharpness")),
        Column("doubts", Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "figure",
        Column("series", Integer, ForeignKey("series.id"), primary_key=True),
        Column("camera", Integer, primary_key=True),
        Column("rotation", Integer, primary_key=True),
        Column("check", String, primary_key=True),
        Column("verdict", String, nullable=False),
        Column("figure", Float),
        sqlite_with_rowid=False,
    )
