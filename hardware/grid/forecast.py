"""Forecast a grid's carbon intensity from its own history.

A grid has a daily profile (sun and demand) and departures from it that last hours or days (wind).
The profile is a moving average of each hour of the day. The departures ahead come from a ridge
regression on the recent ones and on the day of the week, fitted afresh on the past moments that
were near this time of day. It shrinks towards "the present departure fades", which is all that
is left when history is short. Working on square roots keeps dirty spells from ruling the fit.
"""

from dataclasses import dataclass

import numpy as np

from hardware.grid.series import DAY, HOUR, Floats, Hourly, hour_of

HORIZON_HOURS = 48
LONG_RANGE_HOURS = 14 * 24
HISTORY_DAYS = 120
MAX_AGE_HOURS = 24  # older history is too stale to forecast from

DAILY_DECAY = 0.9  # each day counts this much, relative to the day after it
FADE_PER_HOUR = 0.93
LAGS = 26
NEARBY_HOURS = 2.5
HALF_LIFE_DAYS = 60
SLOW_FADE_PER_HOUR = 0.97  # of a whole day's departure
PRIOR_WEEKS = 4  # days of the week are taken to be alike until about this many have shown otherwise


def forecast(history: Hourly, now: float) -> Hourly:
    """The hours from the end of `history` until 48 hours after `now`; none if it is empty or stale."""
    past = _recent(history)
    hours = (hour_of(now) - past.end) // HOUR + 1 + HORIZON_HOURS
    if not len(past.values) or hours <= 0 or hour_of(now) - past.end > MAX_AGE_HOURS * HOUR:
        return Hourly(hour_of(now), np.empty(0))
    if len(past.values) < 24:
        return Hourly(past.end, np.full(hours, np.nanmean(past.values)))
    roots, profile = _filled_roots(past)
    ahead = np.resize(profile[-24:], hours) + _deviations(roots, profile, ~np.isnan(past.values), hours)
    return Hourly(past.end, np.clip(ahead, 0.8 * roots.min(), 1.1 * roots.max()) ** 2)


def long_range(history: Hourly, now: float) -> Hourly:
    """`forecast`, carried on until 14 days after `now` with the usual week, into which it fades."""
    near, past = forecast(history, now), _recent(history)
    end = past.end + len(near.values) * HOUR
    hours = (hour_of(now) - end) // HOUR + 1 + LONG_RANGE_HOURS
    if len(past.values) < 24 or end <= now or hours <= 0:
        return near
    roots, _ = _filled_roots(past)
    week = _usual_week(roots)
    last_day = np.concatenate([roots, np.sqrt(near.values)])[-24:]
    usual = week[np.arange(len(near.values) - 24, len(near.values) + hours) % len(week)]
    departure = (last_day - usual[:24]).mean() * SLOW_FADE_PER_HOUR ** np.arange(1, hours + 1)
    far = np.clip(usual[24:] + departure, 0.8 * roots.min(), 1.1 * roots.max()) ** 2
    return Hourly(past.end, np.concatenate([near.values, far]))


def _recent(history: Hourly) -> Hourly:
    return history.between(history.end - HISTORY_DAYS * DAY, history.end).trimmed()


def _filled_roots(past: Hourly) -> tuple[Floats, Floats]:
    """The square roots, with gaps filled in along their daily profile, and that profile."""
    roots = np.sqrt(past.values)
    profile = _daily_profile(roots)
    return profile + _interpolated(roots - profile), profile


def _interpolated(values: Floats) -> Floats:
    steps, known = np.arange(len(values)), ~np.isnan(values)
    return np.interp(steps, steps[known], values[known])


def _usual_week(values: Floats) -> Floats:
    """For the 168 hours after these: the daily profile, and how each day of the week departs from it."""
    weeks = values[len(values) % 168 :].reshape(-1, 7, 24)
    departures = (weeks - weeks.mean(axis=1, keepdims=True)).sum(axis=0).ravel() / (len(weeks) + PRIOR_WEEKS)
    without_weekdays = values - departures[np.arange(-len(values), 0) % 168]
    return np.tile(_daily_profile(without_weekdays)[-24:], 7) + departures


