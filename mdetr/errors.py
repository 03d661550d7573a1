"""The one exception that is shown to users without a traceback."""


class UserError(Exception):
    """Something that the user can put right. The message says what, where and how."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
