"""Code of the user's that a fit needs."""

import pickle
from typing import Any


class Supplied:
    """A function or object that no file can hold. It is saved as a name, and `load` asks for it again."""

    def __init__(self, value: Any, name: str) -> None:
        self.value, self.__name__, self.__qualname__ = value, name, name

    def __call__(self, *arguments: Any) -> Any:
        return self.value(*arguments)

    def __deepcopy__(self, memo: Any) -> "Supplied":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # The standard pickle refuses lambdas and PyMC models.

        return _unpickle, (cloudpickle.dumps(self.value), self.__name__)

    def __repr__(self) -> str:
        return f"the user's {getattr(self.value, '__name__', type(self.value).__name__)}"


def _unpickle(content: bytes, name: str) -> Supplied:
    return Supplied(pickle.loads(content), name)
