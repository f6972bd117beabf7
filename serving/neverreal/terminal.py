"""Users' text on a terminal."""


def printable(text: object) -> str:
    """Escapes what a terminal would act on in a file or class name."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))
