"""The rig file: which devices there are, where, and how they are set."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TurntableSettings(Table):
    driver: Literal["grbl"] = "grbl"
    port: str
    baud: int = Field(115200, gt=0)
    steps_per_turn: int = Field(3200, gt=0)
    reverse: bool = False  # true if the motor's positive direction is anticlockwise seen from above
    index: bool = False  # true if a switch on the probe pin closes once a turn
    speed_deg_s: float = Field(30, gt=0)
    acceleration_deg_s2: float = Field(100, gt=0)
    backlash_deg: float = Field(3, ge=0, le=45)  # a turn backwards overshoots by this, and comes forward


class LampSettings(Table):
    driver: Literal["lcus", "numato"] = "lcus"
    port: str
    relays: tuple[int, ...] = (1, 2, 3, 4)  # the relay of each lamp, counted from 1 on every board
