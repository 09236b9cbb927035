"""Every setting, typed and documented once: flags, config files and library calls all come through here."""

from recombine.settings.data import DataSettings, SplitSettings, TableSettings

__all__ = ["DataSettings", "SplitSettings", "TableSettings"]
