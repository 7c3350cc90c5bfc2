import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("kind", models.CharField(max_length=32)),
                ("cluster", models.CharField(max_length=253, null=True)),
                ("snapshot_at", models.DateTimeField(null=True)),
                (
                    "idempotency_key",
                    models.CharField(help_text="Hashed with the owner.", max_length=64, null=True, unique=True),
                ),
                (
                    "fingerprint",
                    models.CharField(help_text="Tells a repeat from another request with the same key.", max_length=64),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queuing", "Queuing"),
                            ("processing", "Processing"),
                            ("succeed", "Succeed"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        default="queuing",
                        max_length=16,
                    ),
                ),
                ("done", models.BigIntegerField(default=0)),
                ("total", models.BigIntegerField(default=0)),
                ("summary", models.TextField(null=True)),
                ("error", models.TextField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("sent_at", models.DateTimeField(help_text="When its id last went to the broker.")),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("claim", models.UUIDField(help_text="Only the attempt that holds this may write.", null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("worker", models.CharField(max_length=300, null=True)),
                ("format", models.PositiveSmallIntegerField()),
                ("packed_context", models.BinaryField()),
                ("packed_request", models.BinaryField()),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        help_text="The job of which this one explains a pod.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="store.job",
                    ),
                ),
            ],
            options={
                "permissions": [("manage_jobs", "Can stop and delete other users' jobs")],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("format", models.PositiveSmallIntegerField()),
                ("size", models.BigIntegerField(help_text="Bytes of JSON, unpacked.")),
                (
                    "used_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="When it was last stored, or left by a cluster."
                    ),
                ),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(help_text="host:pid", max_length=300, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="JobReport",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="store.job",
                    ),
                ),
                ("format", models.PositiveSmallIntegerField()),
                ("body", models.BinaryField()),
                ("nodes", models.BinaryField()),
                ("placements", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="added",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.snapshot"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="overlay",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.snapshot"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="snapshot",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.snapshot"
            ),
        ),
        migrations.CreateModel(
            name="Cluster",
            fields=[
                ("name", models.CharField(max_length=253, primary_key=True, serialize=False)),
                ("snapshot_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("format", models.PositiveSmallIntegerField()),
                ("packed_overview", models.BinaryField()),
                (
                    "added",
                    models.ForeignKey(
                        help_text="Simulated nodes.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="store.snapshot",
                    ),
                ),
                (
                    "snapshot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.snapshot"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "permissions": [("change_clusters", "Can create, change and delete clusters")],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queuing", "Queuing"),
                            ("processing", "Processing"),
                            ("succeed", "Succeed"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        max_length=16,
                    ),
                ),
                ("within_ms", models.BigIntegerField(help_text="The upper edge of the duration's bucket.")),
                ("jobs", models.BigIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("kind", "status", "within_ms"), name="one_tally_a_bucket")
                ],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.CharField(
                        help_text="The token's public part.", max_length=16, primary_key=True, serialize=False
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("note", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["status", "sent_at"], name="job_by_status"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["created_at"], name="job_by_age"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["cluster", "created_at"], name="job_by_cluster"),
        ),
    ]
