from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('hardware', '0006_shells_and_notebooks'),
    ]

    operations = [
        migrations.AddField(
            model_name='pool',
            name='gpu_sharing',
            field=models.BooleanField(default=False, help_text='Several reservations or tasks may then share one GPU, and can slow each other down.', verbose_name='allow parts of a GPU'),
        ),
    ]
