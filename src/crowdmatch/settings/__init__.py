"""Typed settings, from `crowdmatch.toml`, then `CROWDMATCH_*` variables, then flags."""

from crowdmatch.settings.sources import GROUPS, Settings, load_settings, make_settings

__all__ = ["GROUPS", "Settings", "load_settings", "make_settings"]
