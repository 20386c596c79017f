"""Saving and loading a metric's samples, in state dicts and in pickles."""

from typing import TYPE_CHECKING, Any

from .._distributed.ranks import rank_and_world
from .._state import checkpoint, lists
from .._state.buffer import Buffer
from ._holder import Holder


class Stored(Holder):
    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Empty, unless `persistent(True)` asked for this rank's samples."""
        persistent = self._persistent
        ours = [name for name in persistent if name not in self._added]
        try:  # The inherited method is to save only the states that a subclass has added.
            self.__dict__["_persistent"] = persistent | dict.fromkeys(ours, False)
            destination = super().state_dict(destination, prefix, keep_vars)
        finally:
            self.__dict__["_persistent"] = persistent
        if persistent[ours[0]]:
            saved = checkpoint.save(self._held(), *rank_and_world(), self._is_synced)
            destination.update({prefix + key: value for key, value in saved.items()})
        return destination

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        """Check the format and options, and copy the tensors, neither of which is inherited."""
        state = checkpoint.take_state(state_dict, prefix, self._empty)
        if state is not None:
            self.reset()
            self._hold(state.to(self._home()))
            self._update_count = len(state.chunks)
        super()._load_from_state_dict(state_dict, prefix, *args)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in checkpoint.HEADER and "_empty" in self.__dict__:
                # torch.distributed.checkpoint looks up each key of a state dict on its module.
                return checkpoint.save(self._empty, *rank_and_world(), False).get(name)
            return super().__getattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        """The state goes as plain lists. A copy belongs to no running loop."""
        left_out = self._unpickled(self._empty)
        attributes = {k: v for k, v in super().__getstate__().items() if k not in left_out}
        return attributes | self._lists()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._start()
        others = (name for name in self._defaults if name not in self._names)
        self._added = tuple(name for name in others if not name.startswith(self._marker))
        saved = {name: self.__dict__.pop(name, []) for name in self._names}
        self.__dict__["_buffer"] = Buffer(lists.to_state(saved, self._empty))
