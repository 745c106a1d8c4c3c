"""What a column's name says of it. Plans ask too, so this loads no array library."""

import re

_ID = re.compile(r"(?i:^id|[_ ]id)$|[a-z](Id|ID)$")


def is_named_as_id(name: str) -> bool:
    return bool(_ID.search(name))


def is_named_as_prose(name: str) -> bool:
    return bool(re.fullmatch(r"(?i)(.*_)?(body|text|comment|review|content|message|description|sentence)s?", name))
