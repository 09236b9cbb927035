"""Every setting, typed and documented once: flags, config files and library calls all come through here."""

from recombine.settings.data import DataSettings, SplitSettings, TableSettings
from recombine.settings.training import FitSettings, MachineSettings, ModelSettings, Settings

__all__ = [
    "DataSettings",
    "FitSettings",
    "MachineSettings",
    "ModelSettings",
    "Settings",
    "SplitSettings",
    "TableSettings",
]
