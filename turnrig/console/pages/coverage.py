"""The pages on coverage and the registers: by category, by background, and by instance within a category."""

from collections import defaultdict

from fastapi import FastAPI, Request
from starlette.responses import Response

from ingest.calibration import CATEGORY as CALIBRATION
from ingest.curation.coverage import coverage
from ingest.curation.flagged import flagged
from ingest.model.filters import Filters
from ingest.model.names import clean_name
from ingest.query.browsing import totals
from ingest.query.images import SeriesRow, Status, status
from ingest.query.shot_grids import grids_by_background, grids_shot
from ingest.registry.backgrounds import list_backgrounds
from ingest.registry.categories import categories
from turnrig.console.site import Site, paged

_INSTANCES_A_PAGE = 12
_BACKGROUNDS_A_PAGE = 24


def add_routes(app: FastAPI, site: Site) -> None:
    store = site.store

    def as_on_the_grids_page(**terms: str) -> tuple[int, int]:
        return totals(store, Filters.parse(**terms)) if site.has_catalog else (0, 0)

    @app.get("/coverage")
    def by_category(request: Request) -> Response:
        held, rows = status(store) if site.has_catalog else Status(0, 0, 0, 0, None), coverage(store)
        counts = [as_on_the_grids_page(collection=row.collection, category=row.category) for row in rows]
        total = as_on_the_grids_page()
        return site.page(
            request,
            "coverage.html",
            held=held,
            rows=rows,
            counts=counts,
            total=total,
            others=[total[n] - sum(count[n] for count in counts) for n in (0, 1)],
            flagged=len(flagged(store)),
        )

    @app.get("/coverage/categories")
    def category_register(request: Request) -> Response:
        prints = [record for record in list_backgrounds(store) if record.on_hand]
        records = (record for record in categories(store).values() if record.name != CALIBRATION)
        rows = [(record, sum(one.suits(record.suits) for one in prints)) for record in records]
        return site.page(request, "categories.html", rows=rows)

    @app.get("/coverage/backgrounds")
    def by_background(request: Request) -> Response:
        grids, records = grids_by_background(store), {record.number: record for record in list_backgrounds(store)}
        shown, pager = paged(request, sorted({*grids, *records}), _BACKGROUNDS_A_PAGE)
        return site.page(
            request,
            "backgrounds.html",
            backgrounds=[(number, records.get(number), grids.get(number, {})) for number in shown],
            most=max((sum(counts.values()) for counts in grids.values()), default=1),
            **pager,
        )

    @app.get("/coverage/{collection}/{category}")
    def by_instance(request: Request, collection: str, category: str) -> Response:
        collection, category = clean_name("collection", collection), clean_name("category", category)
        records = {record.number: record for record in store.instances(collection, category)}
        grids: defaultdict[int, list[SeriesRow]] = defaultdict(list)
        for row in grids_shot(store, collection=collection, category=category, variant=0):
            grids[row.instance or 0].append(row)
        numbers = sorted({*records, *grids})
        shown, pager = paged(request, numbers, _INSTANCES_A_PAGE)
        instances = [(number, records.get(number), [(row.key, row) for row in grids[number]]) for number in shown]
        values = {"collection": collection, "category": category, "count": len(numbers)}
        return site.page(request, "instances.html", instances=instances, **values, **pager)
