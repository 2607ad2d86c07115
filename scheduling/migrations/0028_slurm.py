import django.db.models.deletion
import scheduling.models.message
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('hardware', '0007_parts_of_gpus'),
        ('scheduling', '0027_receipt_intensities'),
    ]

    operations = [
        migrations.CreateModel(
            name='Confirmation',
            fields=[
                ('reservation', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='confirmation', serialize=False, to='scheduling.reservation')),
                ('problem', scheduling.models.message.MessageField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='Handover',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('limit_s', models.PositiveIntegerField()),
                ('created_at', models.DateTimeField()),
                ('job_id', models.CharField(blank=True, max_length=30)),
                ('attempt', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='handover', to='scheduling.attempt')),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hardware.pool')),
                ('task', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='handover', to='scheduling.task')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='OutsideJob',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=253)),
                ('login', models.CharField(max_length=64)),
                ('gpus', models.PositiveIntegerField()),
                ('start', models.DateTimeField()),
                ('end', models.DateTimeField(db_index=True)),
                ('energy_kwh', models.FloatField()),
                ('grams', models.FloatField(null=True)),
                ('group', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='scheduling.group')),
                ('node', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hardware.node')),
                ('pool', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hardware.pool')),
                ('reservation', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='scheduling.reservation')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('node', 'start', 'name'), name='one_row_per_job')],
            },
        ),
        migrations.CreateModel(
            name='SlurmCluster',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
                ('observe_only', models.BooleanField(default=True)),
                ('stamp', models.CharField(editable=False, max_length=12)),
                ('digest', models.CharField(blank=True, editable=False, max_length=64)),
                ('host', models.CharField(blank=True, editable=False, max_length=255)),
                ('seen_at', models.DateTimeField(editable=False, null=True)),
                ('error', models.TextField(blank=True, editable=False)),
                ('notes', models.JSONField(default=list, editable=False)),
                ('changes', models.JSONField(default=list, editable=False)),
                ('site', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='slurm_clusters', to='hardware.site')),
            ],
            options={
                'verbose_name': 'Slurm cluster',
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='SlurmPartition',
            fields=[
                ('pool', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='partition', serialize=False, to='hardware.pool')),
                ('name', models.CharField(max_length=200)),
                ('max_time_s', models.PositiveIntegerField(null=True)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='partitions', to='scheduling.slurmcluster')),
            ],
            options={
                'ordering': ['name'],
                'constraints': [models.UniqueConstraint(fields=('cluster', 'name'), name='one_pool_per_partition')],
            },
        ),
        migrations.RemoveConstraint(
            model_name='login',
            name='one_user_per_login',
        ),
        migrations.RemoveConstraint(
            model_name='login',
            name='one_assigned_account',
        ),
        migrations.AddField(
            model_name='externalworkload',
            name='end',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='externalworkload',
            name='start',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='task',
            name='is_handed_over',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='task',
            name='sbatch_options',
            field=models.TextField(blank=True, default='', help_text='For Slurm pools, such as --account=vision --qos=long.', max_length=4000, verbose_name='sbatch options'),
        ),
        migrations.AlterField(
            model_name='jointoken',
            name='pool',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='join_tokens', to='hardware.pool'),
        ),
        migrations.AlterField(
            model_name='loginproof',
            name='node',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hardware.node'),
        ),
        migrations.AddField(
            model_name='jointoken',
            name='cluster',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='join_tokens', to='scheduling.slurmcluster'),
        ),
        migrations.AddField(
            model_name='login',
            name='cluster',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='logins', to='scheduling.slurmcluster'),
        ),
        migrations.AddField(
            model_name='loginproof',
            name='cluster',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='scheduling.slurmcluster'),
        ),
        migrations.AddConstraint(
            model_name='login',
            constraint=models.UniqueConstraint(condition=models.Q(('cluster', None), ('node', None)), fields=('name',), name='one_user_per_login'),
        ),
        migrations.AddConstraint(
            model_name='login',
            constraint=models.UniqueConstraint(condition=models.Q(('cluster', None), ('node', None), ('runs_tasks', True)), fields=('user',), name='one_assigned_account'),
        ),
    ]
