"""Packs what a desk needs beside the runner, so that an installed `quietdesk init` can write it."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShipDeskFiles(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # It reads them from the checkout.
        root = Path(self.root)
        # Loaded by path: importing the package would need its dependencies, which a build does not have.
        manifest = runpy.run_path(str(root / "runner/quietdesk/admin/scaffold/manifest.py"))
        prefix = f"quietdesk/{manifest['SHIPPED']}/" if self.target_name == "wheel" else ""
        for name in manifest["product_files"](root):
            build_data["force_include"][str(root / name)] = prefix + name
