"""How a column is modelled: a record for code to read, and its words for people."""

from typing import Literal, NamedTuple

type Role = Literal["measurement", "category", "ordinal", "count", "other", "constant", "screened"]
type Scale = Literal["own", "log", "unskewed", "indicators", "latent"]

ROLES: dict[Role, str] = {
    "measurement": "measurements",
    "category": "categories",
    "ordinal": "ordered levels",
    "count": "counts",
    "other": "columns",
    "constant": "left out as constant",
    "screened": "screened out",
}
SCALES: dict[Scale, str] = {
    "own": "",
    "log": "on the log scale",
    "unskewed": "on an unskewed scale",
    "indicators": "as indicators of 0 and 1",
    "latent": "on a latent scale",
}


class Treatment(NamedTuple):
    role: Role
    density: str = ""  # Such as "Gaussian with full covariance".
    scale: Scale = "own"
    part: int | None = None  # In a product.

    @property
    def in_own_units(self) -> bool:
        """Whether the parameters describe the column itself. An ordinal one has no units but its latent scale."""
        return self.role != "screened" and self.scale in ("own", "latent")

    def __str__(self) -> str:
        part = "" if self.part is None else f"part {self.part}"
        return ", ".join(filter(None, (part, ROLES[self.role], self.density, SCALES[self.scale])))
