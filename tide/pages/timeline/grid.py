"""A lane's label and lines as SVG. A page has over a hundred lanes, so they skip the template engine."""

from html import escape

from hardware import mig
from hardware.models import Node
from tide.pages.timeline.lanes import Lane

TWO_LINES_PX, NUMBERED_ROW_PX = 36, 13
MAX_NAME_LENGTH, MAX_MODEL_LENGTH = 23, 20
STATES = dict(Node.State.choices)


def label(lane: Lane) -> str:
    node, models = lane.node, {mig.board_model(row.model) for row in lane.gpus}
    count, model = sum(row.begins_board for row in lane.gpus), models.pop() if len(models) == 1 else ""
    units = {row.number: mig.profile_of(row.model).partition(".")[0] for row in lane.gpus}
    tooltip = escape(f"{node.name}\n{count} × {model or 'GPU'} · {STATES[node.state]}")
    name = f'<text class="name" x="14" y="17">{_cut(node.name, MAX_NAME_LENGTH)}</text>'
    marks = [f'<a href="{node.get_absolute_url()}" tabindex="-1"><title>{tooltip}</title>{name}</a>']
    if lane.y:
        marks.insert(0, '<line class="lane-top" x2="100%"/>')
    if count and lane.height >= TWO_LINES_PX:
        short = _cut(model.replace("NVIDIA ", "") or "GPU", MAX_MODEL_LENGTH)
        marks.append(f'<text x="14" y="31">{count} × {short}</text>')
    numbers = "".join(
        f'<text class="index" x="100%" dx="-7" y="{y}" dy="{round(lane.row_px / 2)}">'
        f"{units[index] or index}</text>"
        for y, index in (lane.rows() if lane.row_px >= NUMBERED_ROW_PX else ())
    )
    return f'<svg y="{lane.y}" height="{lane.height}">{"".join(marks)}</svg>{numbers}'


def lines(lane: Lane) -> str:
    """With what a drag needs to know of the node, and hatching over what cannot be booked."""
    node = lane.node
    why = STATES[Node.State.DRAINING if node.state == Node.State.DRAINING else Node.State.OUT_OF_SERVICE]
    return "".join(
        [
            f'<line class="lane-top" x2="100%" y1="{lane.y}" y2="{lane.y}" data-node="{node.pk}" '
            f'data-top="{lane.top}" data-row-px="{lane.row_px}" data-gpus="{len(lane.gpus)}" '
            f'data-model="{escape(lane.model)}"/>',
            *(f'<line class="row-top" x2="100%" y1="{y}" y2="{y}"/>' for y, _ in lane.rows()[1:]),
            *(
                f'<rect class="unusable" y="{y}" width="100%" height="{height}">'
                f"<title>{escape(node.name)}&#10;{why}</title></rect>"
                for y, height in lane.unusable()
            ),
        ]
    )


def _cut(text: str, longest: int) -> str:
    return escape(text if len(text) <= longest else f"{text[: longest - 1]}…")
