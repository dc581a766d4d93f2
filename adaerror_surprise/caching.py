"""A cached property with no lock."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Python 3.11's holds one lock for all instances, on which a forked child can hang."""

        def __init__(self, work_out):
            self._work_out, self.__doc__ = work_out, work_out.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._work_out.__name__, self._work_out(instance))


__all__ = ["cached_property"]
