from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("store", "0002_turns_logins_and_explanations")]

    operations = [
        migrations.AddField(
            model_name="worker",
            name="preloaded",
            field=models.CharField(
                help_text="The last snapshot that it read ahead of a job.", max_length=64, null=True
            ),
        ),
    ]
