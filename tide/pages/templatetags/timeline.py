from typing import Any

from django import template

from hardware.models import Node
from tide.pages.timeline.drawing import Timeline
from tide.pages.timeline.window import Window

register = template.Library()


@register.inclusion_tag("timeline/_node.html", takes_context=True)
def node_calendar(context: template.RequestContext, node: Node) -> dict[str, Any]:
    """A card with one node's timeline. It reads `?view=` and `?date=`, and a drag books that node."""
    timeline = Timeline(node.pool, [node], Window.asked(context.request.GET, "week"))
    return {"timeline": timeline, "node": node, "request": context.request}
