"""Finds the cluster and the login to use, in the order that kubectl does."""

import os
from pathlib import Path
from typing import Any

import kubernetes

from scheduling.errors import InputError, did_you_mean

config: Any = kubernetes.config  # It has no annotations.


def load_configuration(kubeconfig: str | None, context: str | None) -> Any:
    """From this file, or else those in KUBECONFIG or ~/.kube/config, or else the service account of this pod.

    Loading a kubeconfig runs the commands in it, which is why one is never taken over HTTP.
    """
    configuration = kubernetes.client.Configuration()
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    if any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        _load_files(configuration, paths, context)
    elif kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise InputError("there is no such kubeconfig. Name one with --kubeconfig.", object=paths)
    else:
        try:
            config.load_incluster_config(configuration)
        except config.ConfigException as error:
            raise InputError(str(error), object="the pod's service account") from None
    return configuration


def _load_files(configuration: Any, paths: str, context: str | None) -> None:
    try:
        files = config.kube_config.KubeConfigMerger(paths).config_files.values()
        names = [entry["name"] for file in files for entry in file.get("contexts") or ()]
        # The client would take the last file's current context, and so perhaps another cluster than kubectl does.
        context = context or next(filter(None, (file.get("current-context") for file in files)), None)
        if context is None or context in names:
            config.load_kube_config(paths, context, configuration, persist_config=False)
            return
    except (config.ConfigException, OSError) as error:
        raise InputError(str(error), object=paths) from None
    except Exception:
        # The client checks nothing, so a malformed file may raise anything, and the text may quote a credential.
        raise InputError("is not a valid kubeconfig.", object=paths) from None
    raise InputError(f'there is no context named "{context}".{did_you_mean(context, names)}', object=paths)
