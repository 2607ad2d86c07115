import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def make_names_unique(apps, schema_editor):
    """As they were before this migration. The latest task of each name keeps it."""
    tasks = apps.get_model("scheduling", "Task").objects.order_by()
    latest = tasks.values("name").annotate(latest=models.Max("id")).values("latest")
    for pk, name in list(tasks.exclude(id__in=latest).values_list("id", "name")):
        tasks.filter(id=pk).update(name=f"{name[:80]}~{pk}")
    if schema_editor.connection.vendor == "postgresql":  # it alters no table with checks outstanding
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):

    dependencies = [
        ('hardware', '0005_enforcement'),
        ('scheduling', '0022_gpu_history_and_measured_tasks'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='task',
            name='index',
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name='task',
            name='is_held',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='task',
            name='item',
            field=models.TextField(blank=True, default=''),
        ),
        migrations.AddField(
            model_name='task',
            name='released_at',
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name='task',
            name='shared_folder',
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name='task',
            name='name',
            field=models.CharField(db_index=True, help_text='Without one, a name is made up.', max_length=100),
        ),
        migrations.CreateModel(
            name='Sweep',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(db_index=True, max_length=100)),
                ('max_running', models.PositiveIntegerField(null=True)),
                ('submitted_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(db_index=True, null=True)),
                ('outcome', models.CharField(blank=True, max_length=10)),
                ('first_run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='scheduling.task')),
                ('owner', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hardware.pool')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scheduling.project')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Dependency',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('needs_success', models.BooleanField()),
                ('is_met', models.BooleanField(db_index=True, default=False)),
                ('on_task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='followers', to='scheduling.task')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='dependencies', to='scheduling.task')),
                ('on_sweep', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='followers', to='scheduling.sweep')),
                ('sweep', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='dependencies', to='scheduling.sweep')),
            ],
            options={
                'verbose_name_plural': 'dependencies',
                'ordering': ['id'],
            },
        ),
        migrations.AddField(
            model_name='task',
            name='sweep',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='scheduling.sweep'),
        ),
        migrations.AddConstraint(
            model_name='task',
            constraint=models.UniqueConstraint(condition=models.Q(('ended_at', None)), fields=('project', 'name'), name='one_live_task_per_name'),
        ),
        migrations.AddConstraint(
            model_name='dependency',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(models.Q(('sweep__isnull', False), ('task', None)), models.Q(('sweep', None), ('task__isnull', False)), _connector='OR'), models.Q(models.Q(('on_sweep__isnull', False), ('on_task', None)), models.Q(('on_sweep', None), ('on_task__isnull', False)), _connector='OR')), name='dependency_joins_two_steps'),
        ),
        migrations.RunPython(migrations.RunPython.noop, make_names_unique),
    ]
