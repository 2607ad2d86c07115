import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ("scheduling", "0031_classes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='group',
            name='gpu_ceiling',
            field=models.PositiveIntegerField(blank=True, help_text='Its preemptible tasks may borrow idle GPUs beyond the quota, up to this many in all.', null=True, verbose_name='GPU ceiling'),
        ),
        migrations.AddField(
            model_name='group',
            name='guaranteed_gpus',
            field=models.PositiveIntegerField(default=0, help_text="Other groups' tasks may only borrow these.", verbose_name='guaranteed GPUs'),
        ),
        migrations.CreateModel(
            name='WhatIf',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('asked_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('days', models.PositiveSmallIntegerField()),
                ('copies', models.PositiveSmallIntegerField()),
                ('variants', models.JSONField()),
                ('percent', models.PositiveSmallIntegerField(null=True)),
                ('answer', models.JSONField(null=True)),
                ('error', models.TextField(blank=True)),
                ('asked_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
    ]
