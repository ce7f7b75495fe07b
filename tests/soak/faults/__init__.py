"""Importing a module puts its faults in the catalogue."""

from . import files, processes, races, settings, volumes

__all__ = ["files", "processes", "races", "settings", "volumes"]
