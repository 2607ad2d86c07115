"""The pool that new nodes join."""

from hardware.models import Pool, Site
from hardware.names import DEFAULT_SITE, caseless
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core.validation import validate
from scheduling.errors import Invalid


def destination(name: str, site_name: str, backend: str) -> Pool:
    """The pool of this name, or else an unsaved one with this backend, whose site may be unsaved too."""
    if pool := Pool.find(name):
        if site_name and caseless(site_name) != caseless(pool.site.name):
            problem = Phrase(
                "{pool} is at {site}, not {other}. Name another pool.",
                pool=pool,
                site=pool.site,
                other=site_name,
            )
            raise Invalid.at("site", problem)
        return pool
    site_name = site_name or DEFAULT_SITE
    pool = Pool(name=name, site=Site.named(site_name) or Site(name=site_name), backend=backend)
    registry.prepare(pool)
    validate(pool.site, exclude=["key"])
    validate(pool, exclude=["id", "key", "site"])
    return pool
