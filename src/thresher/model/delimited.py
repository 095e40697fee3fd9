"""CSV as spreadsheets save it."""


def read_csv(data: bytes, encoding: str | None = None) -> list[list[str]]:
    raise NotImplementedError
