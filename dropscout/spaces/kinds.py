"""Which kinds of dropout a study tries at each site: `dropout.kinds` and `dropout.depth`."""

from collections.abc import Mapping, Sequence

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Setting, Site
from dropscout.spaces.configuration import KINDS, STANDARD
from dropscout.spaces.depth import CONSTANT, DEPTHS, with_depth
from dropscout.spaces.dimensions import Range, parse_dimension
from dropscout.spaces.patterns import is_pattern
from dropscout.spaces.sections import DropoutSection

BySite = dict[str, tuple[str, ...]]


def kinds_for_all(section: DropoutSection) -> tuple[str, ...]:
    """Those that the study asks for wherever they apply."""
    if section.kinds is None or isinstance(section.kinds, Mapping):
        return ()
    return _parse("dropout.kinds", section.kinds, KINDS)


def resolve_kinds(section: DropoutSection, offered: Sequence[Site]) -> BySite:
    """Each site's kinds, combined with its depths."""
    kinds, depths = _kinds(section, offered), _depths(section.depth, offered)
    return {
        site: tuple(with_depth(kind, depth) for kind in kinds[site] for depth in depths[site])
        for site in kinds
    }


def _kinds(section: DropoutSection, offered: Sequence[Site]) -> BySite:
    usual = {site.name: site.kinds[:1] for site in offered}
    if isinstance(section.kinds, Mapping):
        valid = {site.name: site.kinds for site in offered}
        return usual | _by_site("dropout.kinds", section.kinds, valid)
    wanted = kinds_for_all(section)
    available = dict.fromkeys([STANDARD, *(kind for site in offered for kind in site.kinds)])
    for kind in wanted:
        if kind not in available:
            raise InputError(
                f"dropout.kinds: no site offers {kind!r}; valid: {', '.join(available)}"
            )
    return {
        site.name: tuple(kind for kind in wanted if kind in site.kinds) or usual[site.name]
        for site in offered
    }


def _depths(written: object, offered: Sequence[Site]) -> BySite:
    own: BySite = {site.name: (site.depth,) for site in offered}
    repeated = [site.name for site in offered if is_pattern(site.name)]
    if written is None:
        return own
    if isinstance(written, Mapping):
        asked = _by_site("dropout.depth", written, dict.fromkeys(own, DEPTHS))
    else:
        asked = dict.fromkeys(repeated or own, _parse("dropout.depth", written, DEPTHS))
    for site, depths in asked.items():
        if site not in repeated and depths != (CONSTANT,):
            raise InputError(
                f"dropout.depth: site {site!r} is one place, so its rate cannot change with depth. "
                'Name repeated blocks in dropout.sites by a pattern, such as "blocks.*.mlp"'
            )
    return own | asked


def _by_site(key: str, written: Mapping[str, object], valid: BySite) -> BySite:
    for site in written:
        if site not in valid:
            raise InputError(f"{key}: {unknown_name('site', site, valid)}")
    return {site: _parse(f"{key}.{site}", listed, valid[site]) for site, listed in written.items()}


def _parse(key: str, written: object, valid: tuple[str, ...]) -> tuple[str, ...]:
    parsed = parse_dimension(key, written, Setting(valid[0], "", choices=valid))
    return tuple(map(str, () if isinstance(parsed, Range) else parsed))
