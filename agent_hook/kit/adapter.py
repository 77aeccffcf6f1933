"""An adapter: which framework it is for, and the places where it enters that framework."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from agent_hook import shield
from agent_hook.process import adapter_loading, switch

if TYPE_CHECKING:
    from agent_hook.kit.wrapping import Describe

D = TypeVar("D", bound="Describe")
S = TypeVar("S", bound=Callable[..., Any])
Replacement = Callable[[Any], Any]
_starters: list[tuple[str, Callable[..., Any]]] = []


def is_on() -> bool:
    return switch.is_on


def starter_of(target: object) -> Callable[..., Any] | None:
    """The function that an adapter has given to `starts` for this object's class."""
    owners = ((_find(owner), describe) for owner, describe in _starters)
    return next((describe for cls, describe in owners if isinstance(cls, type) and isinstance(target, cls)), None)


class Adapter:
    def __init__(
        self,
        name: str,
        *,
        distribution: str,
        tested: str,
        falls_back: bool = False,
        on_fall_back: Callable[[], object] = lambda: None,
    ) -> None:
        """Make it before importing the framework's own modules, so that a failure there can name these versions.

        `tested` is a range such as `>=2,<3`. `falls_back` is for a framework that asks models over HTTP and offers
        them its tools, so that the wire and the tool layers can stand in: outside that range, or without a seam that
        its calls need, the adapter then gives way to them, and calls `on_fall_back`. Any other adapter still
        loads, if its seams are all there.
        """
        self.name = name
        self.distribution = distribution
        self.tested = tested
        self.lost: dict[str, str] = {}
        """Console words that a missing seam took away, each with the reason. Give them to a run's `refuses_inside`."""
        self._said: set[str] = set()
        if adapter_loading.loading:
            adapter_loading.loading[-1] = adapter_loading.Loading(distribution, tested, falls_back, on_fall_back)
            if adapter_loading.is_left_out(distribution):
                self.decline()
            adapter_loading.check_version()

    def decline(self) -> None:
        """Ends the loading, as when the program has a package of its own with the framework's name."""
        raise adapter_loading.LeftOut

    def wrap(self, owner: str, *names: str) -> Callable[[D], D]:
        """Makes a call of each named function of `module` or `module:Class`, be it sync, async or a generator.

        The decorated function gets the same arguments, and returns the call's description, or None for no call.
        """
        from agent_hook.kit.wrapping import wrapped

        def register(describe: D) -> D:
            self.patch(owner, *names, without="see all its calls")(lambda original: wrapped(original, describe))
            return describe

        return register

    def starts(self, *owners: str) -> Callable[[S], S]:
        """Lets `agdbg run FILE.py:OBJECT` start an instance of each `module:Class`.

        The decorated function gets that object and some options by name, and returns a `kit.Startable`.
        """

        def register(describe: S) -> S:
            _starters.extend((owner, describe) for owner in owners)
            return describe

        return register

    def patch(
        self, owner: Any, *names: str, without: str, loses: tuple[str, ...] = (), still_holds: bool = False
    ) -> Callable[[Replacement], Replacement]:
        """Replaces each named function with what the decorated one makes of the original, where `wrap` will not do.

        A replacement must pass on the arguments that it does not know. The options are those of `require`.
        """

        def replace(make: Replacement) -> Replacement:
            found = self.require(owner, *names, without=without, loses=loses, still_holds=still_holds)
            for name in names if found is not None else ():
                stored = inspect.getattr_static(found, name)
                is_described = isinstance(stored, staticmethod | classmethod)
                original = stored.__func__ if is_described else getattr(found, name)
                replacement = functools.wraps(original)(make(original))
                _set(found, name, type(stored)(replacement) if is_described else replacement)
            return make

        return replace

    def replace(self, owner: Any, name: str, value: object, *, without: str, still_holds: bool = False) -> None:
        """Like `patch`, for something that is not a function, such as the module that a framework's file imports."""
        if (found := self.require(owner, name, without=without, still_holds=still_holds)) is not None:
            _set(found, name, value)

    def require(
        self, owner: Any, *names: str, without: str, loses: tuple[str, ...] = (), still_holds: bool = False
    ) -> Any:
        """The owner, which may be given as `module` or `module:Class`, if it has all these names. Otherwise None.

        `without` ends the sentence "agdbg can no longer …", and `loses` are the console words that go with it. Unless
        every call `still_holds` without the seam, its loss stops a program that has a breakpoint or is a replay.
        """
        found = _find(owner) if isinstance(owner, str) else owner
        missing = [name for name in names if not hasattr(found, name)]
        if found is not None and not missing:
            return found
        label = owner.rpartition(":")[2] if isinstance(owner, str) else getattr(owner, "__name__", type(owner).__name__)
        self.lose(".".join([label, *missing[:1]]), without, loses, still_holds=still_holds)
        return None

    def lose(self, seam: str, without: str, loses: tuple[str, ...] = (), *, still_holds: bool = False) -> None:
        reason = f"this version of {self.name} has no {seam}, so agdbg can no longer {without}"
        self.lost |= dict.fromkeys(loses, reason)
        if reason in self._said:
            return
        self._said.add(reason)
        if adapter_loading.loading and not still_holds:
            adapter_loading.note_blind_spot(reason)
        else:
            shield.record(reason)
            shield.say(f"{reason}.")


def _set(owner: Any, name: str, value: object) -> None:
    if adapter_loading.loading:
        own = vars(owner)
        undo = functools.partial(setattr, owner, name, own[name]) if name in own else lambda: delattr(owner, name)
        adapter_loading.loading[-1].undo.append(undo)
    setattr(owner, name, value)


def _find(place: str) -> Any:
    """It imports nothing, since the framework may itself be only half imported."""
    module, _, path = place.partition(":")
    found = sys.modules.get(module)
    for name in filter(None, path.split(".")):
        found = getattr(found, name, None)
    return found
