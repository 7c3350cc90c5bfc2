import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="FailedLogin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "user",
                    models.CharField(
                        help_text="A hash of the name given, which may be a mistyped password.", max_length=64
                    ),
                ),
                ("address", models.CharField(max_length=64)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="jobreport",
            name="explanations",
            field=models.BinaryField(help_text="All of them, where the body has only the first.", null=True),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["status", "owner", "created_at"], name="job_by_turn"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["owner", "started_at"], name="job_by_last_start"),
        ),
    ]
