from decimal import Decimal

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hardware", "0009_personal_limits"),
        ("scheduling", "0032_guarantees_and_what_ifs"),
    ]

    operations = [
        migrations.AddField(
            model_name="usagesummary",
            name="charges",
            field=models.JSONField(default=list),
        ),
        migrations.CreateModel(
            name="FormerGpus",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("until", models.DateTimeField()),
                ("gpus", models.JSONField()),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hardware.node"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "former GPUs",
            },
        ),
        migrations.CreateModel(
            name="Price",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "gpu_model",
                    models.CharField(
                        blank=True,
                        help_text="Words of its name, such as A100. Empty is any.",
                        max_length=100,
                        verbose_name="GPU model",
                    ),
                ),
                ("start", models.DateField(verbose_name="first day")),
                (
                    "per_gpu_hour",
                    models.DecimalField(
                        decimal_places=4,
                        max_digits=12,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="price of a GPU-hour",
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        max_length=3,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Z]{3}\\Z", "Give its three letters, such as EUR."
                            )
                        ],
                    ),
                ),
                ("since", models.DateTimeField(editable=False)),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="prices", to="hardware.pool"
                    ),
                ),
            ],
            options={
                "ordering": ["pool_id", "gpu_model", "start", "id"],
            },
        ),
    ]
