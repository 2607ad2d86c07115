"""When and where flexible tasks should start to emit least. Begin reading at `planner.py`."""

from scheduling.engine.carbon.grids import Grid
from scheduling.engine.carbon.planner import Planner
from scheduling.engine.carbon.plans import MAY_WAIT_S, Flexible, Plan, Progress, Rules, Verdict
from scheduling.engine.carbon.revision import following, next_look, to_plan
