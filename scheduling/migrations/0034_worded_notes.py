from django.db import migrations

import scheduling.models.message


class Migration(migrations.Migration):
    dependencies = [("scheduling", "0033_prices")]

    operations = [
        # The column stays as it is, and SQLite would copy the whole table.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("event", "note", scheduling.models.message.MessageField(blank=True))
            ]
        )
    ]
