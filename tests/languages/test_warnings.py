from scheduling.services.tasks import ignored
from tests.support import build
from tests.support.queueing import submit


def test_a_tasks_warnings_are_kept_for_each_readers_language(client, owner):
    build.pool("lab", nodes=[8], backend="local")
    task = submit(owner, "train", image="python:3", sbatch_options="--exclusive")
    image, sbatch = ignored.warnings_of(task)
    assert image.startswith("The image is ignored in lab")
    assert sbatch.startswith("Its sbatch options are ignored in lab")
    client.force_login(owner)
    page = client.get(task.get_absolute_url(), headers={"Accept-Language": "zh-CN"}).text
    assert "镜像" in page
    assert "ignored" not in page
