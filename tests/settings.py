"""The real settings, kept away from the developer's own data and servers."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name in ("DATABASE_URL", "REDIS_URL") or (name.startswith("KUBEFIT_") and not name.startswith("KUBEFIT_TEST_")):
        del os.environ[name]
os.environ["KUBEFIT_DATA_DIR"] = tempfile.mkdtemp(prefix="kubefit-tests-")
atexit.register(shutil.rmtree, os.environ["KUBEFIT_DATA_DIR"], ignore_errors=True)

from kubefit.api.settings import *  # noqa: E402, F403
from kubefit.api.settings import DATA_DIR, DATABASES  # noqa: E402

# On disk, as in production: a job's watchdog thread opens a connection of its own.
DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
