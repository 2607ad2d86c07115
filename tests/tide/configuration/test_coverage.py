"""A new setting must be put in the file, or be left out here for a reason."""

from django.apps import apps
from django.db import models

from hardware.models import Pool, Site
from scheduling.models import Group, User
from tide.configuration.changes import apply
from tide.configuration.sections import SECTIONS
from tide.configuration.writer import snapshot

FIELDS_LEFT_OUT = {
    "an operator's switch, which no file should undo": "Scheduler.paused Cluster.observe_only",
    "the tick's own state": """Scheduler.carbon_changed_at Scheduler.lease_holder Scheduler.lease_until
        Scheduler.nudged Scheduler.last_tick_at Scheduler.last_tick_s Scheduler.last_tick_error
        Scheduler.reviewed_event""",
    "how a feed has fared": """CarbonSource.refresh_at CarbonSource.fetched_at CarbonSource.error
        CarbonSource.note CarbonSource.forecast_error CarbonSource.yesterday_error CarbonSource.error_days""",
}
TABLES_LEFT_OUT = {
    "in the file as a list of names": "PoolAccess Approver",
    "inventory and readings, which have importers": "Node Intensity",
    "made with a credential": "SlurmCluster SlurmPartition JoinToken Reporter",
    "people and their projects, which change daily": "UserProfile Invitation Project",
    "work and its history": """Reservation Task Sweep Allocation Event Receipt Deferral Handover ShareSample
        Entitlement UnbookedUse OutsideJob BackendHealth""",
}


def words(reasons):
    return set(" ".join(reasons.values()).split())


def test_every_field_is_in_the_file_or_left_out_for_a_reason():
    editable, in_file = set(), set()
    for section in SECTIONS.values():
        if (model := section.model) is not User:
            fields = [*model._meta.fields, *model._meta.many_to_many]
            editable |= {
                f"{model.__name__}.{each.name}" for each in fields if each.editable and not each.primary_key
            }
            names = [*section.levels, *(each.name for each in section.fields.values())]
            in_file |= {f"{model.__name__}.{name}" for name in names}
    assert editable - in_file == words(FIELDS_LEFT_OUT)


def test_every_table_about_a_site_pool_or_group_is_in_the_file_or_left_out_for_a_reason():
    about = {
        model.__name__
        for model in apps.get_models()
        if any(
            each.related_model in (Site, Pool, Group)
            for each in (*model._meta.fields, *model._meta.many_to_many)
        )
    }
    assert about - {section.model.__name__ for section in SECTIONS.values()} == words(TABLES_LEFT_OUT)


def test_every_number_and_switch_can_be_set_by_the_file(db):
    """So a field that its service does not take, or drops, is noticed."""
    for path in (("sites", "a"), ("groups", "a"), ("pools", "a"), ("queue",), ("carbon",)):
        wanted = {
            key: not field.default if isinstance(field, models.BooleanField) else 4
            for key, field in SECTIONS[path[0]].fields.items()
            if isinstance(field, models.BooleanField | models.IntegerField | models.FloatField)
        }
        document = wanted | ({"backend": "agent"} if path[0] == "pools" else {})
        for name in reversed(path):
            document = {name: document}
        apply(repr(document).encode(), "tide.yaml")
        assert wanted.items() <= snapshot()[path].items()
