"""Plugins from other packages, made visible to a child process."""

import os
import tomllib


def install_plugin(project_folder, site):
    """Writes into `site` what pip would for this project, and returns the environment in which it is installed."""
    project = tomllib.loads((project_folder / "pyproject.toml").read_text())["project"]
    info = site / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    return {"PYTHONPATH": os.pathsep.join(map(str, (site, project_folder)))}
