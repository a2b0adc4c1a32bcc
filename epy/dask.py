"""Many boards through Dask. It needs the extra `epy[dask]`."""

from epy.streaming.dask import DevicePlugin
from epy.streaming.dask import map_collection as map

__all__ = ["DevicePlugin", "map"]
