import django.core.validators
import django.db.models.deletion
import hardware.models.policy
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='BoardPower',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
                ('watts', models.FloatField(validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(10000)])),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Site',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
                ('region', models.CharField(blank=True, max_length=100)),
                ('pue', models.FloatField(default=1.2, help_text='The power that the building draws for each watt that reaches a machine.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(5)], verbose_name='PUE')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='CarbonSource',
            fields=[
                ('site', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='carbon_source', serialize=False, to='hardware.site')),
                ('kind', models.CharField(choices=[('gb', 'GB Carbon Intensity'), ('electricity_maps', 'Electricity Maps'), ('watttime', 'WattTime'), ('file', 'Uploaded file'), ('fixed', 'Fixed figure')], max_length=20)),
                ('basis', models.CharField(choices=[('lifecycle', 'average, life-cycle'), ('direct', 'average, direct'), ('marginal', 'marginal, direct')], default='lifecycle', max_length=10)),
                ('region', models.CharField(blank=True, help_text='GB: a postcode or region number, or empty for all. Others: their id for the grid.', max_length=50)),
                ('username', models.CharField(blank=True, help_text='For WattTime.', max_length=150)),
                ('secret', models.CharField(blank=True, max_length=500, verbose_name='key or password')),
                ('fixed_grams_per_kwh', models.FloatField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(3000)], verbose_name='fixed figure (g/kWh)')),
                ('refresh_at', models.DateTimeField(blank=True, null=True)),
                ('fetched_at', models.DateTimeField(blank=True, null=True)),
                ('error', models.TextField(blank=True)),
                ('note', models.TextField(blank=True)),
                ('forecast_error', models.FloatField(blank=True, null=True)),
                ('yesterday_error', models.FloatField(blank=True, null=True)),
                ('error_days', models.PositiveSmallIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Intensity',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('site', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='intensities', to='hardware.site')),
                ('basis', models.CharField(choices=[('lifecycle', 'average, life-cycle'), ('direct', 'average, direct'), ('marginal', 'marginal, direct')], max_length=10)),
                ('hour', models.BigIntegerField()),
                ('actual', models.FloatField(null=True)),
                ('forecast', models.FloatField(null=True)),
                ('own_forecast', models.FloatField(null=True)),
                ('renewable_pct', models.FloatField(null=True)),
            ],
            options={
                'verbose_name_plural': 'intensities',
                'constraints': [models.UniqueConstraint(fields=('site', 'basis', 'hour'), name='one_intensity_an_hour')],
            },
        ),
        migrations.CreateModel(
            name='Pool',
            fields=[
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
                ('id', models.CharField(editable=False, max_length=100, primary_key=True, serialize=False)),
                ('site', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='pools', to='hardware.site')),
                ('type', models.CharField(blank=True, help_text='Free text, such as training or inference.', max_length=100)),
                ('status', models.CharField(choices=[('active', 'Active'), ('closed', 'Closed')], default='active', max_length=10)),
                ('backend', models.CharField(choices=[('manual', 'Manual'), ('local', 'Local'), ('kubernetes', 'Kubernetes')], default='manual', max_length=12)),
                ('host', models.CharField(blank=True, help_text="The host that runs a local pool's tasks.", max_length=255)),
                ('longest_reservation_hours', models.PositiveIntegerField(blank=True, null=True)),
                ('horizon_days', models.PositiveIntegerField(blank=True, help_text='How far ahead a reservation may end.', null=True)),
                ('longest_task_hours', models.PositiveIntegerField(blank=True, null=True)),
                ('auto_approve_gpus', models.PositiveIntegerField(blank=True, null=True, verbose_name='approve automatically up to (GPUs)')),
                ('auto_approve_hours', models.PositiveIntegerField(blank=True, null=True, verbose_name='approve automatically up to (hours)')),
                ('idle_warn_minutes', models.PositiveIntegerField(blank=True, help_text='Warn the holder of a reservation seen unused for this long.', null=True)),
                ('idle_release_minutes', models.PositiveIntegerField(blank=True, help_text='Release it if it is still unused this long after the warning.', null=True)),
                ('defer_by_default', models.BooleanField(default=False, help_text='Tasks wait for cleaner electricity unless they opt out.')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Node',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=253, unique=True)),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='nodes', to='hardware.pool')),
                ('state', models.CharField(choices=[('in_service', 'In service'), ('draining', 'Draining'), ('out_of_service', 'Out of service'), ('retired', 'Retired')], default='in_service', max_length=16)),
                ('state_reason', models.CharField(blank=True, help_text='Why it is not in service.', max_length=200)),
                ('reservable', models.BooleanField(default=True)),
                ('address', models.CharField(blank=True, max_length=255, verbose_name='login address')),
                ('cpus', models.PositiveIntegerField(blank=True, null=True, verbose_name='CPU threads')),
                ('memory_gib', models.FloatField(blank=True, null=True, verbose_name='memory (GiB)')),
                ('labels', models.JSONField(blank=True, default=dict, help_text="Its own; the pool's policies add more.")),
                ('taints', models.JSONField(blank=True, default=list, help_text='Its own, each as key=value:Effect.')),
                ('type', models.CharField(blank=True, max_length=100)),
                ('is_device', models.BooleanField(default=False, verbose_name='edge device')),
                ('architecture', models.CharField(blank=True, max_length=50)),
                ('specification', models.JSONField(blank=True, default=dict, help_text='Whatever else its source knew.')),
                ('source', models.CharField(blank=True, help_text='The format that it was imported from.', max_length=30)),
                ('source_id', models.CharField(blank=True, max_length=255)),
                ('source_version', models.CharField(blank=True, max_length=100)),
                ('imported_into', models.CharField(blank=True, editable=False, max_length=100)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Policy',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='policies', to='hardware.pool')),
                ('name', models.CharField(max_length=100)),
                ('label', models.CharField(blank=True, help_text='key=value', max_length=381, validators=[hardware.models.policy.validate_key_value])),
                ('taint', models.CharField(blank=True, help_text='key=value', max_length=381, validators=[hardware.models.policy.validate_key_value])),
                ('effect', models.CharField(choices=[('NoSchedule', 'NoSchedule'), ('PreferNoSchedule', 'PreferNoSchedule'), ('NoExecute', 'NoExecute')], default='NoSchedule', max_length=20)),
                ('enabled', models.BooleanField(default=True)),
            ],
            options={
                'verbose_name_plural': 'policies',
                'ordering': ['pool_id', 'name'],
                'constraints': [models.UniqueConstraint(fields=('pool', 'name'), name='one_policy_per_name')],
            },
        ),
        migrations.CreateModel(
            name='Gpu',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('node', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gpus', to='hardware.node')),
                ('index', models.PositiveSmallIntegerField()),
                ('vendor', models.CharField(blank=True, max_length=50)),
                ('model', models.CharField(blank=True, max_length=100)),
                ('memory_gib', models.FloatField(blank=True, null=True, verbose_name='memory (GiB)')),
                ('uuid', models.CharField(blank=True, max_length=100)),
                ('in_service', models.BooleanField(default=True)),
            ],
            options={
                'verbose_name': 'GPU',
                'ordering': ['node_id', 'index'],
                'constraints': [models.UniqueConstraint(fields=('node', 'index'), name='one_gpu_per_index'), models.CheckConstraint(condition=models.Q(('index__lt', 63)), name='gpu_index_fits_mask')],
            },
        ),
    ]
