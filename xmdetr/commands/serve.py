"""`xmdetr serve`."""

from dataclasses import dataclass
from importlib.util import find_spec

from mdetr.errors import require
from xmdetr.options.asking import AskingOptions


@dataclass(frozen=True, kw_only=True)
class ServeOptions(AskingOptions):
    """Open a page for asking questions in a browser."""

    # The address to listen on. The page has no password, so any but this one opens it to others.
    host: str = "127.0.0.1"
    # The port.
    port: int = 7860

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.port < 65536, "--port must be from 1 to 65535.")


def serve(options: ServeOptions) -> None:
    from xmdetr.asking.server import serve_page

    require(
        find_spec("gradio"),
        "The page needs Gradio. In xMDETR's folder, run: pip install '.[serve]'",
    )
    options.given_to(serve_page, options.answerers())
