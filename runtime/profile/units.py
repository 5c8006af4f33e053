"""Numbers as a profile shows them."""


def figure(number: float) -> str:
    """A ratio or a mean, to about three digits."""
    return f"{number:,.0f}" if number >= 99.5 else f"{number:.1f}".removesuffix(".0")


def size(bytes: float) -> str:
    power = sum(bytes >= 1024**n for n in range(1, 5))
    return f"{figure(bytes / 1024**power)} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def amount(number: float, noun: str) -> str:
    shown = figure(number)
    return f"{shown} {noun}{'' if shown == '1' else 's'}"
