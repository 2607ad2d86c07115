import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import scheduling.models.cluster
import scheduling.models.notice
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('hardware', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='BackendContact',
            fields=[
                ('pool', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='contact', serialize=False, to='hardware.pool')),
                ('asked_at', models.DateTimeField()),
                ('steady_since', models.DateTimeField()),
                ('error', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='Task',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('gpus', models.PositiveIntegerField(verbose_name='GPUs')),
                ('priority', models.CharField(choices=[('urgent', 'Urgent'), ('high', 'High'), ('normal', 'Normal'), ('low', 'Low')], default='normal', max_length=6)),
                ('limit_s', models.PositiveIntegerField(verbose_name='time limit (s)')),
                ('grace_s', models.PositiveIntegerField(default=30, verbose_name='grace period (s)')),
                ('preemptible', models.BooleanField(default=False)),
                ('retries', models.PositiveSmallIntegerField(default=0)),
                ('gpu_model', models.CharField(blank=True, max_length=100, verbose_name='GPU model')),
                ('gpu_vendor', models.CharField(blank=True, max_length=50, verbose_name='GPU vendor')),
                ('gpu_memory_gib', models.PositiveIntegerField(default=0, verbose_name='least memory per GPU (GiB)')),
                ('node_labels', models.JSONField(blank=True, default=dict)),
                ('tolerations', models.JSONField(blank=True, default=list)),
                ('image', models.CharField(blank=True, max_length=255)),
                ('environment', models.JSONField(blank=True, default=dict)),
                ('deferrable', models.BooleanField(default=False)),
                ('deadline', models.DateTimeField(blank=True, null=True, verbose_name='finish by')),
                ('missed_deadline', models.BooleanField(default=False)),
                ('energy_kwh', models.FloatField(blank=True, null=True, verbose_name='energy (kWh)')),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('starting', 'Starting'), ('running', 'Running'), ('stopping', 'Stopping'), ('finished', 'Finished'), ('failed', 'Failed'), ('stopped', 'Stopped')], default='pending', max_length=10)),
                ('reason_code', models.CharField(blank=True, max_length=30)),
                ('reason', models.TextField(blank=True)),
                ('estimated_start', models.DateTimeField(blank=True, null=True)),
                ('promised_since', models.DateTimeField(blank=True, null=True)),
                ('submitted_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('ended_at', models.DateTimeField(blank=True, db_index=True, null=True)),
                ('owner', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='tasks', to=settings.AUTH_USER_MODEL)),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='tasks', to='hardware.pool')),
                ('pools', models.ManyToManyField(related_name='allowed_tasks', to='hardware.pool')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Group',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
                ('weight', models.PositiveIntegerField(default=1, help_text="Its share of busy GPUs, against other groups'.", validators=[django.core.validators.MinValueValidator(1)])),
                ('gpu_quota', models.PositiveIntegerField(blank=True, help_text='The most GPUs that it may hold at once.', null=True, verbose_name='GPU quota')),
                ('monthly_gpu_hours', models.PositiveIntegerField(blank=True, null=True, verbose_name='monthly budget (GPU-hours)')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='LogChunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('start', models.PositiveBigIntegerField()),
                ('end', models.PositiveBigIntegerField()),
                ('data', models.BinaryField()),
            ],
            options={
                'ordering': ['start'],
            },
        ),
        migrations.CreateModel(
            name='Maintenance',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('start', models.DateTimeField()),
                ('end', models.DateTimeField()),
                ('reason', models.CharField(blank=True, max_length=200)),
            ],
            options={
                'ordering': ['start'],
            },
        ),
        migrations.CreateModel(
            name='Notice',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('read_at', models.DateTimeField(blank=True, null=True)),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Replica',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('rank', models.PositiveIntegerField()),
                ('state', models.CharField(choices=[('recorded', 'Recorded'), ('starting', 'Starting'), ('running', 'Running'), ('gone', 'Gone')], default='recorded', max_length=10)),
                ('exit_code', models.IntegerField(blank=True, null=True)),
                ('detail', models.TextField(blank=True)),
                ('interrupted', models.BooleanField(blank=True, null=True)),
            ],
            options={
                'ordering': ['attempt_id', 'rank'],
            },
        ),
        migrations.CreateModel(
            name='PoolAccess',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ],
        ),
        migrations.CreateModel(
            name='Project',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Receipt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('counted', models.BooleanField(default=True)),
                ('month', models.DateField(db_index=True)),
                ('started_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(db_index=True)),
                ('gpu_hours', models.FloatField()),
                ('energy_kwh', models.FloatField()),
                ('energy_source', models.CharField(choices=[('rated', 'GPU-hours × rated board power × PUE'), ('submitted', "The submitter's figure"), ('measured', 'Measured board energy × PUE')], default='rated', max_length=10)),
                ('runs', models.JSONField(default=list)),
                ('added_wait_s', models.FloatField(default=0)),
                ('basis', models.CharField(blank=True, choices=[('lifecycle', 'average, life-cycle'), ('direct', 'average, direct'), ('marginal', 'marginal, direct')], max_length=10)),
                ('mixes_bases', models.BooleanField(default=False)),
                ('grams', models.FloatField(null=True)),
                ('time_saved_grams', models.FloatField(null=True)),
                ('region_saved_grams', models.FloatField(null=True)),
            ],
            options={
                'ordering': ['-ended_at', '-id'],
            },
        ),
        migrations.CreateModel(
            name='Reservation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('node_count', models.PositiveIntegerField(default=1, verbose_name='nodes')),
                ('gpus', models.PositiveIntegerField(verbose_name='GPUs')),
                ('cpus', models.PositiveIntegerField(default=0, verbose_name='CPUs')),
                ('memory_gib', models.PositiveIntegerField(default=0, verbose_name='memory (GiB)')),
                ('gpu_model', models.CharField(blank=True, help_text='Empty is any.', max_length=100, verbose_name='GPU model')),
                ('gpu_memory_gib', models.PositiveIntegerField(default=0, verbose_name='least memory per GPU (GiB)')),
                ('named_nodes', models.JSONField(blank=True, default=list)),
                ('tolerations', models.JSONField(blank=True, default=list)),
                ('start', models.DateTimeField()),
                ('end', models.DateTimeField()),
                ('applicant', models.CharField(blank=True, max_length=100)),
                ('department', models.CharField(blank=True, max_length=100)),
                ('task_type', models.CharField(blank=True, max_length=100)),
                ('purpose', models.TextField(blank=True, max_length=2000)),
                ('lends_idle', models.BooleanField(default=True, help_text='Preemptible tasks may borrow them until you need them.', verbose_name='lend idle GPUs')),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('conflict', 'Conflict'), ('approved', 'Approved'), ('running', 'Running'), ('ended', 'Ended'), ('rejected', 'Rejected'), ('cancelled', 'Cancelled'), ('expired', 'Expired')], default='pending', max_length=10)),
                ('conflict_cause', models.CharField(blank=True, choices=[('no_room', 'It does not fit now'), ('displaced', 'It lost its nodes after approval'), ('flagged', 'An approver flagged it')], max_length=10)),
                ('remark', models.TextField(blank=True)),
                ('given_model', models.CharField(blank=True, max_length=100)),
                ('sketch', models.JSONField(blank=True, default=list)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('decided_at', models.DateTimeField(blank=True, null=True)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('closed_at', models.DateTimeField(blank=True, null=True)),
                ('last_seen_at', models.DateTimeField(blank=True, null=True)),
                ('last_used_at', models.DateTimeField(blank=True, null=True)),
                ('idle_since', models.DateTimeField(blank=True, null=True)),
                ('idle_until', models.DateTimeField(blank=True, null=True)),
                ('idle_warned_at', models.DateTimeField(blank=True, null=True)),
                ('announced_end', models.DateTimeField(blank=True, null=True)),
                ('reviewed_event', models.BigIntegerField(default=0)),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Role',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(default='main', max_length=40)),
                ('command', models.TextField(max_length=10000)),
                ('replicas', models.PositiveIntegerField(default=1)),
                ('gpus', models.PositiveIntegerField(default=1, verbose_name='GPUs')),
                ('cpus', models.PositiveIntegerField(default=0, verbose_name='CPUs')),
                ('memory_gib', models.PositiveIntegerField(default=0, verbose_name='memory (GiB)')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Scheduler',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('paused', models.BooleanField(default=False)),
                ('max_starting', models.PositiveIntegerField(blank=True, null=True)),
                ('carbon_advise_only', models.BooleanField(default=False)),
                ('carbon_across_bases', models.BooleanField(default=False)),
                ('carbon_min_gain_pct', models.FloatField(default=2, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)], verbose_name='least saving worth a shift (%)')),
                ('carbon_min_gain_grams', models.FloatField(default=5, validators=[django.core.validators.MinValueValidator(0)], verbose_name='least saving worth a shift (g)')),
                ('carbon_urgent_room_pct', models.FloatField(default=10, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)], verbose_name='GPUs that shifted work leaves for urgent tasks (%)')),
                ('carbon_changed_at', models.DateTimeField(blank=True, null=True)),
                ('lease_holder', models.CharField(blank=True, max_length=32)),
                ('lease_until', models.DateTimeField(blank=True, null=True)),
                ('nudged', models.BooleanField(default=False)),
                ('last_tick_at', models.DateTimeField(blank=True, null=True)),
                ('last_tick_s', models.FloatField(blank=True, null=True)),
                ('last_tick_error', models.TextField(blank=True)),
                ('reviewed_event', models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Series',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('every', models.CharField(choices=[('day', 'Day'), ('week', 'Week')], max_length=4)),
                ('time_zone', models.CharField(max_length=64)),
            ],
            options={
                'verbose_name_plural': 'series',
            },
        ),
        migrations.CreateModel(
            name='ShareSample',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('period', models.PositiveIntegerField()),
                ('at', models.DateTimeField()),
                ('held_gpus', models.PositiveIntegerField()),
                ('waiting_gpus', models.PositiveBigIntegerField()),
                ('recent_gpus', models.FloatField()),
                ('entitled_gpus', models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name='Standing',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('trusted', models.BooleanField(default=False, help_text="May run commands on local pools, as the service's own account. That is as good as being an admin.")),
                ('may_use_urgent', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='Submission',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=255)),
                ('fingerprint', models.CharField(max_length=64)),
                ('made_id', models.BigIntegerField()),
                ('at', models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name='Subscriber',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('muted', models.JSONField(blank=True, default=list)),
                ('feed_digest', models.CharField(blank=True, db_index=True, max_length=64)),
                ('feed_created_at', models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name='UsageSummary',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('until', models.DateTimeField()),
                ('zone', models.CharField(max_length=64)),
                ('last_ids', models.JSONField()),
                ('months', models.JSONField()),
                ('hours', models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name='Webhook',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
                ('url', models.TextField(verbose_name='address')),
                ('secret', models.CharField(default=scheduling.models.notice.new_secret, editable=False, max_length=60)),
                ('topics', models.JSONField(default=list)),
                ('enabled', models.BooleanField(default=True)),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Workspace',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=63)),
                ('volumes', models.JSONField(blank=True, default=list)),
                ('secrets', models.JSONField(blank=True, default=list)),
            ],
            options={
                'ordering': ['namespace'],
            },
        ),
        migrations.CreateModel(
            name='Amendment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('node_count', models.PositiveIntegerField(default=1, verbose_name='nodes')),
                ('gpus', models.PositiveIntegerField(verbose_name='GPUs')),
                ('cpus', models.PositiveIntegerField(default=0, verbose_name='CPUs')),
                ('memory_gib', models.PositiveIntegerField(default=0, verbose_name='memory (GiB)')),
                ('gpu_model', models.CharField(blank=True, help_text='Empty is any.', max_length=100, verbose_name='GPU model')),
                ('gpu_memory_gib', models.PositiveIntegerField(default=0, verbose_name='least memory per GPU (GiB)')),
                ('named_nodes', models.JSONField(blank=True, default=list)),
                ('tolerations', models.JSONField(blank=True, default=list)),
                ('start', models.DateTimeField()),
                ('end', models.DateTimeField()),
                ('reason', models.TextField(blank=True, max_length=2000)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('withdrawn', 'Withdrawn'), ('lapsed', 'Lapsed')], db_index=True, default='pending', max_length=10)),
                ('created_at', models.DateTimeField()),
                ('closed_at', models.DateTimeField(blank=True, null=True)),
                ('requested_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='amendments', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Approver',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='approvers', to='hardware.pool')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='approverships', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Cluster',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('key', models.TextField(editable=False, unique=True)),
                ('context', models.CharField(blank=True, help_text="Its name in the service's kubeconfig.", max_length=253, verbose_name='kubeconfig context')),
                ('in_cluster', models.BooleanField(default=False, help_text='Compute Tide itself runs in this cluster.', verbose_name='use in-cluster credentials')),
                ('node_grace_s', models.PositiveIntegerField(default=120, help_text='How long a node may be missing, not ready or short of GPUs before its work is moved.', verbose_name='grace for failing nodes (s)')),
                ('observe_only', models.BooleanField(default=True)),
                ('stamp', models.CharField(default=scheduling.models.cluster.new_stamp, editable=False, max_length=12)),
                ('synced_at', models.DateTimeField(editable=False, null=True)),
                ('next_sync_at', models.DateTimeField(editable=False, null=True)),
                ('unreachable_since', models.DateTimeField(editable=False, null=True)),
                ('error', models.TextField(blank=True, editable=False)),
                ('notes', models.JSONField(default=list, editable=False)),
                ('site', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='clusters', to='hardware.site')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='ClusterNode',
            fields=[
                ('node', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='in_cluster', serialize=False, to='hardware.node')),
                ('name', models.CharField(max_length=253)),
                ('gpu_resource', models.CharField(blank=True, max_length=317)),
                ('cordoned', models.BooleanField(default=False)),
                ('trouble', models.CharField(blank=True, choices=[('missing', 'Gone from the cluster'), ('not_ready', 'Not ready'), ('shrunk', 'Offers less than before')], max_length=10)),
                ('trouble_since', models.DateTimeField(null=True)),
                ('withdrawn', models.BooleanField(default=False)),
                ('drift', models.JSONField(default=list)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='nodes', to='scheduling.cluster')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='ClusterPool',
            fields=[
                ('pool', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='in_cluster', serialize=False, to='hardware.pool')),
                ('node_selector', models.JSONField(blank=True, default=dict)),
                ('open_taints', models.JSONField(blank=True, default=list)),
                ('pod_template', models.TextField(blank=True)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='pools', to='scheduling.cluster')),
            ],
            options={
                'ordering': ['pool_id'],
            },
        ),
        migrations.CreateModel(
            name='Deferral',
            fields=[
                ('task', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='deferral', serialize=False, to='scheduling.task')),
                ('verdict', models.CharField(choices=[('deferred', 'deferred'), ('moved', 'moved'), ('no_gain', 'no_gain'), ('no_time', 'no_time'), ('no_room', 'no_room'), ('no_data', 'no_data'), ('no_energy', 'no_energy'), ('opted_out', 'opted_out')], max_length=10)),
                ('made_at', models.DateTimeField()),
                ('start', models.DateTimeField()),
                ('grams', models.FloatField(null=True)),
                ('grams_at_once', models.FloatField(null=True)),
                ('advisory', models.BooleanField(default=False)),
                ('shifted', models.BooleanField(default=False)),
                ('could_start_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Attempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField(default=1)),
                ('borrowed', models.BooleanField(db_index=True, default=False)),
                ('started_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(blank=True, db_index=True, null=True)),
                ('stop_cause', models.CharField(blank=True, choices=[('owner', 'Stopped by hand'), ('time_limit', 'It reached its time limit'), ('preempted', 'Its GPUs were wanted back'), ('hold_ended', 'Its reservation ended'), ('node_lost', 'A node was taken away'), ('replica_failed', 'A replica failed'), ('lost', 'A replica vanished'), ('cannot_start', 'A replica could not start'), ('slow_start', 'Its replicas did not all start in time')], max_length=16)),
                ('reason', models.TextField(blank=True)),
                ('signalled_at', models.DateTimeField(blank=True, null=True)),
                ('task', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='scheduling.task')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Allocation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('reservation', 'reservation'), ('task', 'task'), ('maintenance', 'maintenance')], max_length=12)),
                ('gpu_mask', models.BigIntegerField()),
                ('gpus', models.PositiveSmallIntegerField()),
                ('cpus', models.PositiveIntegerField(default=0)),
                ('memory_gib', models.PositiveIntegerField(default=0)),
                ('start', models.DateTimeField()),
                ('end', models.DateTimeField(db_index=True)),
                ('node', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='allocations', to='hardware.node')),
                ('parent', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='children', to='scheduling.allocation')),
                ('pool', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='allocations', to='hardware.pool')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='allocations', to='scheduling.task')),
            ],
        ),
        migrations.CreateModel(
            name='DeviceAccess',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('open_to_all', models.BooleanField(default=False)),
                ('node', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='access', to='hardware.node')),
            ],
        ),
        migrations.CreateModel(
            name='Drain',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('change', models.JSONField()),
                ('expected_end', models.DateTimeField()),
                ('retry_at', models.DateTimeField(db_index=True)),
                ('asked_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('node', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='drain', to='hardware.node')),
            ],
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(db_index=True)),
                ('kind', models.CharField(max_length=40)),
                ('message', models.TextField()),
                ('note', models.TextField(blank=True)),
                ('actor', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('node', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='events', to='hardware.node')),
                ('pool', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='events', to='hardware.pool')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='scheduling.task')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('due_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now, null=True)),
                ('claim', models.CharField(blank=True, max_length=32)),
                ('tries', models.PositiveSmallIntegerField(default=0)),
                ('tried_at', models.DateTimeField(null=True)),
                ('sent_at', models.DateTimeField(null=True)),
                ('error', models.CharField(blank=True, max_length=200)),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to=settings.AUTH_USER_MODEL)),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='scheduling.event')),
            ],
            options={
                'verbose_name_plural': 'deliveries',
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='ForeignPod',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('uid', models.CharField(max_length=64)),
                ('namespace', models.CharField(max_length=63)),
                ('name', models.CharField(max_length=253)),
                ('gpus', models.PositiveIntegerField()),
                ('cpus', models.PositiveIntegerField()),
                ('memory_gib', models.PositiveIntegerField()),
                ('first_seen_at', models.DateTimeField()),
                ('verdict', models.CharField(choices=[('use', 'Uses its reservation'), ('waiting', 'Waits for a node'), ('outside', 'Outside its reservation'), ('overstaying', 'Overstaying'), ('unbooked', 'Not booked')], default='unbooked', max_length=12)),
                ('reported', models.JSONField(default=list)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='foreign_pods', to='scheduling.cluster')),
                ('node', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='foreign_pods', to='hardware.node')),
            ],
            options={
                'ordering': ['namespace', 'name'],
            },
        ),
        migrations.AddField(
            model_name='task',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='tasks', to='scheduling.group'),
        ),
        migrations.AddConstraint(
            model_name='group',
            constraint=models.CheckConstraint(condition=models.Q(('weight__gte', 1)), name='group_has_weight'),
        ),
        migrations.AddField(
            model_name='maintenance',
            name='node',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='maintenance', to='hardware.node'),
        ),
        migrations.AddField(
            model_name='allocation',
            name='maintenance',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='allocations', to='scheduling.maintenance'),
        ),
        migrations.AddField(
            model_name='notice',
            name='event',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notices', to='scheduling.event'),
        ),
        migrations.AddField(
            model_name='notice',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notices', to=settings.AUTH_USER_MODEL),
        ),
        migrations.CreateModel(
            name='Pod',
            fields=[
                ('replica', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='pod', serialize=False, to='scheduling.replica')),
                ('namespace', models.CharField(max_length=63)),
                ('name', models.CharField(max_length=63)),
                ('seen', models.BooleanField(default=False)),
                ('log_bytes', models.PositiveBigIntegerField(default=0)),
                ('log_read_at', models.DateTimeField(null=True)),
                ('log_cursor', models.JSONField(default=list)),
                ('log_complete', models.BooleanField(default=False)),
            ],
        ),
        migrations.AddField(
            model_name='replica',
            name='allocation',
            field=models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='replica', to='scheduling.allocation'),
        ),
        migrations.AddField(
            model_name='replica',
            name='attempt',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='replicas', to='scheduling.attempt'),
        ),
        migrations.AddField(
            model_name='poolaccess',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='pool_access', to='scheduling.group'),
        ),
        migrations.AddField(
            model_name='poolaccess',
            name='pool',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='access', to='hardware.pool'),
        ),
        migrations.AddField(
            model_name='task',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='tasks', to='scheduling.project'),
        ),
        migrations.AddField(
            model_name='project',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='projects', to='scheduling.group'),
        ),
        migrations.AddField(
            model_name='project',
            name='members',
            field=models.ManyToManyField(blank=True, related_name='projects', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='event',
            name='project',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='events', to='scheduling.project'),
        ),
        migrations.AddField(
            model_name='deviceaccess',
            name='authorised',
            field=models.ManyToManyField(blank=True, related_name='authorised_devices', to='scheduling.project'),
        ),
        migrations.AddField(
            model_name='deviceaccess',
            name='owner',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='owned_devices', to='scheduling.project'),
        ),
        migrations.AddField(
            model_name='receipt',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='receipts', to='scheduling.group'),
        ),
        migrations.AddField(
            model_name='receipt',
            name='home',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='hardware.site'),
        ),
        migrations.AddField(
            model_name='receipt',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='receipts', to='scheduling.project'),
        ),
        migrations.AddField(
            model_name='receipt',
            name='site',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='receipts', to='hardware.site'),
        ),
        migrations.AddField(
            model_name='receipt',
            name='task',
            field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='receipt', to='scheduling.task'),
        ),
        migrations.AddField(
            model_name='task',
            name='reservation',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='tasks', to='scheduling.reservation'),
        ),
        migrations.AddField(
            model_name='reservation',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='reservations', to='scheduling.group'),
        ),
        migrations.AddField(
            model_name='reservation',
            name='owner',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='reservations', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='reservation',
            name='pool',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='reservations', to='hardware.pool'),
        ),
        migrations.AddField(
            model_name='reservation',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='reservations', to='scheduling.project'),
        ),
        migrations.AddField(
            model_name='receipt',
            name='reservation',
            field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='receipt', to='scheduling.reservation'),
        ),
        migrations.AddField(
            model_name='foreignpod',
            name='reservation',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='own_pods', to='scheduling.reservation'),
        ),
        migrations.AddField(
            model_name='foreignpod',
            name='squats_on',
            field=models.ManyToManyField(related_name='squatters', to='scheduling.reservation'),
        ),
        migrations.AddField(
            model_name='event',
            name='reservation',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='scheduling.reservation'),
        ),
        migrations.AddField(
            model_name='amendment',
            name='reservation',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='amendments', to='scheduling.reservation'),
        ),
        migrations.AddField(
            model_name='allocation',
            name='reservation',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='allocations', to='scheduling.reservation'),
        ),
        migrations.AddField(
            model_name='role',
            name='task',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='roles', to='scheduling.task'),
        ),
        migrations.AddField(
            model_name='replica',
            name='role',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='scheduling.role'),
        ),
        migrations.AddField(
            model_name='reservation',
            name='series',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='reservations', to='scheduling.series'),
        ),
        migrations.AddField(
            model_name='sharesample',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='share_samples', to='scheduling.group'),
        ),
        migrations.AddField(
            model_name='standing',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='standings', to='scheduling.group'),
        ),
        migrations.AddField(
            model_name='standing',
            name='user',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='standing', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='submission',
            name='user',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='subscriber',
            name='user',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='subscriber', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='webhook',
            name='pool',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='webhooks', to='hardware.pool'),
        ),
        migrations.AddField(
            model_name='delivery',
            name='webhook',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='scheduling.webhook'),
        ),
        migrations.AddField(
            model_name='workspace',
            name='cluster',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='workspaces', to='scheduling.cluster'),
        ),
        migrations.AddField(
            model_name='workspace',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='workspaces', to='scheduling.project'),
        ),
        migrations.AddConstraint(
            model_name='approver',
            constraint=models.UniqueConstraint(fields=('user', 'pool'), name='one_approver_row'),
        ),
        migrations.AddConstraint(
            model_name='clusternode',
            constraint=models.UniqueConstraint(fields=('cluster', 'name'), name='one_cluster_node_per_name'),
        ),
        migrations.AddField(
            model_name='deferral',
            name='site',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='hardware.site'),
        ),
        migrations.AddConstraint(
            model_name='attempt',
            constraint=models.UniqueConstraint(fields=('task', 'number'), name='one_attempt_per_number'),
        ),
        migrations.AddConstraint(
            model_name='attempt',
            constraint=models.UniqueConstraint(condition=models.Q(('ended_at', None)), fields=('task',), name='one_live_attempt'),
        ),
        migrations.AddIndex(
            model_name='notice',
            index=models.Index(condition=models.Q(('read_at', None)), fields=['user'], name='unread_notices'),
        ),
        migrations.AddField(
            model_name='pod',
            name='cluster',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='pods', to='scheduling.cluster'),
        ),
        migrations.AddField(
            model_name='logchunk',
            name='pod',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='chunks', to='scheduling.pod'),
        ),
        migrations.AddConstraint(
            model_name='poolaccess',
            constraint=models.UniqueConstraint(fields=('pool', 'group'), name='one_access_row'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(fields=['state', 'id'], name='scheduling__state_609025_idx'),
        ),
        migrations.AddConstraint(
            model_name='receipt',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('reservation', None), ('task__isnull', False)), models.Q(('reservation__isnull', False), ('task', None)), _connector='OR'), name='receipt_has_one_subject'),
        ),
        migrations.AddConstraint(
            model_name='foreignpod',
            constraint=models.UniqueConstraint(fields=('cluster', 'uid'), name='one_foreign_pod_per_uid'),
        ),
        migrations.AddConstraint(
            model_name='amendment',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'pending')), fields=('reservation',), name='one_pending_amendment'),
        ),
        migrations.AddIndex(
            model_name='allocation',
            index=models.Index(fields=['node', 'end'], name='scheduling__node_id_a1771f_idx'),
        ),
        migrations.AddIndex(
            model_name='allocation',
            index=models.Index(fields=['pool', 'end'], name='scheduling__pool_id_f219eb_idx'),
        ),
        migrations.AddIndex(
            model_name='allocation',
            index=models.Index(condition=models.Q(('parent__isnull', False)), fields=['parent'], name='allocation_children'),
        ),
        migrations.AddConstraint(
            model_name='allocation',
            constraint=models.CheckConstraint(condition=models.Q(('end__gte', models.F('start'))), name='allocation_period'),
        ),
        migrations.AddConstraint(
            model_name='allocation',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('kind', 'reservation'), ('maintenance', None), ('reservation__isnull', False), ('task', None)), models.Q(('kind', 'task'), ('maintenance', None), ('reservation', None), ('task__isnull', False)), models.Q(('kind', 'maintenance'), ('maintenance__isnull', False), ('reservation', None), ('task', None)), _connector='OR'), name='allocation_has_one_holder'),
        ),
        migrations.AddConstraint(
            model_name='role',
            constraint=models.UniqueConstraint(fields=('task', 'name'), name='one_role_per_name'),
        ),
        migrations.AddIndex(
            model_name='replica',
            index=models.Index(fields=['state'], name='scheduling__state_97c5d9_idx'),
        ),
        migrations.AddConstraint(
            model_name='replica',
            constraint=models.UniqueConstraint(fields=('attempt', 'rank'), name='one_replica_per_rank'),
        ),
        migrations.AddIndex(
            model_name='reservation',
            index=models.Index(fields=['state', 'start'], name='scheduling__state_c32f12_idx'),
        ),
        migrations.AddIndex(
            model_name='reservation',
            index=models.Index(fields=['state', 'end'], name='scheduling__state_be491f_idx'),
        ),
        migrations.AddIndex(
            model_name='reservation',
            index=models.Index(fields=['pool', 'end'], name='scheduling__pool_id_ded365_idx'),
        ),
        migrations.AddIndex(
            model_name='reservation',
            index=models.Index(fields=['group', 'end'], name='scheduling__group_i_282500_idx'),
        ),
        migrations.AddConstraint(
            model_name='reservation',
            constraint=models.CheckConstraint(condition=models.Q(('end__gte', models.F('start'))), name='reservation_period'),
        ),
        migrations.AddConstraint(
            model_name='sharesample',
            constraint=models.UniqueConstraint(fields=('period', 'group'), name='one_sample_per_period'),
        ),
        migrations.AddConstraint(
            model_name='submission',
            constraint=models.UniqueConstraint(fields=('user', 'key'), name='one_submission_per_key'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('error', ''), _negated=True), fields=['tried_at'], name='troubled_deliveries'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('webhook__isnull', False)), fields=['webhook'], name='webhook_deliveries'),
        ),
        migrations.AddConstraint(
            model_name='delivery',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('user', None), ('webhook__isnull', False)), models.Q(('user__isnull', False), ('webhook', None)), _connector='OR'), name='delivery_has_one_receiver'),
        ),
        migrations.AddConstraint(
            model_name='workspace',
            constraint=models.UniqueConstraint(fields=('cluster', 'project'), name='one_workspace_per_project'),
        ),
        migrations.AddConstraint(
            model_name='logchunk',
            constraint=models.UniqueConstraint(fields=('pod', 'start'), name='one_chunk_per_offset'),
        ),
    ]
