"""`predict`'s input: one JSON object a line."""

from pathlib import Path

from msgspec import Raw, Struct, json

from mdetr.errors import UserError
from xmdetr.data.records import tidy_labels, tidy_path
from xmdetr.files import parse_json, read_lines
from xmdetr.repeats import by_key

_SYNONYMS = {"image": "picture", "language": "lang"}


class Request(Struct, frozen=True):
    place: str  # where it was given, for messages
    picture: Path
    question: str
    lang: str | None = None
    choices: list[str] | None = None
    id: str | int | None = None


class _Line(Struct):
    picture: str
    question: str
    lang: str | None = None
    choices: list[str | int] | None = None
    id: str | int | None = None


def read_requests(path: Path) -> list[Request]:
    """A relative picture is looked for beside the file, and then from the working folder."""
    requests = []
    for number, text in read_lines(path):
        place = f"{path}, line {number}"
        given = [(k.strip().lower(), v) for k, v in parse_json(text, dict[str, Raw], place).items()]
        fields = by_key(((_SYNONYMS.get(k, k), v) for k, v in given), place, "the key")
        line = parse_json(json.encode(fields), _Line, place)
        named = Path(tidy_path(line.picture)).expanduser()
        picture = path.parent / named if (path.parent / named).exists() else named
        lang, choices = (line.lang or "").strip() or None, tidy_labels(line.choices)
        requests.append(Request(place, picture, line.question.strip(), lang, choices, line.id))
    if not requests:
        raise UserError(
            f'{path} is empty. Write lines like {{"picture": "a.jpg", "question": "?"}}.'
        )
    return requests
