"""Profiles: what they hold, and how they are shown. The runtime feeds them, through `epy.runtime.recording`."""

from epy.profiling.profiles import Profile, count_cycles, open_tallies, profile

__all__ = ["Profile", "count_cycles", "open_tallies", "profile"]
