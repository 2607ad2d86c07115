from django.db import migrations, models

import scheduling.models.message


class Migration(migrations.Migration):
    dependencies = [("scheduling", "0034_worded_notes")]

    operations = [
        migrations.RemoveConstraint("task", "one_live_task_per_name"),
        migrations.AddConstraint(
            "task",
            models.UniqueConstraint(
                fields=("project", "name", "owner"),
                condition=models.Q(ended_at=None),
                name="one_live_task_per_name",
            ),
        ),
        migrations.AlterField("delivery", "error", scheduling.models.message.MessageField(blank=True)),
    ]
