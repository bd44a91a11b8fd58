"""The requests that add and edit categories, instances and backgrounds, and plan the worklist."""

import re
from collections.abc import Collection

from fastapi import FastAPI, Request
from pydantic import Field

from ingest.errors import InputError, Message
from ingest.model.names import GridKey, clean_name, read_attributes
from ingest.registry.backgrounds import add_backgrounds, background_numbers, edit_backgrounds, refuse_unknown_tags
from ingest.registry.categories import add_category, categories
from ingest.registry.instances import InstanceEntry, add_instance, edit_instance
from ingest.registry.worklists import PER_INSTANCE
from rig.config.plan import NAMED_PLANS
from rig.sessions.worklist import WorklistSpec, plan_of, queue_instance, queue_prints
from turnrig.console.bench.attendant import Attendant
from turnrig.console.changes.forms import Body, Changed, Text, counted
from turnrig.console.site import Site
from turnrig.console.wording import in_browser
from turnrig.sessions import plan_worklist

_SWAP_S = 15


class _Tagged(Body):
    tags: Text = ""
    new_tags: bool = False


class _NewCategory(_Tagged):
    name: Text


class _Background(_Tagged):
    notes: Text = ""
    on_hand: bool = True


class _NewBackgrounds(_Background):
    numbers: Text = ""


class _Described(Body):
    notes: Text = ""
    size_mm: float | None = None
    attributes: Text = ""

    @property
    def described(self) -> dict[str, str]:
        """The attributes of `colour=red; maker=Siku`. A value can hold a semicolon, so only NAME= starts another."""
        pairs = (pair.strip("; ") for pair in re.split(r";(?=[^;=]*=)", self.attributes))
        return {name: value for name, value in read_attributes(filter(None, pairs)).items() if value}


class _NewInstance(_Described):
    category: Text


class _Instance(_Described):
    retired: bool = False


class _Planning(Body):
    category: Text | None = None
    background: Text | None = None
    per_instance: int = Field(default=PER_INSTANCE, ge=0)
    plan: Text | None = None


def add_routes(app: FastAPI, site: Site, attendant: Attendant) -> None:
    store = site.store

    def done(*message: str) -> Changed:
        attendant.replan()
        return Changed(message=in_browser(Message(*message)), go="")

    def tags_of(given: _Tagged) -> list[str]:
        if not given.new_tags:
            refuse_unknown_tags(store, [given.tags])
        return [given.tags]

    def queued(prints: Collection[int]) -> str:
        if grids := queue_prints(store, attendant.worklist, prints):
            return f"The worklist has {counted(grids, 'more grid')}, at its end."
        return "The worklist has no new grid for that: no instance that it suits is short of backgrounds."

    @app.post("/api/categories")
    def new_category(request: Request, new: _NewCategory) -> Changed:
        if (name := clean_name("category", new.name)) in categories(store):
            raise InputError(f"There is a category {name} already. Edit it instead.")
        return done(f"Added the category {add_category(site.store_for(request), name, tags_of(new)).name}.")

    @app.post("/api/categories/{name}")
    def edit_category(request: Request, name: str, edited: _Tagged) -> Changed:
        record = add_category(site.store_for(request), name, tags_of(edited))
        return done(f"Saved {record.name}. The worklist follows this when it is planned again.")

    @app.post("/api/instances")
    def new_instance(request: Request, new: _NewInstance) -> Changed:
        worklist = attendant.worklist
        entry = InstanceEntry(new.category, None, new.notes, new.size_mm, attributes=new.described)
        record = add_instance(site.store_for(request), worklist.collection, entry)
        added = f"Added {record.category} {record.number}. Write that number on it."
        try:
            grids = queue_instance(store, worklist, record.category, record.number)
        except InputError as error:
            return done(added, "It is not on the worklist yet.", error.message)
        return done(added, f"It is first on the worklist, with {counted(grids, 'grid')}.")

    @app.post("/api/instances/{collection}/{category}/{number}")
    def change_instance(request: Request, collection: str, category: str, number: int, edited: _Instance) -> Changed:
        old = store.instance(GridKey.checked(collection, category, number, 0))
        attributes = dict.fromkeys(old.attributes if old else (), "") | edited.described  # an empty one is removed
        changes = edited.model_dump(exclude={"attributes"})
        record = edit_instance(site.store_for(request), collection, category, number, attributes=attributes, **changes)
        return done(f"Saved {record.category} {record.number}.")

    @app.post("/api/backgrounds")
    def new_backgrounds(request: Request, new: _NewBackgrounds) -> Changed:
        numbers = background_numbers(new.numbers) if new.numbers.strip() else []
        records = add_backgrounds(site.store_for(request), numbers, tags_of(new), notes=new.notes, on_hand=new.on_hand)
        added = f"Added background {new.numbers.strip() or records[0].number}."
        return done(added, queued({record.number for record in records}))

    @app.post("/api/backgrounds/{number}")
    def change_background(request: Request, number: int, edited: _Background) -> Changed:
        edit_backgrounds(
            site.store_for(request), [number], tags=tags_of(edited), notes=edited.notes, on_hand=edited.on_hand
        )
        return done(f"Saved background {number}.", queued({number}) if edited.on_hand else "")

    @app.post("/api/worklist")
    def plan(asked: _Planning) -> Changed:
        if asked.plan is not None and asked.plan not in NAMED_PLANS:  # a request never names a file
            raise InputError(f"The plans are {', '.join(NAMED_PLANS)}.")
        old = attendant.worklist
        spec = WorklistSpec(old.name, old.collection, asked.category, None, asked.background, asked.per_instance)
        chosen = asked.plan or attendant.plan or plan_of(old)
        ahead, shortfalls = plan_worklist(store, spec, chosen, site.rig_name or "sim", _SWAP_S)
        minutes = max(round(ahead.seconds / 60), 1)
        return done(f"Grids to shoot: {ahead.remaining:,}, in about {minutes:,} min.", *shortfalls)
