#!/usr/bin/env python
"""Django's management commands, as `kubefit manage` runs them."""

import sys

from kubefit.api.cli.service import manage

if __name__ == "__main__":
    manage(["--", *sys.argv[1:]])
