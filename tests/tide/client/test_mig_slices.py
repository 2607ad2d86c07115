from scheduling.models import Task
from tests.support import build, mig


def test_a_slice_is_found_booked_and_run_by_its_profile(transactional_db, project, owner, tidectl):
    mig.divide(build.pool("lab", nodes=[], backend="local", auto_approve_gpus=8), "3g.40gb 2g.20gb 2g.20gb")
    offer = tidectl(owner, "free --mig 2g.20gb").out.splitlines()[1]
    for line in (offer, "book --mig 2g.20gb"):
        assert tidectl(owner, f"{line} --project vision").status == 0
    assert [each.given_model for each in owner.reservations.all()] == ["A100 (MIG 2g.20gb)"] * 2
    assert "0.429" in tidectl(owner, "free").out
    assert tidectl(owner, "run --pool lab --project vision --mig 3g.40gb -- true").status == 0
    assert Task.objects.values_list("mig_profile", "gpus").get() == ("3g.40gb", 3 / 7)
