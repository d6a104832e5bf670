"""The values that a shell offers for an option. They are imported only when Tab is pressed."""


def modes() -> list[str]:
    from pixveil.format.header import Mode

    return [str(mode) for mode in Mode]


def recording_modes() -> list[str]:
    from pixveil.storage.modes import MODES

    return [str(mode.name) for mode in MODES.values() if mode.can_record]


def covers() -> list[str]:
    from pixveil.regions.cover import Cover

    return [str(cover) for cover in Cover]


def presets() -> list[str]:
    from pixveil.detect.presets import PRESETS

    return list(PRESETS)


def views() -> list[str]:
    from pixveil.detect.settings import VIEWS

    return ["auto", *VIEWS]


def turns() -> list[str]:
    return [view for view in views() if view not in ("auto", "fisheye")]


def devices() -> list[str]:
    from pixveil.detect.settings import DEVICES

    return list(DEVICES)
