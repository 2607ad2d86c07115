"""Icons, badges, meters and avatars. Tables hold hundreds of them, so they skip the template engine."""

import zlib
from functools import cache

from django import template
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext
from lucide.templatetags.lucide import lucide

from tide.common.tones import PALETTE, STATE_ICONS

register = template.Library()


@cache
def _icon(name: str) -> SafeString:
    return mark_safe(" ".join(lucide(name, size=16, **{"class": "icon", "aria-hidden": "true"}).split()))


@register.simple_tag
def icon(name: str) -> SafeString:
    return _icon(str(name))


@register.simple_tag
def state_badge(state: str, label: str = "") -> SafeString:
    return format_html(
        '<span class="badge state-{}">{}{}</span>',
        state,
        icon(STATE_ICONS[state]),
        label or gettext(state.capitalize()),
    )


@register.simple_tag
def badge(label: str, tone: str = "grey", icon: str = "") -> SafeString:
    return format_html('<span class="badge tone-{}">{}{}</span>', tone, icon and _icon(icon), label)


@register.simple_tag
def avatar(person: object) -> SafeString:
    name = str(person)
    tone = PALETTE[zlib.crc32(name.encode()) % len(PALETTE)]
    return format_html('<span class="avatar tone-{}" aria-hidden="true">{}</span>', tone, name[:1].upper())


@register.simple_tag
def meter(total: float | None, label: str, mark: float | None = None, **parts: float | None) -> SafeString:
    """A bar of `total`, filled by parts that are named after their tone, with an optional mark.

    `{% meter 64 "GPUs in use" green=40 blue=8 %}`
    """

    def share(amount: float | None) -> float:
        return 100 * max(float(amount or 0), 0) / float(total) if total else 0

    filled = 0.0
    boxes = ""
    for tone, amount in parts.items():
        width = min(share(amount), 100 - filled)
        boxes += _box(f"tone-{tone}", filled, f"{width:.1f}%")
        filled += width
    if mark is not None:
        boxes += _box("meter-mark", min(share(mark), 99), "2")
    said = f"{conditional_escape(label)}: {round(sum(map(share, parts.values())))}%"
    return mark_safe(f'<svg class="meter" role="img" aria-label="{said}">{boxes}</svg>')


def _box(css: str, left_pct: float, width: str) -> str:
    """These are numbers and a template's own words, so nothing needs escaping."""
    return f'<rect class="{css}" x="{left_pct:.1f}%" width="{width}" height="100%"/>'
