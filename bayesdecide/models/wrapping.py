"""A model that asks another question of a fitted one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .model import Model, Part

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, kw_only=True)
class WrappingModel(Model):
    """Its parameters are those of the `inner` model, in that model's own classes."""

    inner: Model

    @property
    def parts(self) -> list[Part]:
        return self.inner.parts

    @property
    def described(self) -> Part:
        return self.inner.described

    @property
    def own_idata(self) -> "xr.DataTree":
        return self.inner.own_idata

    @property
    def is_exact(self) -> bool:
        return self.inner.is_exact

    @property
    def stored_floats(self) -> float:
        return self.inner.stored_floats

    def disagreement(self) -> float:
        return self.inner.disagreement()
