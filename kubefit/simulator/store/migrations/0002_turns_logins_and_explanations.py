from typing import Any

import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


def add_verdicts(apps: Any, schema_editor: Any) -> None:
    """Give each answered job its verdict. Its summary tells whether it is complete, so no report is unpacked."""
    verdict = models.Case(
        models.When(status="failed", then=models.Value("no")),
        models.When(summary__contains="The answer is incomplete.", then=models.Value("unknown")),
        default=models.Value("yes"),
    )
    jobs = apps.get_model("store", "Job").objects.using(schema_editor.connection.alias)
    jobs.filter(status__in=("succeed", "failed")).update(verdict=verdict)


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
        migrations.AddField(
            model_name="job",
            name="verdict",
            field=models.CharField(help_text="That of its report.", max_length=16, null=True),
        ),
        migrations.RunPython(add_verdicts, migrations.RunPython.noop),
    ]
