"""Leaves bytecode for the modules that the monitor uses, and removes bulk that it never loads.

A read-only root cannot cache bytecode later, and bytecode for everything installed would be far larger.
"""

import importlib
import pkgutil
import shutil
import sysconfig
from pathlib import Path

OURS = ("safeeval", "safeeval_events", "safeeval_daemon")
LOADED_ON_DEMAND = ("openai.resources", "psycopg", "sqlalchemy.dialects.postgresql")
RUN_ON_IMPORT = ("__main__", "migrations.env")
NEED_ANOTHER_EXTRA = ("experiments.plots",)
# Bedrock, and what botocore calls to get credentials.
AWS_SERVICES = ("bedrock", "signin", "sso", "sts")
FOR_DEVELOPERS = {".a", ".c", ".cpp", ".h", ".pxd", ".pxi", ".pyi", ".pyx"}

for name in LOADED_ON_DEMAND:
    importlib.import_module(name)
for name in OURS:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        if not module.name.endswith(RUN_ON_IMPORT + NEED_ANOTHER_EXTRA):
            importlib.import_module(module.name)

site = Path(sysconfig.get_path("platlib"))
for service in (site / "botocore" / "data").iterdir():
    if service.is_dir() and not service.name.startswith(AWS_SERVICES):
        shutil.rmtree(service)
for folder in list(site.rglob("tests")):
    shutil.rmtree(folder, ignore_errors=True)
for file in [path for path in site.rglob("*") if path.suffix in FOR_DEVELOPERS and path.is_file()]:
    file.unlink()
