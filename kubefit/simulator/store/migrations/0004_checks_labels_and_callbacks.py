import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0003_preloaded_snapshots"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Callback",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("url", models.TextField()),
                ("body", models.TextField()),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("due_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("name", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("value", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="job",
            name="callback_url",
            field=models.TextField(null=True),
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                ("name", models.CharField(max_length=253, primary_key=True, serialize=False)),
                ("kind", models.CharField(max_length=32)),
                (
                    "cluster",
                    models.CharField(
                        db_index=True, help_text="A name, since a check outlives its cluster.", max_length=253
                    ),
                ),
                ("labels", models.JSONField(default=dict)),
                ("callback_url", models.TextField(null=True)),
                (
                    "fingerprint",
                    models.CharField(help_text="Of the question. Its runs have the same one.", max_length=64),
                ),
                ("format", models.PositiveSmallIntegerField()),
                ("packed_request", models.BinaryField()),
                ("verdict", models.CharField(max_length=16, null=True)),
                ("summary", models.TextField(null=True)),
                ("error", models.TextField(help_text="Why it has no verdict.", null=True)),
                ("changed_at", models.DateTimeField(help_text="When its verdict last changed.", null=True)),
                (
                    "overlay",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.snapshot"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "permissions": [("change_checks", "Can create, change and delete checks")],
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="job",
            name="standing_check",
            field=models.ForeignKey(
                help_text="The check of which this is a run.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="store.check",
            ),
        ),
        migrations.CreateModel(
            name="JobLabel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=253)),
                ("value", models.CharField(max_length=253)),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="label_rows", to="store.job"
                    ),
                ),
            ],
            options={
                "ordering": ["key"],
                "default_permissions": (),
                "indexes": [models.Index(fields=["key", "value"], name="label_by_text")],
            },
        ),
    ]
