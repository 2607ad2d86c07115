from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scheduling", "0026_parts_of_gpus")]

    operations = [migrations.AddField("receipt", "intensities", models.JSONField(default=dict))]
