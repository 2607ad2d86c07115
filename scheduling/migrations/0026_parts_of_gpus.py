import django.core.validators
import scheduling.models.gpus
from django.db import migrations, models

WHOLE = 42_000
COLUMNS = [
    *((table, "gpu_parts") for table in ("allocation", "amendment", "reservation", "role", "task")),
    *(("sharesample", column) for column in ("held_parts", "waiting_parts")),
]


def updates(value):
    return [f"UPDATE scheduling_{table} SET {column} = {value.format(column)}" for table, column in COLUMNS]


class Migration(migrations.Migration):

    dependencies = [
        ('scheduling', '0025_resumable_tasks'),
    ]

    operations = [
        migrations.AddField(
            model_name='task',
            name='gpu_slice_gib',
            field=models.FloatField(default=0, help_text='Each replica shares one GPU, and gets this much of its memory.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1000000)], verbose_name='GPU slice (GiB)'),
        ),
        migrations.AlterField(
            model_name='allocation',
            name='gpus',
            field=scheduling.models.gpus.GpusField(db_column='gpu_parts'),
        ),
        migrations.AlterField(
            model_name='amendment',
            name='gpus',
            field=scheduling.models.gpus.GpusField(db_column='gpu_parts', verbose_name='GPUs'),
        ),
        migrations.AlterField(
            model_name='reservation',
            name='gpus',
            field=scheduling.models.gpus.GpusField(db_column='gpu_parts', verbose_name='GPUs'),
        ),
        migrations.AlterField(
            model_name='role',
            name='gpus',
            field=scheduling.models.gpus.GpusField(db_column='gpu_parts', default=1, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(63)], verbose_name='GPUs'),
        ),
        migrations.AlterField(
            model_name='sharesample',
            name='held_gpus',
            field=scheduling.models.gpus.GpusField(db_column='held_parts'),
        ),
        migrations.AlterField(
            model_name='sharesample',
            name='waiting_gpus',
            field=scheduling.models.gpus.GpusField(db_column='waiting_parts'),
        ),
        migrations.AlterField(
            model_name='task',
            name='gpus',
            field=scheduling.models.gpus.GpusField(db_column='gpu_parts', verbose_name='GPUs'),
        ),
        # Going back, a part becomes a whole GPU.
        migrations.RunSQL(updates(f"{{}} * {WHOLE}"), updates(f"({{}} + {WHOLE - 1}) / {WHOLE}")),
    ]
