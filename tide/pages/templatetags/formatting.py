"""The filters over `tide.common.formats`. They are built in, so templates need not load them."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from django import template
from django.utils import timezone
from django.utils.html import format_html

from scheduling.engine.messages import Message
from tide.common import formats

register = template.Library()
register.filter(formats.number)
register.filter(formats.exact)
register.filter(formats.money)
register.filter(formats.estimate)
register.filter(formats.percent)
register.filter(formats.mass)
register.filter(formats.duration)
register.filter(formats.worded)


@register.filter
def counted(count: float, code: str) -> str:
    """`{{ 0.5|counted:"gpus" }}`, since `blocktranslate` counts only in whole numbers."""
    return Message(code, n=count)


def _time_element(moment: datetime | None, words: Callable[[datetime], str]) -> str:
    if not moment:
        return formats.UNKNOWN
    local = timezone.localtime(moment)
    exact = f"{local:%Y-%m-%d %H:%M:%S} {timezone.get_current_timezone_name()}"
    stamp = local.isoformat(timespec="seconds")
    return format_html('<time datetime="{}" title="{}">{}</time>', stamp, exact, words(moment))


for time_format in (formats.when, formats.day, formats.clock, formats.relative):
    register.filter(time_format.__name__, partial(_time_element, words=time_format))


@register.filter
def until(start: datetime | None, end: datetime | None) -> str:
    """`{{ start|until:end }}` is a period."""
    return _time_element(start, lambda moment: formats.period(moment, end or None))