def _daily_profile(values: Floats) -> Floats:
    """For each hour, the moving average of that hour of the day up to and including it."""
    lead = -len(values) % 24
    days = np.concatenate([np.full(lead, np.nan), values]).reshape(-1, 24)
    weights = DAILY_DECAY ** -np.arange(len(days))[:, None] * ~np.isnan(days)
    counted = np.cumsum(weights, axis=0)
    totals = np.cumsum(weights * np.nan_to_num(days), axis=0)
    return _interpolated((totals / np.where(counted > 0, counted, np.nan)).ravel()[lead:])


def _deviations(values: Floats, profile: Floats, seen: np.ndarray, hours: int) -> Floats:
    """How far each coming hour will lie from the latest profile."""
    last, fade = len(values) - 1, FADE_PER_HOUR ** np.arange(1, hours + 1)
    fading = (values[last] - profile[last]) * fade
    origins = np.arange(48, len(values) - hours)
    off_hours = (last - origins + 12) % 24 - 12
    usable = (np.abs(off_hours) <= 2 * NEARBY_HOURS) & seen[origins]
    origins, off_hours = origins[usable], off_hours[usable]
    if not len(origins):
        return fading

    leads = np.arange(hours)
    targets = origins[:, None] + 1 + leads
    expected = profile[origins[:, None] - 23 + leads % 24] + np.outer((values - profile)[origins], fade)
    weights = (
        np.exp(-0.5 * (off_hours / NEARBY_HOURS) ** 2)
        * 0.5 ** ((last - origins) / 24 / HALF_LIFE_DAYS)
        * seen[targets].mean(axis=1)
    )
    features = _features(values, profile, np.append(origins, last))
    past, present = features[:-1], features[-1]
    weighted = past.T * weights
    penalty = 1 + (150 / (1 + weights.sum())) ** 2  # regularise more strongly when there are few examples
    # `@` would wake a pool of BLAS threads, which costs several times this small product.
    gram = np.einsum("in,nj->ij", weighted, past)
    fitted = np.linalg.solve(gram + penalty * np.eye(len(present)), present)
    return fading + fitted @ weighted @ (values[targets] - expected)


def _features(values: Floats, profile: Floats, origins: np.ndarray) -> Floats:
    """One row of features per forecast origin. Scaling a feature up regularises it less."""
    scale = max(float(values.std()), 1e-6)
    day = profile[origins[:, None] + np.arange(-23, 1)]
    departures = (values[origins[:, None] + np.arange(-47, 1)] - np.tile(day, 2)) / scale
    weekday = (origins[-1] - origins + 12) // 24 % 7
    return np.hstack(
        [
            departures[:, -LAGS:],
            departures[:, :24].mean(axis=1, keepdims=True),
            0.4 * np.eye(7)[weekday],
            0.3 * (day - day.mean(axis=1, keepdims=True))[:, ::3] / scale,
        ]
    )


@dataclass(frozen=True, slots=True)
class Accuracy:
    """Mean absolute errors over the next 24 hours, in g/kWh."""

    ours: float
    repeating_yesterday: float
    days: int


def measure(history: Hourly, days: int = 28) -> Accuracy | None:
    """Forecast each of the last days from what came before it, and compare with what happened."""
    history = history.trimmed()
    ours, naive = [], []
    for origin in range(history.end - DAY, max(history.start, history.end - (days + 1) * DAY), -DAY):
        actual = history.between(origin, origin + DAY).values
        errors = forecast(history.ended_by(origin), origin).between(origin, origin + DAY).values - actual
        repeats = history.between(origin - DAY, origin).values - actual
        if (both := ~np.isnan(errors + repeats)).any():
            ours.append(np.abs(errors[both]))
            naive.append(np.abs(repeats[both]))
    if not ours:
        return None
    return Accuracy(float(np.concatenate(ours).mean()), float(np.concatenate(naive).mean()), len(ours))
