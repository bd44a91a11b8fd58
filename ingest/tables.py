"""The catalog's schema. A change here needs a migration in `migrations/versions`."""

from sqlmodel import Field, SQLModel, UniqueConstraint

REVISION = "0001"


class Collection(SQLModel, table=True):
    id: int = Field(primary_key=True)
    name: str = Field(unique=True)
    origin: str
    axes: str  # JSON


class Slot(SQLModel, table=True):
    """Numbers a collection's cells as they first appear, so that bitmaps stay dense however its axes grow."""

    __table_args__ = ({"sqlite_with_rowid": False},)

    collection: int = Field(primary_key=True, foreign_key="collection.id")
    slot: int = Field(primary_key=True)
    camera: int | None
    rotation: int | None
    light: int | None
    focus: int | None


class Instance(SQLModel, table=True):
    __table_args__ = (UniqueConstraint("collection", "category", "number"),)

    id: int = Field(primary_key=True)
    collection: int = Field(foreign_key="collection.id")
    category: str
    number: int


class Series(SQLModel, table=True):
    """Kept narrow, since counts and samples read all of it. A grid's settings are in its manifest."""

    __table_args__ = (UniqueConstraint("instance", "background"),)

    id: int = Field(primary_key=True)
    uuid: str = Field(unique=True)
    kind: str
    collection: int = Field(foreign_key="collection.id")
    instance: int | None = Field(foreign_key="instance.id")
    background: int | None
    suffix: str
    planned: int
    stored: int
    complete: bool
    doubts: int  # every bit that any of its images has
    present: bytes  # a bit for each slot, least significant first


class Image(SQLModel, table=True):
    __table_args__ = ({"sqlite_with_rowid": False},)

    series: int = Field(primary_key=True, foreign_key="series.id")
    slot: int = Field(primary_key=True)
    sha256: bytes
    size: int
    time_ms: int | None
    brightness: int | None
    sharpness: int | None
    doubts: int  # see ingest.verdicts


class Figure(SQLModel, table=True):
    """What a check measured for one camera at one angle."""

    __table_args__ = ({"sqlite_with_rowid": False},)

    series: int = Field(primary_key=True, foreign_key="series.id")
    camera: int = Field(primary_key=True)
    rotation: int = Field(primary_key=True)
    check: str = Field(primary_key=True)
    verdict: str
    figure: float | None
