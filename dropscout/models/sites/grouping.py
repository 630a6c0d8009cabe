"""Gathering the repeated layers of a deep model into a few sites named by patterns."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from dropscout.models.sites.slots import Slot, matching
from dropscout.spaces.depth import depth_of

FEW_SITES = 6
MANY_SITES = 10


def group_own(own: Sequence[Slot], slots: dict[str, Slot]) -> dict[str, list[Slot]]:
    """Stochastic depth, and LoRA's dropout, are each set by one rate for the whole model."""
    groups = {}
    for members in ([s for s in own if s.drops_paths], [s for s in own if s.is_lora_dropout]):
        if not members or not depth_of({slot.path: slot.rate for slot in members}):
            continue
        paths = [slot.path.split(".") for slot in members]
        starred = [
            re.sub(r"\d+$", "*", part) if len({*column}) > 1 else part
            for part, column in zip(paths[0], zip(*paths, strict=False), strict=False)
        ]
        endings = (["**", *paths[0][-count:]] for count in (1, 2))
        for parts in (starred, *endings, ["**", re.sub(r"\d*$", "*", paths[0][-1], count=1)]):
            if matching(".".join(parts), slots) == members:
                groups[".".join(parts)] = members
                break
    return groups


def group(
    labels: Mapping[Slot, Hashable], slots: dict[str, Slot], few: int = FEW_SITES
) -> dict[str, list[Slot]]:
    """Name -> exactly the slots that it matches. Slots of different labels stay apart.

    The numbers of blocks are merged first. Those of single layers, which tell `dropout1` from
    `dropout2` as well as one layer of a flat stack from the next, only if many sites remain.
    """
    if len(labels) <= few:
        return {slot.path: [slot] for slot in labels}
    groups = _gather(labels, slots, leaves=False)
    if len(groups) > MANY_SITES:
        groups = _gather(labels, slots, leaves=True)
    return {name: found for members in groups for name, found in patterns(members, slots).items()}


def _gather(
    labels: Mapping[Slot, Hashable], slots: dict[str, Slot], *, leaves: bool
) -> list[list[Slot]]:
    groups = defaultdict(list)
    for slot, label in labels.items():
        parts = slot.path.split(".")
        template = []
        in_block = False
        for depth, part in enumerate(parts, start=1):
            step = slots.get(".".join(parts[:depth]), slot)
            is_leaf = bool(step.attribute) or next(step.module.children(), None) is None
            merge = not is_leaf or (leaves and not in_block)
            stem = re.sub(r"\d+$", "*", part) if merge else part
            in_block |= stem != part
            template.append((stem, type(step.module)))
        groups[tuple(template), label].append(slot)
    return list(groups.values())


def patterns(members: list[Slot], slots: dict[str, Slot]) -> dict[str, list[Slot]]:
    """Patterns that match exactly `members`, whose paths differ only in numbers."""
    paths = [slot.path.split(".") for slot in members]
    columns = [list(dict.fromkeys(column)) for column in zip(*paths, strict=True)]
    varying = [index for index, column in enumerate(columns) if len(column) > 1]
    parts = [_choice(column) for column in columns]

    def is_exact(candidate: list[str]) -> bool:
        return set(matching(".".join(candidate), slots)) == set(members)

    if not is_exact(parts):
        # Blocks that hold the same members stay together.
        first = varying[0]
        rests, halves = defaultdict(list), defaultdict(list)
        for path in paths:
            rests[path[first]].append(tuple(path[first + 1 :]))
        for slot, path in zip(members, paths, strict=True):
            halves[frozenset(rests[path[first]])].append(slot)
        if len(halves) == 1:
            return {slot.path: [slot] for slot in members}
        return {n: found for half in halves.values() for n, found in patterns(half, slots).items()}
    for index in varying:
        starred = [*parts[:index], re.sub(r"\d+$", "*", columns[index][0]), *parts[index + 1 :]]
        if is_exact(starred):
            parts = starred
    return {".".join(parts): members}


def _choice(names: list[str]) -> str:
    """`layer1`, `layer2`, `layer3` as `layer{1..3}`."""
    if len(names) == 1:
        return names[0]
    stem = names[0].rstrip("0123456789")
    digits = sorted((name.removeprefix(stem) for name in names), key=int)
    if len(digits) > 2 and digits == [str(int(digits[0]) + i) for i in range(len(digits))]:
        return f"{stem}{{{digits[0]}..{digits[-1]}}}"
    return f"{stem}{{{','.join(digits)}}}"
