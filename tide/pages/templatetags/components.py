"""Tags for the pieces in templates/components/. They are built in, so templates need not load them."""

import uuid
from typing import Any

from django import template
from django.core.paginator import Page
from django.forms import BaseForm, BoundField
from django.template.loader import render_to_string
from django.template.loader_tags import BLOCK_CONTEXT_KEY
from django.urls import reverse
from django.utils.html import format_html

register = template.Library()

# Django's message levels, as tone and icon.
LEVELS = {
    "info": ("blue", "info"),
    "success": ("green", "circle-check"),
    "warning": ("amber", "triangle-alert"),
    "error": ("red", "circle-alert"),
}


@register.simple_tag(takes_context=True)
def repeat_block(context: template.Context, name: str) -> str:
    """Django renders a block in one place only, and a page's title is also its heading."""
    return context.render_context[BLOCK_CONTEXT_KEY].get_block(name).render(context)


@register.simple_block_tag
def callout(content: str, level: str = "info", title: str = "") -> str:
    tone, icon = LEVELS[level]
    role = "alert" if level == "error" else "status"
    values = {"content": content, "title": title, "tone": tone, "icon_name": icon, "role": role}
    return render_to_string("components/callout.html", values)


@register.simple_block_tag
def card(content: str, title: str, lead: str = "") -> str:
    return render_to_string("components/card.html", {"content": content, "title": title, "lead": lead})


@register.inclusion_tag("forms/card.html")
def form_card(
    form: BaseForm, button: str, title: str = "", lead: str = "", action: str = ""
) -> dict[str, Any]:
    """A whole form. Without `action`, it posts to its own page."""
    return {"form": form, "button": button, "title": title, "lead": lead, "action": action}


@register.simple_block_tag
def fold(
    content: str,
    title: str,
    *given: BoundField | list[BoundField] | str,
    needs: str = "",
    unfolded: object = "",
) -> str:
    """Fields that are seldom used. It starts open if `unfolded`, or if one is wrong or not at its default.

    A field that the form lacks arrives as "", and is left out. With none left, nothing is drawn.
    """
    flat = (field for each in given for field in (each if isinstance(each, list) else [each]))
    if not (fields := [field for field in flat if isinstance(field, BoundField)]):
        return ""
    is_open = unfolded or any(
        field.errors or (field.value() and str(field.value()) != str(field.field.initial)) for field in fields
    )
    values = {"content": content, "title": title, "fields": fields, "is_open": is_open, "needs": needs}
    return render_to_string("forms/fold.html", values)


@register.simple_block_tag
def empty_state(content: str, title: str, icon: str = "inbox") -> str:
    return render_to_string("components/empty.html", {"content": content, "title": title, "icon_name": icon})


@register.simple_block_tag
def dialog(content: str, name: str, title: str, key: object = "") -> str:
    """Opened by a button with `popovertarget="NAME"`, or "NAME-KEY" where each row has its own."""
    element_id = name if key == "" else f"{name}-{key}"
    return render_to_string("components/dialog.html", {"content": content, "id": element_id, "title": title})


@register.simple_block_tag(takes_context=True)
def confirm(
    context: template.Context,
    content: str,
    name: str,
    title: str,
    button: str,
    route: str,
    *args: object,
    key: object = "",
    danger: bool = True,
    opener: str = "",
    reason: str = "",
) -> str:
    """A dialog that says what will happen, with one button that posts to a route.

    With `opener`, it also draws the red button of that label that opens it, which in a row is small.
    With `reason`, "optional" or "required", it asks for one.
    """
    values = {"content": content, "button": button, "action": reverse(route, args=args), "danger": danger}
    values |= {"reason": reason, "csrf_token": context.get("csrf_token")}
    form = render_to_string("components/confirm.html", values)
    size, target = ("", name) if key == "" else (" small", f"{name}-{key}")
    markup = '<button class="button danger{}" popovertarget="{}">{}</button>' if opener else ""
    return format_html(markup, size, target, opener) + dialog(form, name, title, key)


@register.simple_block_tag
def table(content: str, label: str, stacked: bool = False) -> str:
    """Where the screen is too narrow it scrolls sideways, by keyboard too, or has its cells stacked."""
    markup = '<div class="{}" role="group" aria-label="{}" tabindex="0"><table>{}</table></div>'
    return format_html(markup, "table stacked" if stacked else "table", label, content)


@register.inclusion_tag("components/code.html")
def code(text: str, wrap: bool = False) -> dict[str, Any]:
    return {"text": text, "wrap": wrap}


@register.inclusion_tag("components/stat.html")
def stat(
    label: str, value: object, unit: str = "", note: str = "", icon: str = "", tone: str = "", href: str = ""
) -> dict[str, Any]:
    words = {"label": label, "value": value, "unit": unit, "note": note}
    return {**words, "icon_name": icon, "tone": tone, "href": href}


@register.inclusion_tag("components/pagination.html")
def pagination(page: Page) -> dict[str, Any]:
    return {"page": page}


@register.inclusion_tag("components/sort_header.html", takes_context=True)
def sort_header(context: template.RequestContext, label: str, key: str, css: str = "") -> dict[str, Any]:
    """A column heading that sets `?sort=key`, then `?sort=-key`."""
    sort = context.request.GET.get("sort", "")
    direction = {key: "ascending", f"-{key}": "descending"}.get(sort)
    return {
        "label": label,
        "css": css,
        "direction": direction,
        "next_sort": f"-{key}" if sort == key else key,
    }


@register.simple_tag
def idempotency_key() -> str:
    """`IdempotencyKeyField`, for a form that is only a button."""
    return format_html('<input type="hidden" name="idempotency_key" value="{}">', uuid.uuid4().hex)
