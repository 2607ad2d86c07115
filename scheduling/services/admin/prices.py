"""Setting prices. `by` is an admin, or None for a command."""

from datetime import date, datetime, time
from decimal import Decimal

from django.db.models import QuerySet
from django.utils import timezone

from hardware import mig
from hardware.models import Gpu, Node, Pool
from hardware.phrases import Phrase
from scheduling.core import events, ledger, prices
from scheduling.core.access import require_admin
from scheduling.core.gpu_models import has_words
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid
from scheduling.models import Allocation, EventKind, Price, Project, Reservation, UsageSummary, User
from scheduling.models.price import ANY_MODEL
from scheduling.models.reservation import LIVE

YEARS = range(2000, 3000)


def set_price(
    by: User | None, pool: Pool, gpu_model: str, start: date, per_gpu_hour: Decimal, currency: str = ""
) -> Price:
    """It takes over from one with the same model and first day, and never holds for time that has passed."""
    require_admin(by, Phrase("set prices"))
    if start.year not in YEARS:
        raise Invalid.at(
            "start", Phrase("The year must be from {first} to {last}.", first=YEARS[0], last=YEARS[-1])
        )
    if mig.profile_in(gpu_model):
        raise Invalid.at(
            "gpu_model", Phrase("Name the board. A MIG slice costs its part of the board's price.")
        )
    with ledger.locked() as now:
        price = Price(pool=pool, gpu_model=_words(gpu_model), start=start, per_gpu_hour=per_gpu_hour)
        price.currency = currency.strip().upper() or prices.currency()
        price.since = max(now, datetime.combine(start, time(), timezone.get_default_timezone()))
        if not price.currency:
            raise Invalid.at("currency", Phrase("The first price needs a currency, such as EUR."))
        validate(price)
        earlier = versions(pool, gpu_model, start)
        if earlier and (earlier[-1].per_gpu_hour, earlier[-1].currency) == (per_gpu_hour, price.currency):
            return earlier[-1]
        if by:  # a configuration file may list the prices of the past
            _require_effect(price)
        for each in earlier:
            price.gpu_model = each.gpu_model  # in the same case
            if not is_kept(each, now):
                _delete(each)
        if other := Price.objects.exclude(currency=price.currency).first():
            raise Invalid.at(
                "currency",
                Phrase("All prices are in one currency, which is {currency}.", currency=other.currency),
            )
        price.save()
        _record(by, "price_set", price)
    return price


def remove_price(by: User | None, price: Price) -> None:
    require_admin(by, Phrase("remove a price"))
    with ledger.locked() as now:
        if is_kept(price, now):
            raise Conflict(
                Phrase("GPUs have been held under this price, so it stays. Set a new one, which may be 0.")
            )
        if _delete(price):
            _record(by, "price_removed", price)


def versions(pool: Pool, gpu_model: str, start: date) -> list[Price]:
    """The prices of one model and first day, oldest first. There are several if one was corrected."""
    wanted = _words(gpu_model).casefold()
    return [
        each for each in pool.prices.filter(start=start).order_by("id") if each.gpu_model.casefold() == wanted
    ]


def is_kept(price: Price, now: datetime) -> bool:
    """Whether a statement may rest on it."""
    held = Allocation.objects.filter(pool=price.pool_id, gpus__gt=0).overlapping(price.since, now)
    return price.since < now and held.exists()


def boards() -> list[tuple[str, str]]:
    """Each pool's id, with each model of GPU in it."""
    gpus = Gpu.objects.exclude(node__state=Node.State.RETIRED).order_by()
    kinds = gpus.values_list("node__pool", "model").distinct()
    return sorted({(pool, mig.board_model(model)) for pool, model in kinds})


def _require_effect(price: Price) -> None:
    later = price.pool.prices.filter(start__gt=price.start, since__lte=price.since)
    if newer := later.filter(gpu_model__iexact=price.gpu_model).order_by("start").last():
        why = Phrase(
            "It would never apply: the price from {day} is in force. Choose that day or a later one.",
            day=newer.start,
        )
        raise Invalid.at("start", why)


def _words(gpu_model: str) -> str:
    words = " ".join(gpu_model.split())
    return "" if words.casefold() == ANY_MODEL else words


def _delete(price: Price) -> bool:
    UsageSummary.discard(price.since)
    return bool(Price.objects.filter(pk=price.pk).delete()[0])


def _record(by: User | None, code: str, price: Price) -> None:
    model = price.gpu_model or Message("any_gpu")
    message = Message(code, price=price, model=model, pool=price.pool, since=price.since)
    told = [events.draft(EventKind.PROJECT_CHANGED, each, message, by=by) for each in _affected(price)]
    events.record_all([events.draft(EventKind.SETTINGS_CHANGED, price.pool, message, by=by), *told])


def _affected(price: Price) -> QuerySet[Project]:
    """The projects that have booked time which may now cost something else."""
    booked = Reservation.objects.filter(pool=price.pool, state__in=LIVE, end__gt=price.since, gpus__gt=0)
    return Project.objects.filter(
        pk__in={
            project
            for project, given, asked in booked.values_list("project", "given_model", "gpu_model")
            if not (given or asked) or has_words(given or asked, price.gpu_model)
        }
    )
