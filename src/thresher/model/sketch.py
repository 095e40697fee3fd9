"""Finding texts that nearly repeat each other."""


def sketch(text: str) -> str:
    return ""


class NearDuplicates:
    def add(self, id: str, sketch: str) -> str | None:
        return None
