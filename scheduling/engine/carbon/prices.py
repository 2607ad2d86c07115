"""What an hour costs a plan, in g/kWh: its intensity, and allowances for what the forecast leaves out.

`used` is the part of the GPUs that is taken in each slot, and `hours` is how far ahead the slot is.
"""

import numpy as np

from hardware.grid.series import Floats

NO_ROOM = 1e7  # so dirty that any windows with room are better
IMPATIENCE_PER_HOUR = 0.0002  # of two starts that are almost as clean, the earlier wins
CROWDING = 0.25
SCARCE_FROM = 0.92
SCARCITY = 0.25
OPTION_VALUE = 0.25
RESUMABLE_IMPATIENCE_PER_HOUR = 0.0001


def unbroken(intensity: Floats, used: Floats, hours: Floats) -> Floats:
    """A nearly full hour counts as dirtier by `CROWDING`.

    Work that gains little from the very best hours then leaves them to later arrivals that gain more.
    """
    return intensity * (1 + CROWDING * np.square(np.square(used)) + IMPATIENCE_PER_HOUR * hours)


def with_pauses(intensity: Floats, used: Floats, hours: Floats, error: float) -> Floats:
    """Resumable tasks have many hours to choose from, so they share the scarce ones by price.

    The price rises from nothing at `SCARCE_FROM` to `SCARCITY` times the mean intensity when every GPU is
    taken, and steeply beyond. The tasks with the best alternatives then move out when next replanned.

    Such a task also takes whichever hours turn out cleanest, so the uncertain ones are worth more to it than
    their forecast says. Hours that are days ahead are discounted by `OPTION_VALUE` times its `error`.
    """
    scarcity = np.square(np.maximum(used - SCARCE_FROM, 0) / (1 - SCARCE_FROM))
    usual = max(1, float(intensity.mean()))
    discount = OPTION_VALUE * min(1, error / usual) * -np.expm1(-hours / 24)
    return intensity * (1 - discount + RESUMABLE_IMPATIENCE_PER_HOUR * hours) + usual * SCARCITY * scarcity
